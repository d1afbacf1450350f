import Portcullis.Model.Decide
import Portcullis.Model.Limit

/-! What one policy, the gate's own or a capability link's, says of one call or action. -/

namespace Portcullis

structure Policy where
  rules : List Rule := []
  limits : List Limit := []
  requireCapability : Bool := false
  /-- The ids of its trusted sources. -/
  sources : List String := []

/-- Whether the gate's policy has each source and label that a link's tests name. -/
def Policy.answers (policy link : Policy) : Bool :=
  let conditions := link.rules.map (·.condition) ++ link.limits.map (·.condition)
  (Condition.asksEach true conditions).all fun
    | .source id _ => id ∈ policy.sources
    | .label name _ => policy.rules.any (name ∈ ·.addsLabels)

/-- What one check says of a call. -/
structure Verdict where
  effect : Effect
  /-- What the check would hold the call on. -/
  grounds : List Ground := []

/-- A check that denies unless it passes. -/
def Verdict.require (passes : Bool) : Verdict := { effect := if passes then .allow else .deny }

/-- A set of rules and limits that a call must pass. -/
structure Authority where
  /-- The capability link; absent for the gate's own policy. -/
  link : Option String
  policy : Policy

namespace Authority

variable (authority : Authority) (world : World) (subject : Subject)

/-- Whether some rule for actions allows or holds. -/
def governsActions : Bool :=
  authority.policy.rules.any fun rule => rule.effect ≠ .deny && rule.scope.target matches .action _

/-- Whether a subject needs a true rule. Only a link that governs no action lets one go without. -/
def deniesUnmatched : Bool :=
  authority.link.isNone || subject.action.isNone || authority.governsActions

def ruling : Verdict :=
  let rules := authority.policy.rules
  let truth := Rule.eval world subject
  { effect :=
      if authority.deniesUnmatched subject then winning rules truth
      else .strictest ((contenders rules truth).map (·.countsAs truth))
    grounds := (saying .hold rules truth).map fun rule =>
      { rule with kind := .rule, link := authority.link } }

/-- Whether an argument's name differs from that of a tested one only in letter case. -/
def impersonation : Bool :=
  let fooled (scope : Scope) (condition : Condition) : Bool :=
    scope.covers subject ≠ .false ∧ condition.impersonatedField world subject.arguments
  authority.policy.rules.any (fun rule => fooled rule.scope rule.condition)
    || authority.policy.limits.any (fun limit => fooled limit.scope limit.condition)

/-- For each limit that counts the subject, its charge if that can be told. -/
def limitCharges : List (Option Charge) :=
  (authority.policy.limits.filter (·.counts world subject)).map
    (·.charge world authority.link subject)

def verdicts : List Verdict := [
  authority.ruling world subject,
  .require (!authority.impersonation world subject),
  .require ((authority.limitCharges world subject).all (·.isSome))]

/-- A rule's repeat is charged once for a call, however many of its actions the rule matches. -/
def repeatCharges (call : Call) (subjects : List Subject) : List Charge :=
  (authority.policy.rules.filter fun rule => subjects.any (rule.eval world · ≠ .false)).filterMap
    (·.repeatCharge world authority.link call)

def charges (call : Call) (subjects : List Subject) : List Charge :=
  authority.repeatCharges world call subjects
    ++ (subjects.flatMap (authority.limitCharges world)).filterMap id

end Authority

end Portcullis
