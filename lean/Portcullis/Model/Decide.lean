import Portcullis.Model.Rule

/-! From rules to a decision. `truth` says how each rule came out. -/

namespace Portcullis

/-- The rules that have a say: those that are true or unknown, and that no true rule outranks. -/
def contenders (rules : List Rule) (truth : Rule → Truth) : List Rule :=
  let trueRules := rules.filter (truth · = .true)
  rules.filter fun rule => truth rule ≠ .false ∧ trueRules.all (·.priority ≤ rule.priority)

def Rule.countsAs (truth : Rule → Truth) (rule : Rule) : Effect :=
  if truth rule = .true then rule.effect else rule.ifUnknown

/-- The strictest of the contenders; deny if no rule is true. -/
def winning (rules : List Rule) (truth : Rule → Truth) : Effect :=
  if rules.any (truth · = .true) then
    .strictest ((contenders rules truth).map (·.countsAs truth))
  else .deny

/-- The contenders that count as `effect`. Those that hold are the grounds of a hold. -/
def saying (effect : Effect) (rules : List Rule) (truth : Rule → Truth) : List Rule :=
  (contenders rules truth).filter (·.countsAs truth = effect)

/-- The rule that a receipt cites: a true one first, then by priority, then the smallest id. -/
def decidedBy (rules : List Rule) (truth : Rule → Truth) : Option Rule :=
  let (certain, doubtful) := (saying (winning rules truth) rules truth).partition (truth · = .true)
  let ranked := (if certain.isEmpty then doubtful else certain).mergeSort fun a b =>
    b.priority < a.priority ∨ (a.priority = b.priority ∧ a.id ≤ b.id)
  ranked.head?

/-- Decides one call or action. -/
def RuleSet.decide (rules : List Rule) (world : World) (subject : Subject) : Effect :=
  winning rules (Rule.eval world subject)

end Portcullis
