import Portcullis.Model.Truth

/-! JSON values, with exact numbers. -/

namespace Portcullis

/-- A parsed value. An object's members are sorted by name, and no name occurs twice. -/
inductive Value
  | null
  | bool (flag : Bool)
  | number (number : Rat)
  | text (text : String)
  | list (items : List Value)
  | object (members : List (String × Value))

namespace Value

def asNumber : Value → Option Rat
  | number it => some it
  | _ => none

def asText : Value → Option String
  | text it => some it
  | _ => none

def asList : Value → Option (List Value)
  | list items => some items
  | _ => none

def asObject : Value → Option (List (String × Value))
  | object members => some members
  | _ => none

def isNull : Value → Bool
  | null => true
  | _ => false

def sameType : Value → Value → Bool
  | null, null | bool _, bool _ | number _, number _ => true
  | text _, text _ | list _, list _ | object _, object _ => true
  | _, _ => false

mutual
/-- Equality, which Lean does not derive for a nested type. -/
def same : Value → Value → Bool
  | null, null => true
  | bool a, bool b => a == b
  | number a, number b => a == b
  | text a, text b => a == b
  | list a, list b => sameItems a b
  | object a, object b => sameMembers a b
  | _, _ => false

def sameItems : List Value → List Value → Bool
  | [], [] => true
  | a :: as, b :: bs => same a b && sameItems as bs
  | _, _ => false

def sameMembers : List (String × Value) → List (String × Value) → Bool
  | [], [] => true
  | (m, a) :: as, (n, b) :: bs => m == n && same a b && sameMembers as bs
  | _, _ => false
end

/-- The member of that name. Tests treat absent and null alike, so an absent one is null. -/
def member (members : List (String × Value)) (name : String) : Value :=
  (members.lookup name).getD null

end Value

/-- Whether a value is in a set. It is unknown if the set has members, but none of its type. -/
def ValueSet.contains (set : List Value) (value : Value) : Truth :=
  if value.isNull then .unknown
  else if set.any (·.same value) then .true
  else if set.isEmpty || set.any (·.sameType value) then .false
  else .unknown

end Portcullis
