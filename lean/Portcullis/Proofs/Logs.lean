import Portcullis.Model.Log

/-! A head or a root stands for one log only.

Every hash with short digests has collisions, so "there is a collision" would say nothing. These
theorems find one among the few inputs that were hashed to check the two logs. -/

namespace Portcullis

variable {hash : Bytes → Bytes}

/-- One of `ours` and one of `theirs` differ, and have the same hash. -/
def Collision (hash : Bytes → Bytes) (ours theirs : List Bytes) : Prop :=
  ∃ a ∈ ours, ∃ b ∈ theirs, a ≠ b ∧ hash a = hash b

/-- **Theorem 10.** Two different logs with the same head hold two receipts that collide. -/
theorem same_head_collides {place : Bytes → Option Place} {ours theirs : Log}
    (oursLinked : ours.isLinked hash place) (theirsLinked : theirs.isLinked hash place)
    (sameHead : ours.head hash = theirs.head hash) (differ : ours ≠ theirs) :
    Collision hash ours theirs := by
  induction ours generalizing theirs with
  | nil => cases theirs <;> simp_all [Log.head]
  | cons a as next =>
    obtain _ | ⟨b, bs⟩ := theirs
    · simp [Log.head] at sameHead
    by_cases same : a = b
    · simp only [Log.isLinked, decide_eq_true_eq] at oursLinked theirsLinked
      have earlierHead : Log.head hash as = Log.head hash bs := by
        cases as <;> cases bs <;> simp_all [Log.head]
      have := next oursLinked.2 theirsLinked.2 earlierHead (by grind)
      grind [Collision]
    · exact ⟨a, by simp, b, by simp, same, by simpa [Log.head] using sameHead⟩

namespace Tree

/-- Its entries, the newest first. -/
def entries : Tree → List Bytes
  | leaf entry => [entry]
  | node left right => right.entries ++ left.entries

/-- All that is hashed on the way to its root. -/
def hashed (hash : Bytes → Bytes) : Tree → List Bytes
  | leaf entry => [(leaf entry).preimage hash]
  | node left right => (node left right).preimage hash :: (left.hashed hash ++ right.hashed hash)

theorem preimage_mem (tree : Tree) : tree.preimage hash ∈ tree.hashed hash := by
  cases tree <;> simp [hashed]

theorem eq_of_same_root {width : Nat} (fixed : ∀ bytes, (hash bytes).length = width) {a b : Tree}
    (sameRoot : a.root hash = b.root hash)
    (distinct : ¬Collision hash (a.hashed hash) (b.hashed hash)) : a = b := by
  have samePreimage : a.preimage hash = b.preimage hash := Decidable.byContradiction fun differ =>
    distinct ⟨_, preimage_mem a, _, preimage_mem b, differ, sameRoot⟩
  match a, b with
  | leaf _, leaf _ | leaf _, node .. | node .., leaf _ => simp_all [preimage]
  | node left right, node left' right' =>
    simp only [preimage, List.cons.injEq, true_and] at samePreimage
    obtain ⟨sameLeft, sameRight⟩ := List.append_inj samePreimage (by simp [fixed])
    rw [eq_of_same_root fixed (a := left) (b := left') sameLeft (by grind [Collision, hashed]),
      eq_of_same_root fixed (a := right) (b := right') sameRight (by grind [Collision, hashed])]

end Tree

namespace Frontier

def entries (frontier : Frontier) : List Bytes := frontier.flatMap (·.2.entries)

theorem entries_push (height : Nat) (tree : Tree) (frontier : Frontier) :
    (push height tree frontier).entries = tree.entries ++ frontier.entries := by
  fun_induction push <;> simp_all [entries, Tree.entries]

theorem entries_of (all : List Bytes) : (of all).entries = all := by
  induction all with
  | nil => rfl
  | cons entry earlier same => simp [of, entries_push, same, Tree.entries]

theorem entries_join {frontier : Frontier} {tree : Tree} (joined : frontier.join = some tree) :
    tree.entries = frontier.entries := by
  obtain _ | ⟨⟨_, smallest⟩, rest⟩ := frontier <;> simp [join] at joined
  subst joined
  induction rest generalizing smallest <;> simp_all [entries, Tree.entries]

end Frontier

/-- **Theorem 10.** The same holds of the Merkle root that a checkpoint signs. -/
theorem same_root_collides {width : Nat} (fixed : ∀ bytes, (hash bytes).length = width)
    {ours theirs : List Bytes} {a b : Tree} (oursTree : Tree.of ours = some a)
    (theirsTree : Tree.of theirs = some b) (sameRoot : a.root hash = b.root hash)
    (differ : ours ≠ theirs) : Collision hash (a.hashed hash) (b.hashed hash) := by
  refine Classical.byContradiction fun distinct => differ ?_
  rw [← Frontier.entries_of ours, ← Frontier.entries_of theirs, ← Frontier.entries_join oursTree,
    ← Frontier.entries_join theirsTree, Tree.eq_of_same_root fixed sameRoot distinct]

end Portcullis
