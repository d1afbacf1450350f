import Lean.Data.Json
import Portcullis.Model.Session

/-! Reads values, calls and what Rust's parsers said of each text in the generated cases. -/

namespace Differential

open Lean (Json FromJson ToJson fromJson? toJson)
open Portcullis

abbrev Read := Except String

/-- The member of that name, which an `Option` may lack. -/
def get {α : Type} [FromJson α] (json : Json) (key : String) : Read α :=
  json.getObjValAs? α key

def getD {α : Type} [FromJson α] (json : Json) (key : String) (default : α) : Read α := do
  return (← get (α := Option α) json key).getD default

/-- An object's members, sorted by name. -/
def members (json : Json) : Read (List (String × Json)) := return (← json.getObj?).toList

instance : FromJson Rat where
  fromJson? json := do
    let number ← json.getNum?
    return mkRat number.mantissa (10 ^ number.exponent)

partial def readValue : Json → Read Value
  | .null => return .null
  | .bool flag => return .bool flag
  | json@(.num _) => .number <$> fromJson? json
  | .str text => return .text text
  | .arr items => .list <$> items.toList.mapM readValue
  | json@(.obj _) => do
    .object <$> (← members json).mapM fun (name, value) => return (name, ← readValue value)

instance : FromJson Value := ⟨readValue⟩

deriving instance FromJson, ToJson for Truth, Effect, HoldState, GroundKind, Quorum, Ground
deriving instance FromJson for ActionKind, Action, Call, Subject

/-- As a `check` line has it. -/
instance : FromJson Memory where
  fromJson? json := do
    let given ← members (← getD json "values" (Json.mkObj []))
    let values ← given.flatMapM fun (source, keys) => List.map (source, ·) <$> fromJson? keys
    return { labels := ← getD json "labels" [], values }

deriving instance FromJson for Destination, Address, Network, HostPattern
deriving instance FromJson for Operator, Requester, HoldEvent, Sequel, Verdict

/-- What the parsers said of one text. -/
structure Reading where
  regexes : List String
  /-- For each test, its key, its operands and the result. -/
  paths : List (String × List String × Truth)
  destination : Option Destination
  mailDomains : Option (List String)
  addresses : Option (List Address)
  fold : String
  spelling : String
  links : List String
  mailboxes : List String
  hostPattern : Option HostPattern
  network : Option Network
  deriving FromJson

abbrev Dictionary := Std.TreeMap String Reading

def pathPatterns (key : String) (operands : List String) : List PathPattern :=
  operands.map (if key == "under" then .under else .glob)

/-- Equal for equal values, and only for those. -/
partial def render : Value → String
  | .null => "null"
  | .bool flag => toString flag
  | .number number => toString number
  | .text text => text.quote
  | .list items => toString (items.map render)
  | .object members => "{" ++ toString (members.map fun (name, it) => (name, render it))

/-- Plain digits, with no exponent and no trailing zeros. -/
def numeral (number : Rat) : String :=
  let places := (List.range 100).find? (10 ^ · % number.den == 0) |>.getD 0
  let digits := (toString (number.num.natAbs * 10 ^ places / number.den)).toList
  let padded := digits.leftpad (places + 1) '0'
  let (whole, fraction) := padded.splitAt (padded.length - places)
  let sign := if number < 0 then ['-'] else []
  .ofList (sign ++ whole ++ if fraction.isEmpty then [] else '.' :: fraction)

def Dictionary.parsers (dictionary : Dictionary) : Parsers where
  regex expression text := dictionary[text]?.any (expression ∈ ·.regexes)
  path patterns text :=
    let asked := fun (key, operands, _) => pathPatterns key operands == patterns
    .known (dictionary[text]?.bind (·.paths.find? asked)) (·.2.2)
  destination text := dictionary[text]?.bind (·.destination)
  mailDomains text := dictionary[text]?.bind (·.mailDomains)
  addresses text := dictionary[text]?.bind (·.addresses)
  fold text := (dictionary[text]?.map (·.fold)).getD text
  spelling value := (value.asText.bind (dictionary[·]?)).elim (render value) (·.spelling)
  mentions
    | .link, text => (dictionary[text]?.map (·.links)).getD []
    | .address, text => (dictionary[text]?.map (·.mailboxes)).getD []
  numeral

def readDictionary (json : Json) : Read Dictionary := do
  (← members json).foldlM (init := {}) fun dictionary (text, reading) =>
    dictionary.insert text <$> fromJson? reading

end Differential
