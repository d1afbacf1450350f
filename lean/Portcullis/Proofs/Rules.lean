import Portcullis.Model.Decide
import Portcullis.Proofs.Logic

/-! Priorities, ties and unknown rules. -/

namespace Portcullis

variable {rules others : List Rule} {truth settled : Rule → Truth} {rule : Rule}

/-- A true rule that no true rule outranks. -/
structure Wins (rules : List Rule) (truth : Rule → Truth) (rule : Rule) : Prop where
  member : rule ∈ rules
  isTrue : truth rule = .true
  highest : ∀ other ∈ rules, truth other = .true → other.priority ≤ rule.priority

/-- `settled` makes each unknown rule true or false, or leaves it, and changes no other. -/
def Settles (settled truth : Rule → Truth) : Prop :=
  ∀ rule, truth rule ≠ .unknown → settled rule = truth rule

theorem mem_contenders : rule ∈ contenders rules truth ↔
    rule ∈ rules ∧ truth rule ≠ .false
      ∧ ∀ other ∈ rules, truth other = .true → other.priority ≤ rule.priority := by
  grind [contenders]

/-- The decision, as the least bound on what the contenders count as. -/
theorem winning_le {bound : Effect} : winning rules truth ≤ bound ↔
    bound = .deny ∨ (∃ rule ∈ rules, truth rule = .true)
      ∧ ∀ rule ∈ contenders rules truth, rule.countsAs truth ≤ bound := by
  by_cases top : bound = .deny
  · simp [top]
  · unfold winning
    split <;> simp_all [Effect.strictest_le] <;> grind

theorem countsAs_le_winning (contends : rule ∈ contenders rules truth) :
    rule.countsAs truth ≤ winning rules truth := by
  rcases winning_le.mp (Effect.le_refl (winning rules truth)) with top | ⟨_, bound⟩
  · simp [top]
  · exact bound rule contends

theorem exists_winner (matched : ∃ rule ∈ rules, truth rule = .true) :
    ∃ winner, Wins rules truth winner := by
  let priorities := (rules.filter (truth · = .true)).map (·.priority)
  cases found : priorities.max? with
  | none => simp [priorities] at found; grind
  | some top =>
    obtain ⟨member, highest⟩ := List.max?_eq_some_iff.mp found
    simp [priorities] at member highest
    obtain ⟨winner, ⟨member, isTrue⟩, rfl⟩ := member
    exact ⟨winner, member, isTrue, by grind⟩

/-- With no true rule, the decision is deny. -/
theorem no_match_denies (unmatched : ∀ rule ∈ rules, truth rule ≠ .true) :
    winning rules truth = .deny := by
  grind [winning]

/-- **Theorem 6.** The order of rules never matters. -/
theorem order_never_matters (reordered : rules.Perm others) :
    winning rules truth = winning others truth := by
  have bounds (bound : Effect) : winning rules truth ≤ bound ↔ winning others truth ≤ bound := by
    simp only [winning_le, mem_contenders, reordered.mem_iff]
  exact Effect.le_antisymm ((bounds _).mpr (Effect.le_refl _)) ((bounds _).mp (Effect.le_refl _))

/-- **Theorem 6.** The decision is at least as strict as each rule that ties for the win. -/
theorem tie_goes_to_strictest (wins : Wins rules truth rule) :
    rule.effect ≤ winning rules truth := by
  have contends : rule ∈ contenders rules truth :=
    mem_contenders.mpr ⟨wins.member, by simp [wins.isTrue], wins.highest⟩
  simpa [Rule.countsAs, wins.isTrue] using countsAs_le_winning contends

/-- **Theorem 6.** With no unknown rule, the decision is no stricter than the strictest winner. -/
theorem strictest_winner_decides (known : ∀ rule ∈ rules, truth rule ≠ .unknown)
    (wins : Wins rules truth rule)
    (strictest : ∀ other, Wins rules truth other → other.effect ≤ rule.effect) :
    winning rules truth = rule.effect := by
  refine Effect.le_antisymm ?_ (tie_goes_to_strictest wins)
  refine winning_le.mpr (.inr ⟨⟨rule, wins.member, wins.isTrue⟩, fun other contends => ?_⟩)
  obtain ⟨member, notFalse, highest⟩ := mem_contenders.mp contends
  have isTrue : truth other = .true := by
    have := known other member
    cases result : truth other <;> simp_all
  simpa [Rule.countsAs, isTrue] using strictest other ⟨member, isTrue, highest⟩

