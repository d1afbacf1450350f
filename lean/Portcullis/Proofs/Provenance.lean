import Portcullis.Proofs.Judge

/-! What trusted sources and labels guarantee of one decision. -/

namespace Portcullis

variable {world : World} {memory : Memory} {value : Value} {subject : Subject} {rules : List Rule}
variable {brief : Brief} {used : Used} {authority : Authority} {sources : List String}

/-- One of the sources gave this whole value in the session. -/
def World.Trusts (world : World) (sources : List String) (value : Value) : Prop :=
  ∃ memory key, world.memory = some memory ∧ world.comparable value = some key
    ∧ ∃ source ∈ sources, (source, key) ∈ memory.values

/-- **Theorem 11.** `from` is true of a value exactly when a listed source gave it. -/
theorem from_means_trusted :
    (Condition.fromSource sources).eval world value = .true ↔ world.Trusts sources value := by
  refine ⟨fun passes => ?_, fun ⟨_, _, remembered, compared, gave⟩ => ?_⟩
  · cases Condition.eval_sound (answer := true) _ passes with
    | fromSource remembered compared gave => exact ⟨_, _, remembered, compared, gave.mpr rfl⟩
  · exact Condition.eval_complete (answer := true)
      (.fromSource remembered compared (iff_of_true gave rfl))

/-- **Theorem 11.** A text passes `every_link = { from = … }` only if a listed source gave each of
its links. The same goes for addresses. -/
theorem mentions_are_trusted {kind : Mention} {text : String}
    (passes : (Condition.everyMention kind (.fromSource sources)).eval world (.text text) = .true) :
    ∀ found ∈ world.mentions kind text, world.Trusts sources (.text found) := by
  cases Condition.eval_sound (answer := true) _ passes with
  | everyMention each =>
    exact fun found member => from_means_trusted.mp (Condition.eval_complete (each found member))

/-- **Theorem 11.** If each allow rule that could match a call asks that an argument come from
these sources, then in an allowed call it did. -/
theorem allow_needs_trust {name : String} (allowed : brief.decide used = .allow)
    (bound : authority ∈ brief.authorities) (judged : subject ∈ brief.subjects)
    (governed : authority.deniesUnmatched subject)
    (asks : ∀ rule ∈ authority.policy.rules, rule.effect = .allow →
      rule.IsSatisfied brief.world subject →
      Means brief.world true (.field name (.fromSource sources)) subject.arguments) :
    ∃ members, subject.arguments = .object members
      ∧ brief.world.Trusts sources (Value.member members name) := by
  obtain ⟨rule, member, allows, satisfied, _⟩ := allow_is_earned allowed bound judged governed
  have asked := asks rule member allows satisfied
  generalize subject.arguments = arguments at asked
  cases asked with
  | field passes => exact ⟨_, rfl, from_means_trusted.mp (Condition.eval_complete passes)⟩

/-- What is really so with no memory is so with any. -/
theorem Means.remembering {answer : Bool} {test : Condition}
    (means : Means (world.remembering none) answer test value) :
    Means (world.remembering memory) answer test value := by
  induction means with
  | fromSource remembered | hasLabel remembered => cases remembered
  | oneOf => apply Means.oneOf <;> assumption
  | absent => exact .absent
  | _ => constructor <;> assumption

theorem Rule.eval_remembering :
    Settles (Rule.eval (world.remembering memory) subject)
      (Rule.eval (world.remembering none) subject) := by
  intro rule known
  have same (answer : Bool) :
      rule.condition.eval (world.remembering none) subject.arguments = .ofBool answer →
      rule.condition.eval (world.remembering memory) subject.arguments = .ofBool answer :=
    fun result => Condition.eval_complete (Condition.eval_sound _ result).remembering
  simp only [Rule.eval, Scope.eval] at known ⊢
  cases result : rule.condition.eval (world.remembering none) subject.arguments
  · rw [same false result]; rfl
  · cases covered : rule.scope.covers subject <;> simp_all [Truth.all]
  · rw [same true result]; rfl

