import Portcullis.Model.Capability

/-! The whole decision: the strictest of what every check says. -/

namespace Portcullis

/-- What is known of the tool that a call names. -/
inductive Definition
  /-- There is no catalogue. -/
  | unchecked
  /-- The catalogue has no such tool. -/
  | missing
  /-- The definition's digest, and the validator of its schema. -/
  | known (digest : String) (valid : Value → Bool)

def Definition.admits (arguments : Value) : Definition → Bool
  | unchecked => true
  | missing => false
  | known _ valid => valid arguments

def Definition.digest : Definition → Option String
  | unchecked | missing => none
  | known digest _ => digest

/-- A call, and all that it is judged against. -/
structure Brief where
  world : World
  call : Call
  /-- What the parsers of shell lines, patches and SQL say that the call would do. -/
  actions : List Action := []
  definition : Definition := .unchecked
  /-- Absent if the policy is missing or does not load. -/
  policy : Option Policy
  capability : Option Capability := none
  trust : Trust
  /-- What the built-in rules say. -/
  builtIn : Verdict := { effect := .allow }
  stopped : Bool := false
  changedDefinition : Bool := false

/-- What has passed in the window of each charge's total. -/
abbrev Used := Account → Total → Rat

/-- What a total says when `passed` would be its sum. -/
def Charge.objection (charge : Charge) (passed : Rat) : Verdict :=
  if passed ≤ charge.total.max then { effect := .allow }
  else if charge.holds then
    { effect := .hold
      grounds := [{ charge.account with kind := .limit, quorum := charge.quorum }] }
  else { effect := .deny }

namespace Brief

variable (brief : Brief) (used : Used)

/-- The same call, made under a capability. -/
def presenting (capability : Capability) : Brief :=
  { brief with capability, call := capability.identify brief.call }

def subjects : List Subject :=
  ⟨brief.call, none⟩ :: brief.actions.map fun action => ⟨brief.call, some action⟩

def links : List Link := (brief.capability.map (·.links)).getD []

def authorities : List Authority :=
  ⟨none, brief.policy.getD {}⟩ :: brief.links.map fun link => ⟨link.id, link.policy⟩

/-- What each authority says of each subject. -/
def rulings : List Verdict :=
  brief.authorities.flatMap fun authority =>
    brief.subjects.flatMap (authority.verdicts brief.world)

/-- What releasing the call would add to running totals. -/
def charges : List Charge :=
  brief.authorities.flatMap (·.charges brief.world brief.call brief.subjects)

/-- What releasing the call would label its session. A rule that is unknown labels too. -/
def labels : List String :=
  let applies (rule : Rule) := brief.subjects.any (rule.eval brief.world · ≠ .false)
  ((brief.policy.getD {}).rules.filter applies).flatMap (·.addsLabels)

def credentialed : Bool :=
  match brief.capability with
  | none => !brief.policy.any (·.requireCapability)
  | some capability =>
    brief.trust.admits capability
      && capability.links.all fun link =>
        link.suits brief.call brief.definition.digest && brief.policy.any (·.answers link.policy)

def pin : Verdict :=
  if brief.changedDefinition then
    { effect := .hold, grounds := [{ kind := .pin, id := "builtin:changed-definition" }] }
  else { effect := .allow }

def ownVerdicts : List Verdict := [
  .require (!brief.stopped),
  .require brief.call.arguments.asObject.isSome,
  .require (brief.definition.admits brief.call.arguments),
  .require brief.credentialed,
  brief.builtIn,
  brief.pin]

def objections : List Verdict :=
  let charges := brief.charges
  charges.map fun charge =>
    charge.objection (used charge.account charge.total + owed charges charge.account)

def verdicts : List Verdict :=
  brief.ownVerdicts ++ brief.rulings ++ brief.objections used

/-- The decision, before any approval. -/
def decide : Effect := .strictest ((brief.verdicts used).map (·.effect))

/-- Everything that holds the call, if the decision is to hold it. -/
def grounds : List Ground := (brief.verdicts used).flatMap (·.grounds)

end Brief

end Portcullis
