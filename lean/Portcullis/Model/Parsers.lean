import Portcullis.Model.Value

/-! The parsers, which are parameters of the model, and the tests on what they return. -/

namespace Portcullis

/-- Where a URL leads. -/
structure Destination where
  scheme : String
  host : String
  port : Option Nat

/-- An IP address, with its width in bits. -/
structure Address where
  width : Nat
  bits : Nat

/-- One entry of `under` or `glob`, as the policy writes it. -/
inductive PathPattern
  | under (folder : String)
  | glob (glob : String)
  deriving DecidableEq

/-- What is looked for in free text. -/
inductive Mention
  | link
  | address

/-- What the model does not define. Every theorem holds whatever these functions are. -/
structure Parsers where
  /-- Whether a regular expression matches the whole of a text. -/
  regex : (expression text : String) → Bool
  /-- Whether a text, read as a path on the disk as it is, is one that the patterns describe. -/
  path : List PathPattern → String → Truth
  /-- Where a URL leads, if every parser agrees. -/
  destination : String → Option Destination
  /-- The domain of each mailbox in a recipient field, if every mailer agrees. -/
  mailDomains : String → Option (List String)
  /-- The forms of an IP address: as written, and as IPv4 if it is one in IPv6 notation. -/
  addresses : String → Option (List Address)
  /-- The form under which a server that ignores letter case takes two names to be the same. -/
  fold : String → String
  /-- The one spelling under which a value names a running total. -/
  spelling : Value → String
  /-- The links or addresses in a text, each in its normal form. -/
  mentions : Mention → String → List String
  /-- A number in plain digits. -/
  numeral : Rat → String

/-- The form in which a value is looked up among the trusted ones. -/
def Parsers.comparable (parsers : Parsers) : Value → Option String
  | .text text => some text
  | .number number => some (parsers.numeral number)
  | .null | .bool _ | .list _ | .object _ => none

/-- Whether `key` is not `name`, but could be taken for it. -/
def Parsers.looksLike (parsers : Parsers) (key name : String) : Bool :=
  key != name && parsers.fold key == parsers.fold name

/-- `example.com` or, with `wildcard`, whatever ends in `.example.com`. -/
structure HostPattern where
  scheme : Option String := none
  host : String
  wildcard : Bool := false
  port : Option Nat := none

namespace HostPattern

def webSchemes : List String := ["http", "https", "ws", "wss"]

def matchesHost (pattern : HostPattern) (host : String) : Bool :=
  if pattern.wildcard then pattern.host.toList.isSuffixOf host.toList else host == pattern.host

/-- Whether a URL leads to this host. The right host under an unexpected scheme is unknown. -/
def test (pattern : HostPattern) (destination : Destination) : Truth :=
  if pattern.matchesHost destination.host && pattern.port.all (destination.port == some ·) then
    match pattern.scheme with
    | some scheme => .ofBool (scheme == destination.scheme)
    | none => if destination.scheme ∈ webSchemes then .true else .unknown
  else .false

end HostPattern

/-- The domains of all the mailboxes in a text or a list of texts. -/
def Parsers.recipients (parsers : Parsers) (value : Value) : Option (List String) :=
  let fields := value.asList.getD [value]
  (fields.mapM fun (field : Value) => field.asText.bind parsers.mailDomains).map List.flatten

def listed (patterns : List HostPattern) (domain : String) : Bool :=
  patterns.any (·.matchesHost domain)

/-- Whether every domain is listed. In a list that `blocks`, a mix is unknown and none is false. -/
def allWithin (patterns : List HostPattern) (blocks : Bool) (domains : List String) : Truth :=
  if blocks && !domains.any (listed patterns) then .false
  else if domains.all (listed patterns) then .true
  else if blocks then .unknown
  else .false

/-- The addresses that share their first `length` bits with `base`. -/
structure Network where
  base : Address
  length : Nat

def Network.contains (network : Network) (address : Address) : Bool :=
  let free := network.base.width - network.length
  address.width == network.base.width && address.bits >>> free == network.base.bits >>> free

end Portcullis