/-- **Theorem 12.** What the rules allow when the session's memory is not known, they allow
whatever that memory is. -/
theorem lost_memory_never_helps
    (allowed : RuleSet.decide rules (world.remembering none) subject = .allow) :
    RuleSet.decide rules (world.remembering memory) subject = .allow :=
  Decidable.byContradiction fun stopped => unknown_never_helps Rule.eval_remembering stopped allowed

theorem Condition.asksEach_eq {result : Bool} {tests : List Condition} :
    asksEach result tests = tests.flatMap (asks result) := by
  induction tests <;> simp_all [asksEach]

/-- `worse` has every label of `memory`, and no trusted value that `memory` lacks. -/
structure Memory.IsWorse (worse memory : Memory) : Prop where
  labels : ∀ label ∈ memory.labels, label ∈ worse.labels
  values : ∀ value ∈ worse.values, value ∈ memory.values

/-- A result that no label and no missing value has helped towards stands in a better memory. -/
theorem Means.of_worse {answer : Bool} {test : Condition} {worse : Memory}
    (isWorse : worse.IsWorse memory) (means : Means (world.remembering worse) answer test value)
    (unhelped : ∀ name, .label name true ∉ test.asks answer ∧ .source name false ∉ test.asks answer) :
    Means (world.remembering memory) answer test value := by
  induction means with
  | @fromSource answer _ _ _ _ remembered compared gave =>
    cases remembered
    refine .fromSource rfl compared ?_
    have := isWorse.values
    cases answer <;> simp_all [Condition.asks, Answers] <;> grind
  | @hasLabel answer _ _ _ remembered has =>
    cases remembered
    refine .hasLabel rfl ?_
    have := isWorse.labels
    cases answer <;> simp_all [Condition.asks, Answers] <;> grind
  | everyMention _ each => exact .everyMention fun found member => each found member unhelped
  | oneOf => apply Means.oneOf <;> assumption
  | absent => exact .absent
  | _ =>
    try simp only [Condition.asks, Condition.asksEach_eq, List.mem_flatMap] at unhelped
    constructor <;> first | assumption | grind

/-- **Theorem 12.** Neither more labels nor fewer trusted values bring the rules to allow what they
otherwise stop. -/
theorem worse_memory_never_helps {worse : Memory} (isWorse : worse.IsWorse memory)
    (loaded : ∀ rule ∈ rules, rule.isWellPlaced)
    (allowed : RuleSet.decide rules (world.remembering worse) subject = .allow) :
    RuleSet.decide rules (world.remembering memory) subject = .allow := by
  refine allow_survives allowed fun rule member result => ?_
  rw [result]
  have placed := List.all_eq_true.mp (loaded rule member)
  have same := fun result => Condition.eval_complete <| Means.of_worse (world := world) isWorse
    (Condition.eval_sound (value := subject.arguments) _ result)
    fun _ => ⟨fun asked => Bool.false_ne_true (placed _ asked),
      fun asked => Bool.false_ne_true (placed _ asked)⟩
  by_cases allows : rule.effect = .allow <;>
    simp [allows, Rule.eval, Scope.eval, Truth.ofBool, Truth.all_eq_true, Truth.all_eq_false]
      at same result ⊢ <;> grind

/-- **Theorem 13.** A call carries the labels of each rule that is true or unknown of it or of one
of its actions, whichever rule decides. -/
theorem every_label_is_added {policy : Policy} {rule : Rule} (enforced : brief.policy = some policy)
    (member : rule ∈ policy.rules) (judged : subject ∈ brief.subjects)
    (applies : rule.eval brief.world subject ≠ .false) : rule.addsLabels ⊆ brief.labels := by
  intro label added
  simp only [Brief.labels, enforced, List.mem_flatMap, List.mem_filter, List.any_eq_true]
  exact ⟨rule, ⟨member, subject, judged, by simpa using applies⟩, added⟩

end Portcullis
