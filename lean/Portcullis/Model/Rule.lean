import Portcullis.Model.Condition
import Portcullis.Model.Hold

/-! Calls, the actions that they imply, and the rules that speak of them. -/

namespace Portcullis

structure Call where
  agent : String := "local"
  server : Option String := none
  session : Option String := none
  method : String := "tools/call"
  tool : Option String
  arguments : Value

inductive ActionKind
  | read
  | write
  | fetch
  | run
  | query
  deriving DecidableEq

structure Action where
  kind : ActionKind
  arguments : Value

/-- What one decision is about: a call itself, or one of its actions. -/
structure Subject where
  call : Call
  action : Option Action := none

def Subject.arguments (subject : Subject) : Value :=
  (subject.action.map (·.arguments)).getD subject.call.arguments

/-- Whether `test` holds of a text or of what is left after dropping some of its start. -/
def anyTail (test : List Char → Bool) : List Char → Bool
  | [] => test []
  | first :: rest => test (first :: rest) || anyTail test rest

/-- `*` stands for any text and `?` for one character. -/
def wildMatch : (pattern name : List Char) → Bool
  | [], name => name.isEmpty
  | '*' :: pattern, name => anyTail (wildMatch pattern) name
  | _ :: _, [] => false
  | wanted :: pattern, found :: name => (wanted == '?' || wanted == found) && wildMatch pattern name

/-- Names and globs. -/
abbrev Names := List String

def Names.covers (names : Names) (name : String) : Bool :=
  names.any (wildMatch ·.toList name.toList)

inductive Target
  | tool (names : Names)
  | method (names : Names)
  | action (kinds : List ActionKind)

def Target.covers (subject : Subject) : Target → Bool
  | tool names => subject.action.isNone && subject.call.tool.any names.covers
  | method names => subject.action.isNone && names.covers subject.call.method
  | action kinds => subject.action.any (·.kind ∈ kinds)

/-- The calls or actions that a rule, limit or claim is about. -/
structure Scope where
  target : Target
  server : Option Names := none
  agent : Option Names := none

/-- Whether the subject is in scope. It is unknown when servers are named and the call has none. -/
def Scope.covers (scope : Scope) (subject : Subject) : Truth :=
  if scope.target.covers subject && scope.agent.all (·.covers subject.call.agent) then
    match scope.server with
    | none => .true
    | some names => .known subject.call.server fun server => .ofBool (names.covers server)
  else .false

def Scope.eval (scope : Scope) (condition : Condition) (world : World) (subject : Subject) :
    Truth :=
  .all [scope.covers subject, condition.eval world subject.arguments]

structure Rule where
  id : String
  effect : Effect
  /-- `if_unknown = "hold"`, which only a deny rule can have. -/
  holdIfUnknown : Bool := false
  priority : Int := 0
  scope : Scope
  condition : Condition := .allOf []
  quorum : Quorum := {}
  noRepeatWithin : Option Millis := none
  addsLabels : List String := []

/-- What the rule counts as when it is unknown. -/
def Rule.ifUnknown (rule : Rule) : Effect :=
  if rule.effect = .deny ∧ rule.holdIfUnknown then .hold else rule.effect

/-- Neither a label nor a missing trusted value can help an allow rule to be true, or another rule
to be false. The loader demands it. -/
def Rule.isWellPlaced (rule : Rule) : Bool :=
  (rule.condition.asks (rule.effect = .allow)).all (· matches .label _ false | .source _ true)

def Rule.eval (world : World) (subject : Subject) (rule : Rule) : Truth :=
  rule.scope.eval rule.condition world subject

end Portcullis
