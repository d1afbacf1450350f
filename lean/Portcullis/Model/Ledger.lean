import Portcullis.Model.Judge

/-! A sequence of calls, and the running totals that they leave. -/

namespace Portcullis

/-- What becomes of a call if it is held. -/
inductive Sequel
  /-- Nothing: it does not run. -/
  | waits
  /-- It is approved and released. -/
  | approved
  /-- It goes to the host's own prompt, if its grounds allow that. -/
  | delegated
  deriving DecidableEq

structure Attempt where
  brief : Brief
  sequel : Sequel := .waits

def Attempt.now (attempt : Attempt) : Millis := attempt.brief.trust.now

/-- A call that was let go. -/
structure Entry where
  time : Millis
  charges : List Charge
  /-- Whether it needed an operator's approval. A delegated call has had none. -/
  approved : Bool

/-- The newest first. -/
abbrev Ledger := List Entry

namespace Ledger

/-- What the entries that meet `test` added to an account. -/
def sum (ledger : Ledger) (account : Account) (test : Entry → Bool) : Rat :=
  (ledger.map fun entry => if test entry then owed entry.charges account else 0).sum

def used (ledger : Ledger) (now : Millis) : Used := fun account total =>
  ledger.sum account (now - total.per < ·.time)

/-- Judges a call, and charges it if it is let go. -/
def step (ledger : Ledger) (attempt : Attempt) : Ledger :=
  let used := ledger.used attempt.now
  let charged approved := ⟨attempt.now, attempt.brief.charges, approved⟩ :: ledger
  match attempt.brief.decide used, attempt.sequel with
  | .allow, _ => charged false
  | .hold, .approved => charged true
  | .hold, .delegated =>
    if (attempt.brief.grounds used).all (·.isDelegable) then charged false else ledger
  | .hold, .waits | .deny, _ => ledger

/-- The ledger after these calls. Their policies may differ, and their times need not ascend. -/
def after (attempts : List Attempt) : Ledger := attempts.foldl step []

end Ledger

end Portcullis
