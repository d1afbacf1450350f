import Portcullis.Model.Ledger

/-! What calls, prompts and results leave in the memory of later calls. -/

namespace Portcullis

/-- Whose call it is. -/
structure Bearer where
  agent : String
  session : Option String
  /-- The ids of its capability's links, from the root on. -/
  links : List String := []
  deriving DecidableEq

def Brief.bearer (brief : Brief) : Bearer := { brief.call with links := brief.links.map (·.id) }

/-- Whether a label that `earner` got is also `later`'s. Where either names no session, it may be
any of the agent's. Under one root, no name matters. -/
def Bearer.reaches (earner later : Bearer) : Bool :=
  earner.agent = later.agent
      ∧ (earner.session = later.session ∨ earner.session = none ∨ later.session = none)
    ∨ earner.links ≠ [] ∧ earner.links.head? = later.links.head?

inductive SessionEvent
  /-- Its own memory is ignored: the history supplies that. -/
  | call (attempt : Attempt)
  /-- A source takes a value from a prompt or a result. -/
  | gives (bearer : Bearer) (source value : String)

structure History where
  ledger : Ledger := []
  labels : List (Bearer × String) := []
  values : List (Bearer × String × String) := []

namespace History

variable (history : History)

def memory (bearer : Bearer) : Memory where
  labels := (history.labels.filter (·.1.reaches bearer)).map (·.2)
  values := (history.values.filter (·.1 = bearer)).map (·.2)

/-- The call, with the memory of its session. -/
def recall (attempt : Attempt) : Attempt :=
  { attempt with brief.world.memory := history.memory attempt.brief.bearer }

def releases (attempt : Attempt) : Bool :=
  (history.ledger.step (history.recall attempt)).length ≠ history.ledger.length

def step : SessionEvent → History
  | .gives bearer source value =>
    { history with values := (bearer, source, value) :: history.values }
  | .call attempt =>
    let recalled := history.recall attempt
    let earned := if history.releases attempt then recalled.brief.labels else []
    { history with
      ledger := history.ledger.step recalled
      labels := earned.map (attempt.brief.bearer, ·) ++ history.labels }

def run (events : List SessionEvent) : History := events.foldl step history

end History

end Portcullis
