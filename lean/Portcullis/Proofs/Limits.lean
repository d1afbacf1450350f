import Portcullis.Model.Ledger
import Portcullis.Proofs.Judge

/-! What runs without approval stays within each limit. -/

namespace Portcullis

variable {brief : Brief} {used : Used} {account : Account} {total : Total} {charge : Charge}

theorem Limit.charge_eq {world link subject} {limit : Limit}
    (charged : limit.charge world link subject = some charge) :
    charge.account.link = link ∧ charge.account.id = limit.id ∧ charge.total = limit.total
      ∧ limit.total.amount world subject.arguments = some charge.amount := by
  simp [Limit.charge, Option.bind_eq_some_iff] at charged
  obtain ⟨_, amount, _, _, rfl⟩ := charged
  simp [amount]

theorem Brief.charge_nonneg (member : charge ∈ brief.charges) : 0 ≤ charge.amount := by
  obtain ⟨authority, _, member⟩ := List.mem_flatMap.mp member
  simp [Authority.charges, Authority.repeatCharges, Authority.limitCharges, Rule.repeatCharge]
    at member
  obtain ⟨_, _, _, _, rfl⟩ | ⟨subject, _, limit, _, charged⟩ := member
  · exact (by decide : (0 : Rat) ≤ 1)
  · have := (Limit.charge_eq charged).2.2.2
    grind [Total.amount, Option.filter_eq_some_iff]

theorem owed_nonneg {charges : List Charge} (each : ∀ charge ∈ charges, 0 ≤ charge.amount) :
    0 ≤ owed charges account := by
  unfold owed
  induction charges <;> grind

/-- **Theorem 9.** A call that is not denied carries a charge, of its true amount, for each limit of
the policy or of a link that counts it or one of its actions. -/
theorem every_limit_is_charged {authority : Authority} {subject : Subject} {limit : Limit}
    (notDenied : brief.decide used ≠ .deny) (bound : authority ∈ brief.authorities)
    (judged : subject ∈ brief.subjects) (member : limit ∈ authority.policy.limits)
    (counts : limit.counts brief.world subject) :
    ∃ charge ∈ brief.charges, charge.account.link = authority.link ∧ charge.account.id = limit.id
      ∧ charge.total = limit.total
      ∧ limit.total.amount brief.world subject.arguments = some charge.amount := by
  have listed : limit.charge brief.world authority.link subject
      ∈ authority.limitCharges brief.world subject :=
    List.mem_map_of_mem (List.mem_filter.mpr ⟨member, counts⟩)
  cases charged : limit.charge brief.world authority.link subject with
  | none =>
    have refusal := Brief.authority_le_decide (used := used) bound judged
      (.tail _ (.tail _ List.mem_cons_self))
    rw [Verdict.require_denies.mpr (List.all_eq_false.mpr ⟨_, listed, by simp [charged]⟩)]
      at refusal
    exact absurd (Effect.deny_le.mp refusal) notDenied
  | some charge =>
    refine ⟨charge, List.mem_flatMap_of_mem bound (List.mem_append_right _ ?_),
      Limit.charge_eq charged⟩
    exact List.mem_filterMap.mpr ⟨_, List.mem_flatMap_of_mem judged listed, charged⟩

/-- A call that would exceed a total is neither allowed nor delegated. -/
theorem Brief.over_limit (member : charge ∈ brief.charges)
    (over : ¬used charge.account charge.total
      + owed brief.charges charge.account ≤ charge.total.max) :
    brief.decide used = .deny ∨
      brief.decide used ≠ .allow ∧ (brief.grounds used).all (·.isDelegable) = false := by
  have said : _ ∈ brief.verdicts used := List.mem_append_right _ (List.mem_map_of_mem member)
  have strict := Brief.le_decide said
  simp only [Charge.objection, over, if_false] at said strict
  split at said
  · refine .inr ⟨fun allowed => by simp_all, List.all_eq_false.mpr ?_⟩
    exact ⟨_, List.mem_flatMap.mpr ⟨_, said, List.mem_cons_self⟩, by simp [Ground.isDelegable]⟩
  · simp_all

