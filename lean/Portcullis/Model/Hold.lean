/-! The life of a held call. -/

namespace Portcullis

abbrev Millis := Int

/-- A public key. The model only ever compares keys. -/
abbrev Key := String

structure Operator where
  name : String
  key : Key
  deriving DecidableEq

/-- Who must approve. With no approvers named, any operator counts. -/
structure Quorum where
  approvers : List Key := []
  required : Nat := 1
  deriving DecidableEq

def Quorum.accepts (quorum : Quorum) (key : Key) : Bool :=
  quorum.approvers.isEmpty || key ∈ quorum.approvers

def Quorum.isMet (quorum : Quorum) (approvedBy : List Key) : Bool :=
  quorum.required ≤ approvedBy.countP quorum.accepts

inductive GroundKind
  | rule
  | limit
  | pin
  deriving DecidableEq

/-- One reason that a call is held. -/
structure Ground where
  kind : GroundKind
  link : Option String := none
  id : String
  quorum : Quorum := {}
  deriving DecidableEq

/-- Whether whoever sits at the host's prompt may answer it. -/
def Ground.isDelegable (ground : Ground) : Bool :=
  ground.kind = .rule ∧ ground.link = none ∧ ground.quorum = {}

structure Requester where
  agent : String
  keys : List Key := []

def Requester.is (requester : Requester) (operator : Operator) : Bool :=
  operator.name = requester.agent ∨ operator.key ∈ requester.keys

inductive HoldState
  | pending
  | approved
  | denied
  | expired
  | cancelled
  | used
  | delegated
  deriving DecidableEq

def HoldState.isOpen (state : HoldState) : Bool := state = pending ∨ state = approved

inductive HoldEvent
  | approve (operator : Operator)
  | deny
  | cancel
  | release
  | delegate
  deriving DecidableEq

structure Hold where
  state : HoldState
  requester : Requester
  grounds : List Ground
  approvedBy : List Key
  expiresAt : Millis

namespace Hold

def approvalLifetime : Millis := 10 * 60 * 1000

def new (requester : Requester) (grounds : List Ground) (expiresAt : Millis) : Hold :=
  { state := .pending, requester, grounds, approvedBy := [], expiresAt }

def stateAt (hold : Hold) (now : Millis) : HoldState :=
  if hold.state.isOpen ∧ hold.expiresAt ≤ now then .expired else hold.state

/-- Whether the event applies. -/
def accepts (hold : Hold) (now : Millis) : HoldEvent → Bool
  | .approve operator =>
    hold.stateAt now = .pending ∧ !hold.requester.is operator ∧ operator.key ∉ hold.approvedBy
      ∧ hold.grounds.any (·.quorum.accepts operator.key)
  | .deny | .cancel => hold.stateAt now = .pending
  | .delegate => hold.stateAt now = .pending ∧ hold.grounds.all (·.isDelegable)
  | .release => hold.stateAt now = .approved

/-- The hold after an event that applies. -/
def after (hold : Hold) (now : Millis) : HoldEvent → Hold
  | .approve operator =>
    let approvedBy := operator.key :: hold.approvedBy
    if hold.grounds.all (·.quorum.isMet approvedBy) then
      { hold with approvedBy, state := .approved, expiresAt := now + approvalLifetime }
    else
      { hold with approvedBy }
  | .deny => { hold with state := .denied }
  | .cancel => { hold with state := .cancelled }
  | .delegate => { hold with state := .delegated }
  | .release => { hold with state := .used }

/-- An event that does not apply changes nothing. -/
def step (hold : Hold) (now : Millis) (event : HoldEvent) : Hold :=
  if hold.accepts now event then hold.after now event else hold

/-- The hold after a sequence of events, whose times need not ascend. -/
def run (hold : Hold) : List (Millis × HoldEvent) → Hold
  | [] => hold
  | (now, event) :: rest => (hold.step now event).run rest

/-- Those of the events that applied. -/
def accepted (hold : Hold) : List (Millis × HoldEvent) → List HoldEvent
  | [] => []
  | (now, event) :: rest =>
    (if hold.accepts now event then [event] else []) ++ (hold.step now event).accepted rest

end Hold

end Portcullis
