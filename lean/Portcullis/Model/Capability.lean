import Portcullis.Model.Policy

/-! Chains of signed links, each with rules and limits of its own. -/

namespace Portcullis

structure Link where
  id : String
  /-- Who signed it; in the first link only. -/
  issuer : Option Key := none
  /-- The id of the link before it; in every other link. -/
  parent : Option String := none
  /-- Whom it is for. After the first link this is only a label. -/
  agent : String
  /-- The key that can sign the next link. -/
  holder : Key
  notBefore : Millis
  expiresAt : Millis
  /-- The one server at which it is valid. -/
  audience : Option String := none
  /-- How many links may follow it. -/
  maxDepth : Option Nat := none
  /-- The digests of the tool definitions that it rests on. If there are any, no other counts. -/
  schemas : List String := []
  policy : Policy
  signature : String

structure Capability where
  root : Link
  attenuations : List Link := []

def Capability.links (capability : Capability) : List Link :=
  capability.root :: capability.attenuations

/-- The chain with more links, which may say anything and be signed by anyone. -/
def Capability.attenuate (capability : Capability) (more : List Link) : Capability :=
  { capability with attenuations := capability.attenuations ++ more }

/-- A call takes its agent from the first link, and that link as its default session. -/
def Capability.identify (capability : Capability) (call : Call) : Call :=
  { call with agent := capability.root.agent, session := call.session.getD capability.root.id }

/-- Whether the link is for this call's server and for `schema`, the digest of its tool. -/
def Link.suits (link : Link) (call : Call) (schema : Option String) : Bool :=
  link.audience.all (call.server == some ·)
    && (call.tool.isNone || link.schemas.isEmpty || schema.any (· ∈ link.schemas))

/-- What the gate knows when it judges a chain. -/
structure Trust where
  /-- The pinned issuers. -/
  issuers : List Key
  /-- Whether a link's signature is this key's signature of all the rest of it. -/
  verifies : Key → Link → Bool
  now : Millis
  revoked : List String

namespace Trust

def isCurrent (trust : Trust) (link : Link) : Bool :=
  link.notBefore ≤ trust.now ∧ trust.now < link.expiresAt ∧ link.id ∉ trust.revoked

/-- Whether the links descend from `parent`, which `signer` holds. -/
def follows (trust : Trust) (signer : Key) (parent : Option String) : List Link → Bool
  | [] => true
  | link :: rest =>
    link.parent = parent ∧ link.issuer.isSome = parent.isNone ∧ trust.verifies signer link
      ∧ link.maxDepth.all (rest.length ≤ ·) ∧ trust.follows link.holder link.id rest

def admits (trust : Trust) (capability : Capability) : Bool :=
  capability.links.all trust.isCurrent && capability.root.issuer.any fun issuer =>
    issuer ∈ trust.issuers ∧ trust.follows issuer none capability.links

end Trust

end Portcullis
