import Portcullis.Proofs.Limits

/-! What a capability chain can and cannot do. -/

namespace Portcullis

variable {brief : Brief} {used : Used} {trust : Trust} {capability : Capability} {more : List Link}

/-- Each link names the one before it, and is signed by that one's holder. -/
def Trust.Descends (trust : Trust) : Link → List Link → Prop
  | _, [] => True
  | parent, link :: rest =>
    link.parent = parent.id ∧ trust.verifies parent.holder link ∧ trust.Descends link rest

theorem Trust.descends_of_follows {parent : Link} {links : List Link}
    (checked : trust.follows parent.holder parent.id links) : trust.Descends parent links := by
  induction links generalizing parent <;> grind [follows, Descends]

/-- **Theorem 3.** Unless a call is denied, its chain starts at a pinned issuer, and every link is
validly signed, within its window at the gate's time and not revoked. -/
theorem allow_is_authorised (notDenied : brief.decide used ≠ .deny)
    (presented : brief.capability = some capability) :
    (∃ issuer ∈ brief.trust.issuers, brief.trust.verifies issuer capability.root)
      ∧ brief.trust.Descends capability.root capability.attenuations
      ∧ ∀ link ∈ capability.links, link.notBefore ≤ brief.trust.now
        ∧ brief.trust.now < link.expiresAt ∧ link.id ∉ brief.trust.revoked := by
  have admitted : brief.credentialed = true := Brief.passes notDenied (by simp [Brief.ownVerdicts])
  simp only [Brief.credentialed, presented, Trust.admits, Bool.and_eq_true, Option.any_eq_true,
    decide_eq_true_eq] at admitted
  obtain ⟨⟨current, issuer, _, pinned, chained⟩, _⟩ := admitted
  simp only [Capability.links, Trust.follows, decide_eq_true_eq] at chained
  obtain ⟨_, _, signed, _, rest⟩ := chained
  exact ⟨⟨issuer, pinned, signed⟩, Trust.descends_of_follows rest,
    by simpa [Trust.isCurrent] using current⟩

/-- **Theorem 3.** Under a policy that requires a capability, a call with none is denied. -/
theorem missing_capability_denies {policy : Policy} (enforced : brief.policy = some policy)
    (required : policy.requireCapability) (missing : brief.capability = none) :
    brief.decide used = .deny := by
  refine Decidable.byContradiction fun notDenied => ?_
  have admitted : brief.credentialed = true := Brief.passes notDenied (by simp [Brief.ownVerdicts])
  simp [Brief.credentialed, missing, enforced, required] at admitted

theorem Trust.follows_of_append {signer parent} {links : List Link}
    (longer : trust.follows signer parent (links ++ more)) : trust.follows signer parent links := by
  induction links generalizing signer parent with
  | nil => rfl
  | cons link rest next => cases depth : link.maxDepth <;> grind [follows]

theorem Brief.credentialed_of_attenuate
    (longer : credentialed { brief with capability := capability.attenuate more }) :
    credentialed { brief with capability } := by
  have appended : (capability.attenuate more).links = capability.links ++ more := rfl
  simp only [credentialed, Trust.admits, appended, List.all_append, Bool.and_eq_true,
    Option.any_eq_true, decide_eq_true_eq] at longer ⊢
  obtain ⟨⟨⟨current, _⟩, issuer, named, pinned, chained⟩, suited, _⟩ := longer
  exact ⟨⟨current, issuer, named, pinned, Trust.follows_of_append chained⟩, suited⟩

/-- `other` is at least as strict, and has every ground. -/
def Verdict.Within (verdict other : Verdict) : Prop :=
  verdict.effect ≤ other.effect ∧ verdict.grounds ⊆ other.grounds

theorem Charge.objection_mono {charge : Charge} {less more : Rat} (grown : less ≤ more) :
    (charge.objection less).Within (charge.objection more) := by
  by_cases fits : less ≤ charge.total.max
  · simp [objection, fits, Verdict.Within]
  · have over : ¬more ≤ charge.total.max := by grind
    simp [objection, fits, over, Verdict.Within]

