import Portcullis.Model.Truth

/-! Lemmas on truth values and on the order of effects. -/

namespace Portcullis

namespace Truth

variable {α : Type} {parts : List Truth}

@[simp] theorem ofBool_eq {flag wanted : Bool} : ofBool flag = ofBool wanted ↔ flag = wanted := by
  cases flag <;> cases wanted <;> simp [ofBool]

@[simp] theorem known_eq {value : Option α} {test : α → Truth} {wanted : Bool} :
    known value test = ofBool wanted ↔ ∃ it, value = some it ∧ test it = ofBool wanted := by
  cases value <;> cases wanted <;> simp [known, ofBool]

@[simp] theorem not_eq {truth : Truth} {wanted : Bool} :
    truth.not = ofBool wanted ↔ truth = ofBool (!wanted) := by
  cases truth <;> cases wanted <;> simp [Truth.not, ofBool]

theorem all_eq_true : all parts = .true ↔ ∀ part ∈ parts, part = .true := by
  grind [all, cases Truth]

theorem all_eq_false : all parts = .false ↔ .false ∈ parts := by
  grind [all]

theorem any_eq_true : any parts = .true ↔ .true ∈ parts := by
  grind [any]

theorem any_eq_false : any parts = .false ↔ ∀ part ∈ parts, part = .false := by
  grind [any, cases Truth]

end Truth

namespace Effect

variable {a b c : Effect} {effects : List Effect}

@[simp] theorem le_refl (a : Effect) : a ≤ a := Nat.le_refl _

theorem le_trans : a ≤ b → b ≤ c → a ≤ c := Nat.le_trans

theorem le_antisymm : a ≤ b → b ≤ a → a = b := by
  cases a <;> cases b <;> decide

@[simp] theorem le_deny (a : Effect) : a ≤ deny := by
  cases a <;> decide

@[simp] theorem allow_le (a : Effect) : allow ≤ a := Nat.zero_le _

@[simp] theorem le_allow : a ≤ allow ↔ a = allow := by
  cases a <;> decide

@[simp] theorem deny_le : deny ≤ a ↔ a = deny := by
  cases a <;> decide

theorem le_strictest (member : a ∈ effects) : a ≤ strictest effects := by
  unfold strictest
  cases a <;> split <;> simp_all

theorem strictest_le : strictest effects ≤ b ↔ ∀ a ∈ effects, a ≤ b := by
  refine ⟨fun bound a member => le_trans (le_strictest member) bound, fun bound => ?_⟩
  grind [strictest, allow_le]

theorem strictest_eq_allow : strictest effects = allow ↔ ∀ a ∈ effects, a = allow := by
  simpa using strictest_le (b := allow)

end Effect

end Portcullis
