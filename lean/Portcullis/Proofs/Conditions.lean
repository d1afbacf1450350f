import Portcullis.Model.Rule
import Portcullis.Proofs.Logic

/-! What it is for a value to really pass or fail a test, and that `eval` says just that. -/

namespace Portcullis

/-- `answer` is the right answer to the question `fact`. -/
abbrev Answers (answer : Bool) (fact : Prop) : Prop := fact ↔ answer = true

def Comparison.Relates : Comparison → (number bound : Rat) → Prop
  | min, number, bound => number ≥ bound
  | max, number, bound => number ≤ bound
  | above, number, bound => number > bound
  | below, number, bound => number < bound

/-- `Means world true test value` says that the value really passes the test, and
`Means world false test value` that it really fails. Of an absent value, or one of the wrong
type, neither may hold. This is the specification: it does not mention `eval`. -/
inductive Means (world : World) : Bool → Condition → Value → Prop
  | present {answer wanted value} : Answers answer (value ≠ .null ↔ wanted = true) →
    Means world answer (.present wanted) value
  | absent {countsAs test} : Means world countsAs (.ifAbsent countsAs test) .null
  | notAbsent {answer countsAs test value} : value ≠ .null → Means world answer test value →
    Means world answer (.ifAbsent countsAs test) value
  | oneOf {set value} : value ≠ .null → value ∈ set → Means world true (.oneOf set) value
  | noneOf {set value} : value ≠ .null → value ∉ set →
    (set = [] ∨ ∃ other ∈ set, other.sameType value) → Means world false (.oneOf set) value
  | compare {answer comparison number bound} : Answers answer (comparison.Relates number bound) →
    Means world answer (.compare comparison bound) (.number number)
  | startsWith {answer start text} : Answers answer (start.toList <+: text.toList) →
    Means world answer (.startsWith start) (.text text)
  | endsWith {answer ending text} : Answers answer (ending.toList <:+ text.toList) →
    Means world answer (.endsWith ending) (.text text)
  | contains {answer part text} : Answers answer (part.toList <:+: text.toList) →
    Means world answer (.contains part) (.text text)
  | regex {answer expression text} : world.regex expression text = answer →
    Means world answer (.regex expression) (.text text)
  | minLength {answer least text} : Answers answer (least ≤ text.length) →
    Means world answer (.minLength least) (.text text)
  | maxLength {answer most text} : Answers answer (text.length ≤ most) →
    Means world answer (.maxLength most) (.text text)
  | path {answer patterns text} : world.path patterns text = .ofBool answer →
    Means world answer (.path patterns) (.text text)
  | host {patterns text destination pattern} : world.destination text = some destination →
    pattern ∈ patterns → pattern.test destination = .true →
    Means world true (.host patterns) (.text text)
  | otherHost {patterns text destination} : world.destination text = some destination →
    (∀ pattern ∈ patterns, pattern.test destination = .false) →
    Means world false (.host patterns) (.text text)
  | mailWithin {answer patterns value domains} : world.recipients value = some domains →
    Answers answer (∀ domain ∈ domains, listed patterns domain) →
    Means world answer (.emailDomain patterns false) value
  | mailBlocked {answer patterns value domains} : world.recipients value = some domains →
    (answer = true → domains ≠ []) → (∀ domain ∈ domains, listed patterns domain = answer) →
    Means world answer (.emailDomain patterns true) value
  | cidr {answer networks text forms} : world.addresses text = some forms →
    Answers answer (∃ network ∈ networks, ∃ form ∈ forms, network.contains form) →
    Means world answer (.cidr networks) (.text text)
  | fromSource {answer sources value memory key} : world.memory = some memory →
    world.comparable value = some key →
    Answers answer (∃ source ∈ sources, (source, key) ∈ memory.values) →
    Means world answer (.fromSource sources) value
  | hasLabel {answer labels value memory} : world.memory = some memory →
    Answers answer (∃ label ∈ labels, label ∈ memory.labels) →
    Means world answer (.hasLabel labels) value
  | everyMention {kind test text} :
    (∀ found ∈ world.mentions kind text, Means world true test (.text found)) →
    Means world true (.everyMention kind test) (.text text)
  | notEveryMention {kind test text found} : found ∈ world.mentions kind text →
    Means world false test (.text found) → Means world false (.everyMention kind test) (.text text)
  | every {test items} : (∀ item ∈ items, Means world true test item) →
    Means world true (.every test) (.list items)
  | notEvery {test items item} : item ∈ items → Means world false test item →
    Means world false (.every test) (.list items)
  | someItem {test items item} : item ∈ items → Means world true test item →
    Means world true (.some test) (.list items)
  | noItem {test items} : (∀ item ∈ items, Means world false test item) →
    Means world false (.some test) (.list items)
  | field {answer name test members} : Means world answer test (Value.member members name) →
    Means world answer (.field name test) (.object members)
  | onlyFields {answer names members} : Answers answer (∀ member ∈ members, member.1 ∈ names) →
    Means world answer (.onlyFields names) (.object members)
  | not {answer test value} : Means world (!answer) test value →
    Means world answer (.not test) value
  | anyOf {tests test value} : test ∈ tests → Means world true test value →
    Means world true (.anyOf tests) value
  | notAnyOf {tests value} : (∀ test ∈ tests, Means world false test value) →
    Means world false (.anyOf tests) value
  | allOf {tests value} : (∀ test ∈ tests, Means world true test value) →
    Means world true (.allOf tests) value
  | notAllOf {tests test value} : test ∈ tests → Means world false test value →
    Means world false (.allOf tests) value

