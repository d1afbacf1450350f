import Portcullis.Proofs.Chains
import Portcullis.Proofs.Holds
import Portcullis.Proofs.Logs
import Portcullis.Proofs.Provenance
import Portcullis.Proofs.Sessions

/-! Each numbered theorem, applied to a case that meets its hypotheses. The examples are named so
that the audit of axioms sees them. -/

namespace Portcullis.Examples

def world : World where
  regex _ _ := false
  path _ _ := .unknown
  destination _ := none
  mailDomains _ := none
  addresses _ := none
  fold := id
  spelling _ := ""
  mentions _ text := [text]
  numeral _ := ""

def payments : Scope := { target := .tool ["pay"] }

def amountIs (comparison : Comparison) (bound : Rat) : Condition :=
  .field "amount" (.compare comparison bound)

/-- A prefix test, and a forbidden combination of fields. -/
def domestic : Rule where
  id := "domestic"
  effect := .allow
  scope := payments
  condition := .allOf [
    .field "to" (.startsWith "GB"),
    .not (.allOf [amountIs .above 100, .field "memo" (.present false)])]

def large : Rule :=
  { id := "large", effect := .hold, scope := payments, condition := amountIs .above 500 }

def daily : Limit :=
  { id := "daily", scope := payments, total := { sum := ["amount"], max := 100, per := 1000 } }

def policy : Policy := { rules := [domestic, large], limits := [daily] }

def root : Link where
  id := "root"
  issuer := "issuer"
  agent := "local"
  holder := "agent"
  notBefore := 0
  expiresAt := 10
  policy := { rules := [domestic] }
  signature := "issuer"

def capability : Capability := { root }

def trust : Trust :=
  { issuers := ["issuer"], verifies := (· == ·.signature), now := 5, revoked := ["other"] }

def pay (to : String) (amount : Rat) : Brief where
  world
  call := { tool := "pay", arguments := .object [("amount", .number amount), ("to", .text to)] }
  definition := .known "pay" (·.asObject.any (·.length = 2))
  policy
  capability
  trust

def unused : Used := fun _ _ => 0

def honest : Brief := pay "GB29" 60

theorem honest_is_allowed : honest.decide unused = .allow := by decide +kernel

theorem honest_is_not_denied : honest.decide unused ≠ .deny := by simp [honest_is_allowed]

/-! ## 1. A link can narrow, and a link that allows everything widens nothing -/

def anything : Rule := { id := "anything", effect := .allow, scope := { target := .tool ["*"] } }

def attenuated (brief : Brief) (rules : List Rule) : Brief :=
  let child := { root with
    id := "child", issuer := none, parent := "root", policy := { rules }, signature := "agent" }
  brief.presenting (capability.attenuate [child])

theorem link_can_pass : (attenuated honest [anything]).decide unused = .allow := by decide +kernel

theorem link_narrows : (attenuated honest []).decide unused = .deny := by decide +kernel

theorem link_cannot_widen : (attenuated (pay "XX" 60) [anything]).decide unused = .deny :=
  Effect.deny_le.mp <| Effect.le_trans (by decide +kernel)
    (attenuation_never_broadens (pay "XX" 60) unused capability _)

def largePayment : Brief := { pay "GB29" 900 with
  policy := some { rules := [large] }
  call.arguments := .object [("amount", .number 900), ("memo", .text "rent"), ("to", .text "GB29")]
  definition := .unchecked }

theorem link_keeps_the_hold :
    { kind := .rule, id := "large" } ∈ (attenuated largePayment [anything]).grounds unused :=
  attenuation_keeps_grounds (by decide +kernel) (by decide +kernel)

/-! ## 2 and 3. What an allowed call has shown -/

theorem honest_is_valid :
    ∃ digest valid, honest.definition = .known digest valid ∧ valid honest.call.arguments :=
  (allow_is_valid honest_is_not_denied).resolve_left nofun

theorem honest_satisfies_the_link : domestic.IsSatisfied world { call := honest.call } := by
  obtain ⟨rule, member, _, satisfied, _⟩ :=
    allow_is_earned honest_is_allowed (.tail _ (.head _)) (.head _) rfl
  exact List.mem_singleton.mp member ▸ satisfied

theorem honest_is_signed : ∃ issuer ∈ trust.issuers, trust.verifies issuer root :=
  (allow_is_authorised honest_is_not_denied rfl).1

