import Portcullis.Model.Session

/-! What a session's memory can and cannot come to hold. -/

namespace Portcullis.History

variable {history : History} {bearer : Bearer} {events : List SessionEvent}

/-- **Theorem 13.** No sequence of calls, prompts and results takes a label from a session. -/
theorem labels_only_grow :
    (history.memory bearer).labels ⊆ ((history.run events).memory bearer).labels := by
  induction events generalizing history with
  | nil => exact List.Subset.refl _
  | cons event rest later =>
    refine List.Subset.trans ?_ (later (history := history.step event))
    cases event <;> simp [step, memory]

/-- **Theorem 13.** Once a call is released, whatever follows, its labels are in the memory of every
call that it reaches: those of its session, of its agent with no session, and under its root. -/
theorem release_labels_the_session {attempt : Attempt} (released : history.releases attempt)
    (reached : attempt.brief.bearer.reaches bearer) :
    (history.recall attempt).brief.labels
      ⊆ ((history.run (.call attempt :: events)).memory bearer).labels := by
  refine List.Subset.trans (fun label earned => ?_)
    (labels_only_grow (history := history.step (.call attempt)))
  exact List.mem_map.mpr ⟨(attempt.brief.bearer, label),
    List.mem_filter.mpr ⟨by simp [step, released, earned], reached⟩, rfl⟩

theorem values_of_run {given : Bearer × String × String}
    (member : given ∈ (history.run events).values) :
    given ∈ history.values ∨ .gives given.1 given.2.1 given.2.2 ∈ events := by
  induction events generalizing history with
  | nil => exact .inl member
  | cons event rest later =>
    obtain before | since := later (history := history.step event) member
    · cases event <;> simp [step] at before <;> grind
    · exact .inr (.tail _ since)

/-- **Theorem 11.** A value is in a call's memory only if that source gave it to the same agent,
session and capability. -/
theorem trust_needs_a_source {source value : String}
    (trusted : (source, value) ∈ ((run {} events).memory bearer).values) :
    .gives bearer source value ∈ events := by
  simp [memory] at trusted
  simpa using values_of_run trusted

end Portcullis.History
