import Portcullis.Model.Judge
import Portcullis.Proofs.Conditions
import Portcullis.Proofs.Rules

/-! What a decision implies about the schema, the rules and the claims. -/

namespace Portcullis

variable {brief : Brief} {used : Used} {authority : Authority} {subject : Subject}

@[simp] theorem Verdict.require_allows {passes : Bool} :
    (require passes).effect = .allow ↔ passes = true := by
  cases passes <;> simp [require]

@[simp] theorem Verdict.require_denies {passes : Bool} :
    (require passes).effect = .deny ↔ passes = false := by
  cases passes <;> simp [require]

namespace Brief

theorem le_decide {verdict : Verdict} (member : verdict ∈ brief.verdicts used) :
    verdict.effect ≤ brief.decide used :=
  Effect.le_strictest (List.mem_map_of_mem member)

theorem authority_le_decide {verdict : Verdict} (bound : authority ∈ brief.authorities)
    (judged : subject ∈ brief.subjects)
    (said : verdict ∈ authority.verdicts brief.world subject) :
    verdict.effect ≤ brief.decide used := by
  have : verdict ∈ brief.rulings :=
    List.mem_flatMap_of_mem bound (List.mem_flatMap_of_mem judged said)
  exact le_decide (by simp [verdicts, this])

theorem ruling_le_decide (bound : authority ∈ brief.authorities)
    (judged : subject ∈ brief.subjects) (governed : authority.deniesUnmatched subject) :
    RuleSet.decide authority.policy.rules brief.world subject ≤ brief.decide used := by
  have := authority_le_decide (used := used) bound judged List.mem_cons_self
  simpa [Authority.ruling, governed, RuleSet.decide] using this

/-- A call that is not denied has passed each of the gate's own checks. -/
theorem passes {check : Bool} (notDenied : brief.decide used ≠ .deny)
    (made : .require check ∈ brief.ownVerdicts) : check = true := by
  have := le_decide (brief := brief) (used := used) (verdict := .require check)
    (by simp [verdicts, made])
  cases check <;> simp_all [Verdict.require]

end Brief

/-- The subject is in the rule's scope, and its arguments really pass the rule's tests. -/
def Rule.IsSatisfied (world : World) (subject : Subject) (rule : Rule) : Prop :=
  rule.scope.covers subject = .true ∧ Means world true rule.condition subject.arguments

theorem Rule.eval_eq_true {world : World} {rule : Rule} :
    rule.eval world subject = .true ↔ rule.IsSatisfied world subject := by
  simp only [eval, Scope.eval, Truth.all_eq_true, List.forall_mem_cons, IsSatisfied]
  exact and_congr_right fun _ => ⟨fun passes => Condition.eval_sound _ passes.1,
    fun means => ⟨Condition.eval_complete means, nofun⟩⟩

/-- **Theorem 2.** Unless a call is denied, its tool is defined and its arguments are valid,
wherever there is a catalogue. -/
theorem allow_is_valid (notDenied : brief.decide used ≠ .deny) :
    brief.definition = .unchecked ∨
      ∃ digest valid, brief.definition = .known digest valid ∧ valid brief.call.arguments := by
  have := Brief.passes (check := brief.definition.admits brief.call.arguments) notDenied
    (by simp [Brief.ownVerdicts])
  cases found : brief.definition <;> grind [Definition.admits]