namespace Value

variable {value : Value}

@[simp] theorem isNull_iff : value.isNull = true ↔ value = null := by
  cases value <;> simp [isNull]

@[simp] theorem asNumber_eq {it} : value.asNumber = some it ↔ value = number it := by
  cases value <;> simp [asNumber]

@[simp] theorem asText_eq {it} : value.asText = some it ↔ value = text it := by
  cases value <;> simp [asText]

@[simp] theorem asList_eq {it} : value.asList = some it ↔ value = list it := by
  cases value <;> simp [asList]

@[simp] theorem asObject_eq {it} : value.asObject = some it ↔ value = object it := by
  cases value <;> simp [asObject]

mutual
theorem same_iff : ∀ a b : Value, a.same b = true ↔ a = b
  | null, b | bool _, b | number _, b | text _, b => by cases b <;> simp [same]
  | list items, b => by cases b <;> simp [same, sameItems_iff items]
  | object members, b => by cases b <;> simp [same, sameMembers_iff members]

theorem sameItems_iff : ∀ a b : List Value, sameItems a b = true ↔ a = b
  | [], b => by cases b <;> simp [sameItems]
  | first :: rest, b => by cases b <;> simp [sameItems, same_iff first, sameItems_iff rest]

theorem sameMembers_iff : ∀ a b : List (String × Value), sameMembers a b = true ↔ a = b
  | [], b => by cases b <;> simp [sameMembers]
  | (_, first) :: rest, b => by
    rcases b with _ | ⟨⟨_, _⟩, _⟩ <;> simp [sameMembers, same_iff first, sameMembers_iff rest]
end

end Value

theorem occursIn_iff {part text : List Char} : occursIn part text = true ↔ part <:+: text := by
  induction text <;> simp_all [occursIn, List.infix_cons_iff]

theorem Comparison.holds_iff {comparison : Comparison} {number bound : Rat} :
    comparison.holds number bound = true ↔ comparison.Relates number bound := by
  cases comparison <;> simp [holds, Relates]

namespace Condition

variable {world : World} {answer : Bool} {value : Value}

theorem evalEach_eq {tests : List Condition} :
    evalEach world tests value = tests.map (·.eval world value) := by
  induction tests <;> simp_all [evalEach]

