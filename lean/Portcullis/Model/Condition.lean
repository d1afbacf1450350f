import Portcullis.Model.World

/-! The condition language that rules, limits, claims and capabilities share. -/

namespace Portcullis

open Truth (known ofBool)

inductive Comparison
  | min
  | max
  | above
  | below

def Comparison.holds : Comparison → (number bound : Rat) → Bool
  | min, number, bound => bound ≤ number
  | max, number, bound => number ≤ bound
  | above, number, bound => bound < number
  | below, number, bound => number < bound

/-- Whether `part` occurs in a text. -/
def occursIn (part : List Char) : List Char → Bool
  | [] => part.isEmpty
  | first :: rest => part.isPrefixOf (first :: rest) || occursIn part rest

/-- A test of one value. -/
inductive Condition
  | present (wanted : Bool)
  | ifAbsent (countsAs : Bool) (otherwise : Condition)
  | oneOf (set : List Value)
  | compare (comparison : Comparison) (bound : Rat)
  | startsWith (start : String)
  | endsWith (ending : String)
  | contains (part : String)
  | regex (expression : String)
  | minLength (least : Nat)
  | maxLength (most : Nat)
  | path (patterns : List PathPattern)
  | host (patterns : List HostPattern)
  | emailDomain (domains : List HostPattern) (blocks : Bool)
  | cidr (networks : List Network)
  | fromSource (sources : List String)
  | hasLabel (labels : List String)
  | everyMention (kind : Mention) (test : Condition)
  | every (test : Condition)
  | some (test : Condition)
  | field (name : String) (test : Condition)
  | onlyFields (names : List String)
  | not (test : Condition)
  | anyOf (tests : List Condition)
  | allOf (tests : List Condition)

/-- Something that a test asks of the memory, with the answer that helps it to its result. -/
inductive Question
  | source (id : String) (wanted : Bool)
  | label (name : String) (wanted : Bool)

namespace Condition

mutual
/-- Tests a value. An absent one is null. -/
def eval (world : World) : Condition → Value → Truth
  | present wanted, value => ofBool (value.isNull != wanted)
  | ifAbsent countsAs otherwise, value =>
    if value.isNull then ofBool countsAs else otherwise.eval world value
  | oneOf set, value => ValueSet.contains set value
  | compare comparison bound, value =>
    known value.asNumber fun number => ofBool (comparison.holds number bound)
  | startsWith start, value =>
    known value.asText fun text => ofBool (start.toList.isPrefixOf text.toList)
  | endsWith ending, value =>
    known value.asText fun text => ofBool (ending.toList.isSuffixOf text.toList)
  | contains part, value => known value.asText fun text => ofBool (occursIn part.toList text.toList)
  | regex expression, value =>
    known value.asText fun text => ofBool (world.regex expression text)
  | minLength least, value => known value.asText fun text => ofBool (least ≤ text.length)
  | maxLength most, value => known value.asText fun text => ofBool (text.length ≤ most)
  | path patterns, value => known value.asText (world.path patterns)
  | host patterns, value =>
    known (value.asText.bind world.destination) fun destination =>
      .any (patterns.map (·.test destination))
  | emailDomain domains blocks, value => known (world.recipients value) (allWithin domains blocks)
  | cidr networks, value =>
    known (value.asText.bind world.addresses) fun forms =>
      ofBool (networks.any fun network => forms.any network.contains)
  | fromSource sources, value =>
    known world.memory fun memory =>
      known (world.comparable value) fun key => ofBool (memory.gave sources key)
  | hasLabel labels, _ => known world.memory fun memory => ofBool (memory.hasAny labels)
  | everyMention kind test, value =>
    known value.asText fun text =>
      .all ((world.mentions kind text).map fun found => test.eval world (.text found))
  | every test, value => known value.asList fun items => .all (items.map (test.eval world))
  | some test, value => known value.asList fun items => .any (items.map (test.eval world))
  | field name test, value =>
    known value.asObject fun members => test.eval world (Value.member members name)
  | onlyFields names, value =>
    known value.asObject fun members => ofBool (members.all (·.1 ∈ names))
  | not test, value => (test.eval world value).not
  | anyOf tests, value => .any (evalEach world tests value)
  | allOf tests, value => .all (evalEach world tests value)

def evalEach (world : World) : List Condition → Value → List Truth
  | [], _ => []
  | test :: rest, value => test.eval world value :: evalEach world rest value
end

mutual
/-- Whether the value also spells a tested field in another letter case. -/
def impersonatedField (world : World) : Condition → Value → Bool
  | field name test, value =>
    value.asObject.any fun members =>
      members.any (world.looksLike ·.1 name)
        || test.impersonatedField world (Value.member members name)
  | every test, value | some test, value =>
    value.asList.any (·.any (test.impersonatedField world))
  | ifAbsent _ test, value | not test, value => test.impersonatedField world value
  | anyOf tests, value | allOf tests, value => impersonatedInAny world tests value
  | _, _ => false

def impersonatedInAny (world : World) : List Condition → Value → Bool
  | [], _ => false
  | test :: rest, value =>
    test.impersonatedField world value || impersonatedInAny world rest value
end

mutual
/-- What the test asks of the memory, on its way to `result`. -/
def asks (result : Bool) : Condition → List Question
  | fromSource sources => sources.map (.source · result)
  | hasLabel labels => labels.map (.label · result)
  | not test => test.asks (!result)
  | ifAbsent _ test | everyMention _ test | every test | some test | field _ test =>
    test.asks result
  | anyOf tests | allOf tests => asksEach result tests
  | _ => []

def asksEach (result : Bool) : List Condition → List Question
  | [] => []
  | test :: rest => test.asks result ++ asksEach result rest
end

end Condition

end Portcullis