theorem allow_has_winner (allowed : winning rules truth = .allow) :
    ∃ rule, Wins rules truth rule ∧ rule.effect = .allow := by
  obtain ⟨rule, wins⟩ := exists_winner (rules := rules) (truth := truth) (by grind [winning])
  exact ⟨rule, wins, by simpa [allowed] using tie_goes_to_strictest wins⟩

/-- An allow stands if its true allow rules stay true, and its false rules of other effects false. -/
theorem allow_survives {changed : Rule → Truth} (allowed : winning rules truth = .allow)
    (kept : ∀ rule ∈ rules, truth rule = .ofBool (rule.effect = .allow) → changed rule = truth rule) :
    winning rules changed = .allow := by
  obtain ⟨winner, wins, allows⟩ := allow_has_winner allowed
  have stillTrue : changed winner = .true := by
    simpa [allows, wins.isTrue, Truth.ofBool] using kept winner wins.member
  refine Effect.le_allow.mp (winning_le.mpr (.inr ⟨⟨winner, wins.member, stillTrue⟩, ?_⟩))
  intro rule contends
  obtain ⟨member, notFalse, highest⟩ := mem_contenders.mp contends
  have lenient : rule.effect = .allow := Decidable.byContradiction fun blocks => by
    have before : rule ∈ contenders rules truth := mem_contenders.mpr ⟨member,
      by grind [Truth.ofBool], fun other member isTrue =>
        Int.le_trans (wins.highest other member isTrue) (highest winner wins.member stillTrue)⟩
    have := Effect.le_allow.mp (allowed ▸ countsAs_le_winning before)
    grind [Rule.countsAs, Rule.ifUnknown]
  simp [Rule.countsAs, Rule.ifUnknown, lenient]

/-- Settling brings in no new contender, so a bound on the contenders' own effects survives it. -/
theorem settled_le {bound : Effect} (settles : Settles settled truth)
    (bounded : winning rules truth ≤ bound)
    (honest : ∀ rule ∈ rules, rule.ifUnknown ≤ bound → rule.effect ≤ bound) :
    winning rules settled ≤ bound := by
  have softer (rule : Rule) : rule.ifUnknown ≤ rule.effect := by
    unfold Rule.ifUnknown
    split <;> simp_all
  have stillTrue (rule : Rule) : truth rule = .true → settled rule = .true := by
    grind [Settles]
  rw [winning_le] at bounded ⊢
  refine bounded.imp_right fun ⟨matched, each⟩ => ⟨by grind, fun rule contends => ?_⟩
  have before : rule ∈ contenders rules truth := by
    grind [mem_contenders, Settles]
  have own : rule.effect ≤ bound := by
    have := each rule before
    grind [Rule.countsAs, mem_contenders]
  have := Effect.le_trans (softer rule) own
  grind [Rule.countsAs]

/-- **Theorem 7.** If any way of settling the unknown rules does not allow, nor does the gate. -/
theorem unknown_never_helps (settles : Settles settled truth)
    (stopped : winning rules settled ≠ .allow) : winning rules truth ≠ .allow := by
  refine fun allowed => stopped (Effect.le_allow.mp (settled_le settles (by simp [allowed]) ?_))
  simp only [Effect.le_allow]
  grind [Rule.ifUnknown]

/-- **Theorem 7.** Without `if_unknown`, the decision is at least as strict as every settling. -/
theorem unknown_is_strictest (settles : Settles settled truth)
    (plain : ∀ rule ∈ rules, rule.holdIfUnknown = false) :
    winning rules settled ≤ winning rules truth :=
  settled_le settles (Effect.le_refl _) (by grind [Rule.ifUnknown])

end Portcullis
