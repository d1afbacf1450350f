import Portcullis.Model.Parsers

/-! What a test may know beyond its value: the parsers, and what the session remembers. -/

namespace Portcullis

/-- What a session has been labelled, and what its trusted sources have given it. -/
structure Memory where
  labels : List String := []
  /-- Each is the id of a source, and a value that it gave. -/
  values : List (String × String) := []

def Memory.gave (memory : Memory) (sources : List String) (key : String) : Bool :=
  sources.any fun source => (source, key) ∈ memory.values

def Memory.hasAny (memory : Memory) (labels : List String) : Bool :=
  labels.any (· ∈ memory.labels)

structure World extends Parsers where
  /-- Absent if the session's memory is not known. -/
  memory : Option Memory := some {}

/-- The same parsers, in a session with this memory. -/
def World.remembering (world : World) (memory : Option Memory) : World := { world with memory }

end Portcullis
