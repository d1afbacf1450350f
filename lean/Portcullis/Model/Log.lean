/-! The chain of receipts, and the Merkle tree over them. The hash is a parameter. -/

namespace Portcullis

abbrev Bytes := List UInt8

/-- The place that a receipt claims in the log. -/
structure Place where
  seq : Nat
  prev : Bytes
  deriving DecidableEq

/-- Receipts as they are stored, the newest first. -/
abbrev Log := List Bytes

namespace Log

variable (hash : Bytes → Bytes) (place : Bytes → Option Place)

/-- The id of the newest receipt. -/
def head (log : Log) : Option Bytes := log.head?.map hash

/-- Whether each receipt counts those before it and cites the last of them. -/
def isLinked : Log → Bool
  | [] => true
  | receipt :: earlier =>
    place receipt = some ⟨earlier.length, (head hash earlier).getD (.replicate 32 0)⟩
      ∧ isLinked earlier

end Log

/-- A Merkle tree with at least one entry. -/
inductive Tree
  | leaf (entry : Bytes)
  | node (left right : Tree)

namespace Tree

/-- The bytes whose hash is the root, as in RFC 6962. -/
def preimage (hash : Bytes → Bytes) : Tree → Bytes
  | leaf entry => 0 :: entry
  | node left right => 1 :: (hash (left.preimage hash) ++ hash (right.preimage hash))

def root (hash : Bytes → Bytes) (tree : Tree) : Bytes := hash (tree.preimage hash)

end Tree

/-- The full subtrees on a tree's right edge with their heights, the smallest first. -/
abbrev Frontier := List (Nat × Tree)

namespace Frontier

def push (height : Nat) (tree : Tree) : Frontier → Frontier
  | [] => [(height, tree)]
  | (next, left) :: rest =>
    if next = height then push (height + 1) (.node left tree) rest
    else (height, tree) :: (next, left) :: rest

def join : Frontier → Option Tree
  | [] => none
  | (_, smallest) :: rest => some (rest.foldl (fun right left => .node left.2 right) smallest)

/-- The frontier of these entries, the newest first. -/
def of : List Bytes → Frontier
  | [] => []
  | entry :: earlier => push 0 (.leaf entry) (of earlier)

end Frontier

/-- The tree whose root a checkpoint of these entries signs. -/
def Tree.of (entries : List Bytes) : Option Tree := (Frontier.of entries).join

end Portcullis
