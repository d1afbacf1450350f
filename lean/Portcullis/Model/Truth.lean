/-! Kleene's three-valued logic, and the three effects. -/

namespace Portcullis

/-- The result of a test. -/
inductive Truth
  | false
  | unknown
  | true
  deriving DecidableEq

namespace Truth

def ofBool : Bool → Truth
  | .true => .true
  | .false => .false

/-- A test of something that may be missing. -/
def known {α : Type} (value : Option α) (test : α → Truth) : Truth :=
  match value with
  | none => .unknown
  | some it => test it

def not : Truth → Truth
  | .false => .true
  | .unknown => .unknown
  | .true => .false

/-- The conjunction; true of nothing. -/
def all (parts : List Truth) : Truth :=
  if .false ∈ parts then .false else if .unknown ∈ parts then .unknown else .true

/-- The disjunction; false of nothing. -/
def any (parts : List Truth) : Truth :=
  if .true ∈ parts then .true else if .unknown ∈ parts then .unknown else .false

end Truth

/-- What happens to a call. `a ≤ b` says that `b` is at least as strict as `a`. -/
inductive Effect
  | allow
  | hold
  | deny
  deriving DecidableEq

namespace Effect

def strictness : Effect → Nat
  | allow => 0
  | hold => 1
  | deny => 2

instance : LE Effect := ⟨fun a b => a.strictness ≤ b.strictness⟩

instance : DecidableLE Effect := fun a b => Nat.decLe a.strictness b.strictness

/-- The strictest of several results; allow of none. -/
def strictest (effects : List Effect) : Effect :=
  if deny ∈ effects then deny else if hold ∈ effects then hold else allow

end Effect

end Portcullis