theorem without_capability : Brief.decide
    { honest with policy := some { policy with requireCapability := true }, capability := none }
    unused = .deny :=
  missing_capability_denies rfl rfl rfl

/-! ## 4. A prover that is sound, and proves something -/

def largeNeedsHuman : Claim := { large with atLeast := .hold }

/-- It knows that a hold rule which nothing outranks bears out the claim with the same tests. -/
theorem sound_prover : SolverIsSound world fun asked _ claim =>
    asked = policy ∧ claim = largeNeedsHuman := by
  rintro _ _ _ ⟨rfl, rfl⟩ subject _ ⟨under, lenient⟩
  have contends : large ∈ contenders policy.rules (Rule.eval world subject) :=
    mem_contenders.mpr ⟨by simp [policy], under, by simp [policy, domestic, large]⟩
  have := countsAs_le_winning contends
  exact lenient (by rwa [show large.countsAs _ = .hold from ite_self _] at this)

theorem large_is_stopped : .hold ≤ (pay "GB29" 900).decide unused :=
  proven_claim_holds (brief := pay "GB29" 900) (catalogue := fun _ => honest.definition)
    sound_prover rfl rfl ⟨rfl, rfl⟩ (.head _) (by decide +kernel)

/-! ## 5. Defaults -/

theorem without_policy : Brief.decide { honest with policy := none } unused = .deny :=
  no_policy_denies rfl

theorem without_rule : (pay "XX" 60).decide unused = .deny :=
  no_rule_denies (.head _) (.head _) rfl (by simp only [← Rule.eval_eq_true]; decide +kernel)

/-! ## 6 and 7. Ties and unknown rules -/

def bothTrue : Rule → Truth := fun _ => .true

def largeUnknown : Rule → Truth := fun rule => if rule.id = "large" then .unknown else .true

theorem large_wins : Wins [domestic, large] bothTrue large := ⟨by simp, rfl, by decide⟩

theorem settles : Settles bothTrue largeUnknown := by grind [Settles, bothTrue, largeUnknown]

theorem reordered : winning [domestic, large] bothTrue = winning [large, domestic] bothTrue :=
  order_never_matters (.swap ..)

theorem tie_is_not_allowed : .hold ≤ winning [domestic, large] bothTrue :=
  tie_goes_to_strictest large_wins

theorem tie_is_held : winning [domestic, large] bothTrue = .hold :=
  strictest_winner_decides (by decide) large_wins fun other wins =>
    (by decide : ∀ rule ∈ [domestic, large], rule.effect ≤ large.effect) other wins.member

theorem doubt_is_not_allowed : winning [domestic, large] largeUnknown ≠ .allow :=
  unknown_never_helps settles (by simp [tie_is_held])

theorem doubt_is_held : .hold ≤ winning [domestic, large] largeUnknown :=
  tie_is_held ▸ unknown_is_strictest settles (by decide)

/-! ## 8. Holds -/

def twoKeys : Ground := { kind := .rule, id := "large", quorum := { required := 2 } }

def events : List (Millis × HoldEvent) :=
  [(1, .approve ⟨"ops", "a"⟩), (2, .release),
    (3, .approve ⟨"ops", "a"⟩), (4, .approve ⟨"legal", "b"⟩)]

def held : Hold := .new { agent := "local" } [twoKeys] 100

theorem released_after_two_keys : ∃ keys : List Key, keys.Nodup ∧ 2 ≤ keys.length := by
  have released : (held.run events).accepts 5 .release := by decide +kernel
  obtain ⟨keys, distinct, enough, _⟩ := Hold.release_needs_approvals released twoKeys (.head _)
  exact ⟨keys, distinct, enough⟩

theorem released_once :
    (held.accepted (events ++ [(5, .release), (6, .release)])).countP (·.ends) = 1 :=
  Nat.le_antisymm (Hold.ends_at_most_once ..) (by decide +kernel)

def plain : Ground := { kind := .rule, id := "large" }

theorem delegated_ground_is_a_rule : plain.kind = .rule := by
  have delegated : ((Hold.new { agent := "local" } [plain] 100).run []).accepts 1 .delegate := by
    decide +kernel
  exact (Hold.delegation_needs_plain_grounds delegated plain (.head _)).1

/-! ## 9. Limits -/

def attempts : List Attempt :=
  [{ brief := honest }, { brief := honest }, { brief := pay "GB29" 40 }]