theorem oneOf_means {set} (result : ValueSet.contains set value = .ofBool answer) :
    Means world answer (.oneOf set) value := by
  have := @Value.isNull_iff value
  have := Value.same_iff
  cases answer
  · apply Means.noneOf <;> grind [ValueSet.contains, Truth.ofBool]
  · apply Means.oneOf <;> grind [ValueSet.contains, Truth.ofBool]

theorem emailDomain_means {patterns blocks domains}
    (found : world.recipients value = .some domains)
    (result : allWithin patterns blocks domains = .ofBool answer) :
    Means world answer (.emailDomain patterns blocks) value := by
  cases blocks
  · apply Means.mailWithin found
    cases answer <;> grind [allWithin, Truth.ofBool]
  · apply Means.mailBlocked found <;> cases answer <;> grind [allWithin, Truth.ofBool]

/-- Whenever `eval` gives true or false, that is really so. -/
theorem eval_sound (test : Condition) {answer : Bool} {value : Value}
    (result : test.eval world value = .ofBool answer) : Means world answer test value := by
  match test with
  | present wanted =>
    simp only [eval, Truth.ofBool_eq] at result
    exact .present (by have := @Value.isNull_iff value; grind)
  | ifAbsent countsAs test =>
    simp only [eval, Value.isNull_iff] at result
    split at result
    · simp_all [Means.absent]
    · exact .notAbsent (by simp_all) (eval_sound test result)
  | oneOf set => exact oneOf_means result
  | compare .. | startsWith _ | endsWith _ | contains _ | regex _ | minLength _ | maxLength _ =>
    simp [eval] at result
    obtain ⟨_, rfl, rfl⟩ := result
    constructor
    simp [Answers, Comparison.holds_iff, occursIn_iff]
  | path patterns =>
    simp [eval] at result
    obtain ⟨_, rfl, result⟩ := result
    exact .path result
  | host patterns =>
    simp [eval, Option.bind_eq_some_iff] at result
    obtain ⟨_, ⟨_, rfl, found⟩, result⟩ := result
    cases answer
    · exact .otherHost found (by simpa using Truth.any_eq_false.mp result)
    · obtain ⟨_, member, passes⟩ := List.mem_map.mp (Truth.any_eq_true.mp result)
      exact .host found member passes
  | emailDomain patterns blocks =>
    obtain ⟨_, found, result⟩ := Truth.known_eq.mp result
    exact emailDomain_means found result
  | cidr networks =>
    simp only [eval, Truth.known_eq, Option.bind_eq_some_iff, Value.asText_eq] at result
    obtain ⟨_, ⟨_, rfl, found⟩, result⟩ := result
    exact .cidr found (by simp [Answers, ← Truth.ofBool_eq.mp result])
  | fromSource sources =>
    simp only [eval, Truth.known_eq, Truth.ofBool_eq] at result
    obtain ⟨_, remembered, _, compared, rfl⟩ := result
    exact .fromSource remembered compared (by simp [Answers, Memory.gave])
  | hasLabel labels =>
    simp only [eval, Truth.known_eq, Truth.ofBool_eq] at result
    obtain ⟨_, remembered, rfl⟩ := result
    exact .hasLabel remembered (by simp [Answers, Memory.hasAny])
  | everyMention kind test =>
    simp [eval] at result
    obtain ⟨_, rfl, result⟩ := result
    cases answer
    · obtain ⟨_, member, fails⟩ := List.mem_map.mp (Truth.all_eq_false.mp result)
      exact .notEveryMention member (eval_sound test fails)
    · have each := List.forall_mem_map.mp (Truth.all_eq_true.mp result)
      exact .everyMention fun found member => eval_sound test (each found member)
  | every test =>
    simp [eval] at result
    obtain ⟨_, rfl, result⟩ := result
    cases answer
    · obtain ⟨_, member, fails⟩ := List.mem_map.mp (Truth.all_eq_false.mp result)
      exact .notEvery member (eval_sound test fails)
    · have each := List.forall_mem_map.mp (Truth.all_eq_true.mp result)
      exact .every fun item member => eval_sound test (each item member)
  | some test =>
    simp [eval] at result
    obtain ⟨_, rfl, result⟩ := result
    cases answer
    · have each := List.forall_mem_map.mp (Truth.any_eq_false.mp result)
      exact .noItem fun item member => eval_sound test (each item member)
    · obtain ⟨_, member, passes⟩ := List.mem_map.mp (Truth.any_eq_true.mp result)
      exact .someItem member (eval_sound test passes)
  | field name test =>
    simp [eval] at result
    obtain ⟨_, rfl, result⟩ := result
    exact .field (eval_sound test result)
  | onlyFields names =>
    simp only [eval, Truth.known_eq, Value.asObject_eq, Truth.ofBool_eq] at result
    obtain ⟨_, rfl, rfl⟩ := result
    exact .onlyFields (by simp [Answers])
  | not test => exact .not (eval_sound test (Truth.not_eq.mp result))
  | anyOf tests =>
    simp only [eval, evalEach_eq] at result
    cases answer
    · have each := List.forall_mem_map.mp (Truth.any_eq_false.mp result)
      exact .notAnyOf fun test member => eval_sound test (each test member)
    · obtain ⟨test, member, passes⟩ := List.mem_map.mp (Truth.any_eq_true.mp result)
      exact .anyOf member (eval_sound test passes)
  | allOf tests =>
    simp only [eval, evalEach_eq] at result
    cases answer
    · obtain ⟨test, member, fails⟩ := List.mem_map.mp (Truth.all_eq_false.mp result)
      exact .notAllOf member (eval_sound test fails)
    · have each := List.forall_mem_map.mp (Truth.all_eq_true.mp result)
      exact .allOf fun test member => eval_sound test (each test member)