/-- Unless the longer chain is denied outright, whatever was said of the call is still said. -/
theorem verdicts_survive
    (notDenied : (brief.presenting (capability.attenuate more)).decide used ≠ .deny) :
    ∀ verdict ∈ (brief.presenting capability).verdicts used,
      ∃ other ∈ (brief.presenting (capability.attenuate more)).verdicts used,
        verdict.Within other := by
  let parent := brief.presenting capability
  let child := brief.presenting (capability.attenuate more)
  show ∀ verdict ∈ parent.verdicts used, ∃ other ∈ child.verdicts used, verdict.Within other
  have grows : child.authorities
      = parent.authorities ++ more.map fun link => ⟨link.id, link.policy⟩ :=
    congrArg (_ :: _ :: ·) List.map_append
  intro verdict said
  simp only [Brief.verdicts, List.mem_append] at said
  obtain (own | ruled) | objected := said
  · have admitted : child.credentialed :=
      Brief.passes notDenied (by simp [Brief.ownVerdicts, child])
    have same : parent.ownVerdicts = child.ownVerdicts := by
      have : parent.credentialed := Brief.credentialed_of_attenuate (brief := parent) admitted
      simp only [Brief.ownVerdicts, this, admitted]
      rfl
    exact ⟨verdict, by simp [Brief.verdicts, ← same, own], by simp [Verdict.Within]⟩
  · obtain ⟨extra, longer⟩ : ∃ extra, child.rulings = parent.rulings ++ extra :=
      ⟨_, by rw [Brief.rulings, grows, List.flatMap_append]; rfl⟩
    exact ⟨verdict, by simp [Brief.verdicts, longer, ruled], by simp [Verdict.Within]⟩
  · obtain ⟨charge, member, rfl⟩ := List.mem_map.mp objected
    obtain ⟨extra, longer⟩ : ∃ extra, child.charges = parent.charges ++ extra :=
      ⟨_, by rw [Brief.charges, grows, List.flatMap_append]; rfl⟩
    have nonneg : 0 ≤ owed extra charge.account :=
      owed_nonneg fun _ member => Brief.charge_nonneg (brief := child) (by simp [longer, member])
    have still : charge ∈ child.charges := by simp [longer, member]
    refine ⟨_, List.mem_append_right _ (List.mem_map_of_mem still), Charge.objection_mono ?_⟩
    simp only [owed, longer, List.filter_append, List.map_append, List.sum_append] at nonneg ⊢
    grind

/-- **Theorem 1.** Whatever is appended to a chain, the decision is at least as strict. -/
theorem attenuation_never_broadens (brief : Brief) (used : Used) (capability : Capability)
    (more : List Link) :
    (brief.presenting capability).decide used
      ≤ (brief.presenting (capability.attenuate more)).decide used := by
  by_cases denied : (brief.presenting (capability.attenuate more)).decide used = .deny
  · simp [denied]
  refine Effect.strictest_le.mpr (List.forall_mem_map.mpr fun verdict said => ?_)
  obtain ⟨other, still, stricter, _⟩ := verdicts_survive denied verdict said
  exact Effect.le_trans stricter (Brief.le_decide still)

/-- **Theorem 1.** Nor can an appended link drop an approval that the call needed. -/
theorem attenuation_keeps_grounds {ground : Ground}
    (notDenied : (brief.presenting (capability.attenuate more)).decide used ≠ .deny)
    (held : ground ∈ (brief.presenting capability).grounds used) :
    ground ∈ (brief.presenting (capability.attenuate more)).grounds used := by
  obtain ⟨verdict, said, member⟩ := List.mem_flatMap.mp held
  obtain ⟨other, still, _, kept⟩ := verdicts_survive notDenied verdict said
  exact List.mem_flatMap_of_mem still (kept member)

end Portcullis
