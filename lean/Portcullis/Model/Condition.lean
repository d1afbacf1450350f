import Portcullis.Model.Parsers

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
  | every (test : Condition)
  | some (test : Condition)
  | field (name : String) (test : Condition)
  | onlyFields (names : List String)
  | not (test : Condition)
  | anyOf (tests : List Condition)
  | allOf (tests : List Condition)

namespace Condition

mutual
/-- Tests a value. An absent one is null. -/
def eval (parsers : Parsers) : Condition → Value → Truth
  | present wanted, value => ofBool (value.isNull != wanted)
  | ifAbsent countsAs otherwise, value =>
    if value.isNull then ofBool countsAs else otherwise.eval parsers value
  | oneOf set, value => ValueSet.contains set value
  | compare comparison bound, value =>
    known value.asNumber fun number => ofBool (comparison.holds number bound)
  | startsWith start, value =>
    known value.asText fun text => ofBool (start.toList.isPrefixOf text.toList)
  | endsWith ending, value =>
    known value.asText fun text => ofBool (ending.toList.isSuffixOf text.toList)
  | contains part, value => known value.asText fun text => ofBool (occursIn part.toList text.toList)
  | regex expression, value =>
    known value.asText fun text => ofBool (parsers.regex expression text)
  | minLength least, value => known value.asText fun text => ofBool (least ≤ text.length)
  | maxLength most, value => known value.asText fun text => ofBool (text.length ≤ most)
  | path patterns, value => known value.asText (parsers.path patterns)
  | host patterns, value =>
    known (value.asText.bind parsers.destination) fun destination =>
      .any (patterns.map (·.test destination))
  | emailDomain domains blocks, value => known (parsers.recipients value) (allWithin domains blocks)
  | cidr networks, value =>
    known (value.asText.bind parsers.addresses) fun forms =>
      ofBool (networks.any fun network => forms.any network.contains)
  | every test, value => known value.asList fun items => .all (items.map (test.eval parsers))
  | some test, value => known value.asList fun items => .any (items.map (test.eval parsers))
  | field name test, value =>
    known value.asObject fun members => test.eval parsers (Value.member members name)
  | onlyFields names, value =>
    known value.asObject fun members => ofBool (members.all (·.1 ∈ names))
  | not test, value => (test.eval parsers value).not
  | anyOf tests, value => .any (evalEach parsers tests value)
  | allOf tests, value => .all (evalEach parsers tests value)

def evalEach (parsers : Parsers) : List Condition → Value → List Truth
  | [], _ => []
  | test :: rest, value => test.eval parsers value :: evalEach parsers rest value
end

mutual
/-- Whether the value also spells a tested field in another letter case. -/
def impersonatedField (parsers : Parsers) : Condition → Value → Bool
  | field name test, value =>
    value.asObject.any fun members =>
      members.any (parsers.looksLike ·.1 name)
        || test.impersonatedField parsers (Value.member members name)
  | every test, value | some test, value =>
    value.asList.any (·.any (test.impersonatedField parsers))
  | ifAbsent _ test, value | not test, value => test.impersonatedField parsers value
  | anyOf tests, value | allOf tests, value => impersonatedInAny parsers tests value
  | _, _ => false

def impersonatedInAny (parsers : Parsers) : List Condition → Value → Bool
  | [], _ => false
  | test :: rest, value =>
    test.impersonatedField parsers value || impersonatedInAny parsers rest value
end

end Condition

end Portcullis