termination_by sizeOf test

/-- Whatever really passes or fails a test gets that result, and not unknown. -/
theorem eval_complete {test : Condition} (means : Means world answer test value) :
    test.eval world value = .ofBool answer := by
  induction means with
  | @present _ _ value _ =>
    have := @Value.isNull_iff value
    grind [eval]
  | @oneOf _ value | @noneOf _ value =>
    have := @Value.isNull_iff value
    have := Value.same_iff
    grind [eval, ValueSet.contains, Truth.ofBool]
  | mailWithin =>
    simp only [eval, Truth.known_eq]
    grind [allWithin, Truth.ofBool]
  | @mailBlocked answer _ _ domains found nonempty each =>
    refine Truth.known_eq.mpr ⟨domains, found, ?_⟩
    cases answer <;> cases domains <;> simp_all [allWithin, Truth.ofBool]
  | compare | startsWith | endsWith | contains | minLength | maxLength | cidr | onlyFields =>
    simp only [eval, Truth.known, Value.asText, Value.asNumber, Value.asObject, Option.bind,
      Truth.ofBool_eq, *]
    apply Bool.eq_iff_iff.mpr
    simp_all [Answers, Comparison.holds_iff, occursIn_iff]
  | fromSource | hasLabel =>
    simp only [eval, Truth.known, Truth.ofBool_eq, *]
    apply Bool.eq_iff_iff.mpr
    simp_all [Answers, Memory.gave, Memory.hasAny]
  | absent | notAbsent | regex | path | field | not => simp_all [eval]
  | host | otherHost | everyMention | notEveryMention | every | notEvery | someItem | noItem
  | anyOf | notAnyOf | allOf | notAllOf =>
    simp_all [eval, evalEach_eq, Truth.known, Truth.ofBool, Value.asText, Value.asList,
      Truth.all_eq_true, Truth.all_eq_false, Truth.any_eq_true, Truth.any_eq_false] <;> grind

end Condition

end Portcullis