/-- **Theorem 2.** If a call is allowed, then in the policy and in every link, for the call and for
each action that is governed there, an allow rule is really satisfied, and no rule that is really
satisfied outranks it or ties with it and is stricter. -/
theorem allow_is_earned (allowed : brief.decide used = .allow)
    (bound : authority ∈ brief.authorities) (judged : subject ∈ brief.subjects)
    (governed : authority.deniesUnmatched subject) :
    ∃ rule ∈ authority.policy.rules, rule.effect = .allow ∧ rule.IsSatisfied brief.world subject ∧
      ∀ other ∈ authority.policy.rules, other.IsSatisfied brief.world subject →
        other.priority < rule.priority
          ∨ other.priority = rule.priority ∧ other.effect = .allow := by
  have ruled := Brief.ruling_le_decide (used := used) bound judged governed
  rw [allowed, Effect.le_allow, RuleSet.decide] at ruled
  obtain ⟨rule, wins, allows⟩ := allow_has_winner ruled
  refine ⟨rule, wins.member, allows, Rule.eval_eq_true.mp wins.isTrue, fun other member met => ?_⟩
  have isTrue := Rule.eval_eq_true.mpr met
  refine (Int.lt_or_eq_of_le (wins.highest other member isTrue)).imp_right fun tie => ⟨tie, ?_⟩
  simpa [ruled] using tie_goes_to_strictest ⟨member, isTrue, tie ▸ wins.highest⟩

/-- **Theorem 5.** A call is denied if the policy or a link has no rule that is really satisfied by
it, or by one of its actions that is governed there. -/
theorem no_rule_denies (bound : authority ∈ brief.authorities) (judged : subject ∈ brief.subjects)
    (governed : authority.deniesUnmatched subject)
    (unmatched : ∀ rule ∈ authority.policy.rules, ¬rule.IsSatisfied brief.world subject) :
    brief.decide used = .deny := by
  have ruled := Brief.ruling_le_decide (used := used) bound judged governed
  rwa [RuleSet.decide, no_match_denies (by simpa [Rule.eval_eq_true] using unmatched),
    Effect.deny_le] at ruled

/-- **Theorem 5.** With no policy, every call is denied. -/
theorem no_policy_denies (missing : brief.policy = none) : brief.decide used = .deny :=
  no_rule_denies List.mem_cons_self List.mem_cons_self rfl (by simp [missing])

/-- A `[[claim]]` with no total. It is about every subject of which it is not false. -/
structure Claim where
  scope : Scope
  condition : Condition
  atLeast : Effect

/-- What the prover looks for: a subject of the claim that the rules treat too leniently. -/
def Claim.RefutedBy (claim : Claim) (policy : Policy) (world : World) (subject : Subject) :
    Prop :=
  claim.scope.eval claim.condition world subject ≠ .false
    ∧ ¬claim.atLeast ≤ RuleSet.decide policy.rules world subject

/-- The definition that a list of tools has for each call. -/
abbrev Catalogue := Call → Definition

/-- When the prover says "proven", no call that the catalogue admits refutes the claim, nor does any
action. This covers Z3, and the translation of policy and schemas for it. -/
def SolverIsSound (world : World) (proven : Policy → Catalogue → Claim → Prop) : Prop :=
  ∀ policy catalogue claim, proven policy catalogue claim → ∀ subject : Subject,
    (catalogue subject.call).admits subject.call.arguments → ¬claim.RefutedBy policy world subject

/-- **Theorem 4.** With the policy and catalogue of its proof, a call under a proven claim gets at
least that claim's effect, valid or not, and whatever its capability and the running totals. -/
theorem proven_claim_holds {proven : Policy → Catalogue → Claim → Prop} {policy : Policy}
    {catalogue : Catalogue} {claim : Claim} (sound : SolverIsSound brief.world proven)
    (enforced : brief.policy = some policy) (defined : catalogue brief.call = brief.definition)
    (isProven : proven policy catalogue claim) (judged : subject ∈ brief.subjects)
    (under : claim.scope.eval claim.condition brief.world subject ≠ .false) :
    claim.atLeast ≤ brief.decide used := by
  by_cases denied : brief.decide used = .deny
  · simp [denied]
  have sameCall : subject.call = brief.call := by grind [Brief.subjects]
  have valid := Brief.passes (check := brief.definition.admits brief.call.arguments) denied
    (by simp [Brief.ownVerdicts])
  have unrefuted := sound _ _ _ isProven subject (by rwa [sameCall, defined])
  refine Effect.le_trans (by simpa [Claim.RefutedBy, under] using unrefuted) ?_
  exact Brief.ruling_le_decide (authority := ⟨none, policy⟩)
    (by simp [Brief.authorities, enforced]) judged rfl

end Portcullis