theorem honest_is_charged : ∃ charge ∈ honest.charges, charge.total = daily.total := by
  obtain ⟨charge, member, _, _, total, _⟩ := every_limit_is_charged (limit := daily)
    honest_is_not_denied (.head _) (.head _) (.head _) (by decide +kernel)
  exact ⟨charge, member, total⟩

/-- The second call is denied, and the third fills the limit exactly. -/
theorem limit_is_reached : (Ledger.after attempts).unapproved { id := "daily" } 1000 5 = 100 :=
  Rat.le_antisymm (limits_hold (total := daily.total) attempts 5 (by decide) (by decide +kernel))
    (by decide +kernel)

/-! ## 10. A hash weak enough for two logs to share a head -/

def weak (bytes : Bytes) : Bytes := [bytes.sum]

theorem heads_collide : Collision weak [[1, 2]] [[2, 1]] :=
  same_head_collides (place := fun _ => some ⟨0, .replicate 32 0⟩)
    (by decide) (by decide) (by decide) (by decide)

theorem roots_collide : Collision weak
    ((Tree.node (.leaf [2]) (.leaf [1])).hashed weak)
    ((Tree.node (.leaf [1]) (.leaf [2])).hashed weak) :=
  same_root_collides (width := 1) (ours := [[1], [2]]) (theirs := [[2], [1]])
    (fun _ => rfl) rfl rfl (by decide) (by decide)

/-! ## 11, 12 and 13. Trusted sources and labels -/

def knowing : World := world.remembering (some { values := [("payees", "GB29")] })

def known : Rule :=
  { id := "known", effect := .allow, scope := payments
    condition := .field "to" (.fromSource ["payees"]) }

def tainted : Rule :=
  { id := "tainted", effect := .hold, scope := payments, condition := .hasLabel ["untrusted"] }

def toKnownPayee : Brief :=
  { honest with world := knowing, policy := some { rules := [known] }, capability := none }

theorem payee_is_trusted : knowing.Trusts ["payees"] (.text "GB29") :=
  from_means_trusted.mp (by decide +kernel)

theorem link_is_trusted : knowing.Trusts ["payees"] (.text "GB29") :=
  mentions_are_trusted (kind := .link) (text := "GB29") (by decide +kernel) _ (.head _)

theorem paid_payee_is_trusted : ∃ members, honest.call.arguments = .object members
    ∧ knowing.Trusts ["payees"] (Value.member members "to") :=
  allow_needs_trust (brief := toKnownPayee) (used := unused) (by decide +kernel) (.head _) (.head _)
    rfl fun _ member _ satisfied => by cases List.mem_singleton.mp member; exact satisfied.2

theorem allowed_in_any_session (memory : Memory) :
    RuleSet.decide [domestic, known] (world.remembering memory) { call := honest.call } = .allow :=
  lost_memory_never_helps (by decide +kernel)

theorem allowed_without_the_label :
    RuleSet.decide [domestic, tainted] (world.remembering (some {})) { call := honest.call }
      = .allow :=
  worse_memory_never_helps (worse := { labels := ["private"] }) ⟨nofun, nofun⟩
    (by decide +kernel) (by decide +kernel)

def labelling : Rule :=
  { large with condition := .field "memo" (.startsWith "a"), addsLabels := ["paid"] }

def labelled : Brief := { honest with policy := some { rules := [labelling] }, capability := none }

theorem unknown_rule_labels : ["paid"] ⊆ labelled.labels :=
  every_label_is_added (rule := labelling) rfl (.head _) (.head _) (by decide +kernel)

def reading : Attempt :=
  { brief := { labelled with
    policy := some { rules := [{ domestic with addsLabels := ["paid"] }] } } }

def newSession : Bearer := { agent := "local", session := "new" }

theorem new_name_keeps_the_label :
    "paid" ∈ ((History.run {} [.call reading]).memory newSession).labels :=
  History.release_labels_the_session (by decide +kernel) (by decide +kernel) (by decide +kernel)

theorem label_stays (events : List SessionEvent) :
    "paid" ∈ (((History.run {} [.call reading]).run events).memory newSession).labels :=
  History.labels_only_grow new_name_keeps_the_label

def toldOfPayee : List SessionEvent := [.call reading, .gives newSession "user" "GB29"]

theorem payee_was_given : .gives newSession "user" "GB29" ∈ toldOfPayee :=
  History.trust_needs_a_source (by decide +kernel)

end Portcullis.Examples
