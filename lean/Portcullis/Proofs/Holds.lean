import Portcullis.Model.Hold

/-! What every sequence of events does to a hold. -/

namespace Portcullis.Hold

variable {hold : Hold} {requester : Requester} {grounds : List Ground} {expiresAt now : Millis}
  {events : List (Millis × HoldEvent)} {event : HoldEvent}

theorem stateAt_open {state : HoldState} (isOpen : state.isOpen)
    (found : hold.stateAt now = state) :
    hold.state = state ∧ now < hold.expiresAt := by
  grind [stateAt, HoldState.isOpen]

/-- What stays true of a hold. `offered` are the operators who have tried to approve it. -/
structure Sound (requester : Requester) (grounds : List Ground) (offered : Operator → Prop)
    (hold : Hold) : Prop where
  sameRequester : hold.requester = requester
  sameGrounds : hold.grounds = grounds
  distinct : hold.approvedBy.Nodup
  genuine : ∀ key ∈ hold.approvedBy,
    ∃ operator, operator.key = key ∧ offered operator ∧ requester.is operator = false
  enough : hold.state = .approved → ∀ ground ∈ grounds, ground.quorum.isMet hold.approvedBy

theorem Sound.step {offered : Operator → Prop} (sound : Sound requester grounds offered hold)
    (fromOffer : ∀ operator, event = .approve operator → offered operator) :
    Sound requester grounds offered (hold.step now event) := by
  unfold Hold.step
  split
  case isFalse => exact sound
  case isTrue applies =>
    obtain ⟨sameRequester, sameGrounds, distinct, genuine, enough⟩ := sound
    cases event with
    | approve operator =>
      simp [accepts] at applies
      have pending := (stateAt_open rfl applies.1).1
      have offer := fromOffer operator rfl
      simp only [after]
      split <;> constructor <;> grind
    | _ => exact ⟨sameRequester, sameGrounds, distinct, genuine, by simp [after]⟩

theorem Sound.run {offered : Operator → Prop} (sound : Sound requester grounds offered hold)
    (fromOffers : ∀ time operator, (time, .approve operator) ∈ events → offered operator) :
    Sound requester grounds offered (hold.run events) := by
  induction events generalizing hold with
  | nil => exact sound
  | cons first rest next => exact next (sound.step (by grind)) (by grind)

theorem sound_from_new (requester grounds expiresAt events) :
    Sound requester grounds (fun operator => ∃ time, (time, .approve operator) ∈ events)
      ((new requester grounds expiresAt).run events) :=
  Sound.run (by constructor <;> simp [new]) fun time _ member => ⟨time, member⟩

/-- **Theorem 8.** A hold is released only after each of its grounds has had enough approvals, from
distinct keys that the ground accepts, none of them the requester's. -/
theorem release_needs_approvals
    (released : ((new requester grounds expiresAt).run events).accepts now .release) :
    ∀ ground ∈ grounds, ∃ keys : List Key, keys.Nodup ∧ ground.quorum.required ≤ keys.length ∧
      ∀ key ∈ keys, ground.quorum.accepts key ∧ ∃ time operator,
        (time, .approve operator) ∈ events ∧ operator.key = key ∧ ¬requester.is operator := by
  intro ground member
  have sound := sound_from_new requester grounds expiresAt events
  generalize (new requester grounds expiresAt).run events = hold at sound released
  have met := sound.enough (stateAt_open rfl (by simpa [accepts] using released)).1 ground member
  refine ⟨hold.approvedBy.filter ground.quorum.accepts, sound.distinct.filter _, ?_, ?_⟩
  · simpa [Quorum.isMet, List.countP_eq_length_filter] using met
  · have := sound.genuine
    grind

/-- **Theorem 8.** A hold goes to the host's own prompt only if every ground is a rule of the gate's
own policy that asks for one approval from anybody. -/
theorem delegation_needs_plain_grounds
    (delegated : ((new requester grounds expiresAt).run events).accepts now .delegate) :
    ∀ ground ∈ grounds, ground.kind = .rule ∧ ground.link = none ∧ ground.quorum = {} := by
  have same := (sound_from_new requester grounds expiresAt events).sameGrounds
  simp [accepts, same, Ground.isDelegable] at delegated
  exact delegated.2

theorem closed_accepts_nothing (closed : hold.state.isOpen = false) :
    hold.accepted events = [] := by
  induction events with
  | nil => rfl
  | cons first rest next =>
    have refused : hold.accepts first.1 first.2 = false := by
      cases first.2 <;> grind [accepts, stateAt, HoldState.isOpen]
    simp [accepted, step, refused, next]

/-- The events that end a hold. Releasing and delegating are the two that let its call go. -/
def _root_.Portcullis.HoldEvent.ends : HoldEvent → Bool
  | .approve _ => false
  | .deny | .cancel | .release | .delegate => true

/-- **Theorem 8.** A hold ends at most once. So its call is let go at most once, never both by
release and by delegation, and never after a denial or a cancellation. -/
theorem ends_at_most_once (hold : Hold) (events : List (Millis × HoldEvent)) :
    (hold.accepted events).countP (·.ends) ≤ 1 := by
  induction events generalizing hold with
  | nil => simp [accepted]
  | cons first rest next =>
    obtain ⟨now, event⟩ := first
    by_cases applies : hold.accepts now event
    · cases event with
      | approve operator => simpa [accepted, applies, HoldEvent.ends] using next _
      | _ =>
        simp only [accepted, step, applies, if_true]
        rw [closed_accepts_nothing (by simp [after, HoldState.isOpen])]
        decide
    · simpa [accepted, applies] using next _

end Portcullis.Hold