namespace Ledger

variable {ledger : Ledger}

/-- What ran without approval on one account, in the window of length `per` that ends at `last`. -/
def unapproved (ledger : Ledger) (account : Account) (per last : Millis) : Rat :=
  ledger.sum account fun entry => !entry.approved ∧ last - per < entry.time ∧ entry.time ≤ last

def IsNonneg (ledger : Ledger) (account : Account) : Prop :=
  ∀ entry ∈ ledger, 0 ≤ owed entry.charges account

theorem sum_mono {narrow wide : Entry → Bool} (nonneg : ledger.IsNonneg account)
    (implies : ∀ entry, narrow entry → wide entry) :
    ledger.sum account narrow ≤ ledger.sum account wide := by
  unfold sum IsNonneg at *
  induction ledger <;> grind

/-- A step changes nothing or adds one entry, which fits each total unless it was approved. -/
theorem step_cases (ledger : Ledger) (attempt : Attempt) : ledger.step attempt = ledger ∨
    ∃ approved, ledger.step attempt = ⟨attempt.now, attempt.brief.charges, approved⟩ :: ledger ∧
      (approved = false → ∀ charge ∈ attempt.brief.charges,
        ledger.used attempt.now charge.account charge.total
          + owed attempt.brief.charges charge.account ≤ charge.total.max) := by
  have over := @Brief.over_limit attempt.brief (ledger.used attempt.now)
  simp only [step]
  split
  · exact .inr ⟨false, rfl, by grind⟩
  · exact .inr ⟨true, rfl, nofun⟩
  · split
    · exact .inr ⟨false, rfl, by grind⟩
    · exact .inl rfl
  all_goals exact .inl rfl

theorem step_within {attempt : Attempt} {last : Millis}
    (sameTotal : ∀ charge ∈ attempt.brief.charges, charge.account = account → charge.total = total)
    (before : ledger.IsNonneg account ∧ ledger.unapproved account total.per last ≤ total.max) :
    (ledger.step attempt).IsNonneg account
      ∧ (ledger.step attempt).unapproved account total.per last ≤ total.max := by
  obtain same | ⟨approved, added, fits⟩ := step_cases ledger attempt
  · rwa [same]
  rw [added]
  refine ⟨List.forall_mem_cons.mpr ⟨owed_nonneg fun _ => Brief.charge_nonneg, before.1⟩, ?_⟩
  show (if _ then _ else _) + ledger.unapproved account total.per last ≤ _
  split
  case isFalse => grind
  case isTrue inWindow =>
    -- The new call's own window reaches back at least as far as the one in question.
    have seen : ledger.unapproved account total.per last ≤ ledger.used attempt.now account total :=
      sum_mono before.1 (by grind)
    by_cases charged : ∃ charge ∈ attempt.brief.charges, charge.account = account
    · grind
    · have : attempt.brief.charges.filter (·.account = account) = [] := by simpa using charged
      grind [owed]

end Ledger

/-- **Theorem 9.** In every sequence of calls, and every window, what is allowed or delegated on an
account adds up to no more than its bound, so long as that bound is not edited. -/
theorem limits_hold (attempts : List Attempt) (last : Millis) (nonneg : 0 ≤ total.max)
    (sameTotal : ∀ attempt ∈ attempts, ∀ charge ∈ attempt.brief.charges,
      charge.account = account → charge.total = total) :
    (Ledger.after attempts).unapproved account total.per last ≤ total.max := by
  refine (List.foldlRecOn attempts Ledger.step (b := []) (motive := fun ledger : Ledger =>
    ledger.IsNonneg account ∧ ledger.unapproved account total.per last ≤ total.max) ?_ ?_).2
  · exact ⟨nofun, nonneg⟩
  · exact fun _ before attempt member => Ledger.step_within (sameTotal attempt member) before

end Portcullis
