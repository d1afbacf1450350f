import Portcullis.Model.Rule

/-! Limits, and what a call would add to their running totals. -/

namespace Portcullis

/-- A bound on a count or sum over a sliding window. -/
structure Total where
  /-- The keys that lead to the argument to add up; calls are counted if absent. -/
  sum : Option (List String) := none
  max : Rat
  per : Millis
  deriving DecidableEq

/-- Something that a limit keeps separate totals for. -/
inductive Partition
  | agent
  | session
  | argument (keys : List String)

structure Limit where
  id : String
  scope : Scope
  condition : Condition := .allOf []
  total : Total
  forEach : List Partition := []
  /-- `over = "hold"`; otherwise a call over the limit is denied. -/
  holds : Bool := false
  quorum : Quorum := {}

/-- The name of one running total. -/
structure Account where
  /-- The capability link that it belongs to; absent for the gate's policy. -/
  link : Option String := none
  id : String
  isRepeat : Bool := false
  part : List String := []
  deriving DecidableEq

/-- An amount to add to one running total, if the total admits it. -/
structure Charge where
  account : Account
  amount : Rat
  total : Total
  holds : Bool := false
  quorum : Quorum := {}

variable (world : World)

/-- The value that the keys lead to; null if one is absent or also spelt in another case. -/
def follow (value : Value) : List String → Value
  | [] => value
  | key :: keys =>
    let members := value.asObject.getD []
    if members.any (world.looksLike ·.1 key) then .null
    else follow (Value.member members key) keys

/-- What a call adds; nothing if its amount is absent, negative or not a number. -/
def Total.amount (total : Total) (arguments : Value) : Option Rat :=
  match total.sum with
  | none => some 1
  | some keys => (follow world arguments keys).asNumber.filter (0 ≤ ·)

def Partition.value (subject : Subject) : Partition → Option String
  | agent => subject.call.agent
  | session => subject.call.session.getD subject.call.agent
  | argument keys =>
    let value := follow world subject.arguments keys
    if value.isNull then none else world.spelling value

/-- A subject counts unless the limit's scope or condition is false of it. -/
def Limit.counts (subject : Subject) (limit : Limit) : Bool :=
  limit.scope.eval limit.condition world subject ≠ .false

/-- Nothing if the amount or the total that it belongs to cannot be told. -/
def Limit.charge (link : Option String) (subject : Subject) (limit : Limit) : Option Charge := do
  let amount ← limit.total.amount world subject.arguments
  let part ← limit.forEach.mapM (Partition.value world subject)
  return { limit with account := { link, id := limit.id, part }, amount }

/-- `no_repeat_within` is a limit of one on each distinct call. -/
def Rule.repeatCharge (link : Option String) (call : Call) (rule : Rule) : Option Charge :=
  rule.noRepeatWithin.map fun per =>
    let name := call.tool.getD call.method
    let part := [call.agent, call.server.getD "", name, world.spelling call.arguments]
    { account := { link, id := rule.id, isRepeat := true, part }
      amount := 1
      total := { max := 1, per } }

/-- What these charges add to one account. -/
def owed (charges : List Charge) (account : Account) : Rat :=
  ((charges.filter (·.account = account)).map (·.amount)).sum

end Portcullis
