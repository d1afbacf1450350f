import Differential.Read

/-! Reads policies in the syntax that people write, so that Rust's loader is under test as well. -/

namespace Differential

open Lean (Json fromJson?)
open Portcullis

variable (dictionary : Dictionary)

/-- One text or a list of them. -/
def texts : Json → Read (List String)
  | .str text => return [text]
  | json => fromJson? json

def parsed {α : Type} (part : Reading → Option α) (json : Json) : Read (List α) := do
  (← texts json).mapM fun text => (dictionary[text]?.bind part).elim (throw s!"bad {text}") pure

mutual
/-- A table of tests. `blocks` says that its being true makes the decision stricter. -/
partial def table (blocks : Bool) (json : Json) : Read Condition := do
  let keys := (← members json).filter (·.1 != "if_absent")
  let tests := .allOf (← keys.mapM fun (key, operand) => test blocks operand key)
  return (← get (α := Option Bool) json "if_absent").elim tests (.ifAbsent · tests)

partial def test (blocks : Bool) (operand : Json) : String → Read Condition
  | "present" => .present <$> fromJson? operand
  | "equals" => return .oneOf [← fromJson? operand]
  | "one_of" => .oneOf <$> fromJson? operand
  | "none_of" => return .not (.oneOf (← fromJson? operand))
  | "min" => .compare .min <$> fromJson? operand
  | "max" => .compare .max <$> fromJson? operand
  | "above" => .compare .above <$> fromJson? operand
  | "below" => .compare .below <$> fromJson? operand
  | "starts_with" => .startsWith <$> fromJson? operand
  | "ends_with" => .endsWith <$> fromJson? operand
  | "contains" => .contains <$> fromJson? operand
  | "matches" => .regex <$> fromJson? operand
  | "min_length" => .minLength <$> fromJson? operand
  | "max_length" => .maxLength <$> fromJson? operand
  | key@"under" | key@"glob" => return .path (pathPatterns key (← texts operand))
  | "host" => .host <$> parsed dictionary (·.hostPattern) operand
  | "email_domain" => return .emailDomain (← parsed dictionary (·.hostPattern) operand) blocks
  | "cidr" => .cidr <$> parsed dictionary (·.network) operand
  | "from" => .fromSource <$> texts operand
  | "has_label" => .hasLabel <$> texts operand
  | "every_link" => .everyMention .link <$> table blocks operand
  | "every_address" => .everyMention .address <$> table blocks operand
  | "every" => .every <$> table blocks operand
  | "some" => .some <$> table blocks operand
  | "args" | "fields" => do
    .allOf <$> (← members operand).mapM fun (name, tests) => .field name <$> table blocks tests
  | "only_args" | "only_fields" => .onlyFields <$> texts operand
  | "when" => table blocks operand
  | "not" => .not <$> table (!blocks) operand
  | "any_of" => do .anyOf <$> (← operand.getArr?).toList.mapM (table blocks)
  | "all_of" => do .allOf <$> (← operand.getArr?).toList.mapM (table blocks)
  | key => throw s!"unknown test {key}"
end

def condition (blocks : Bool) (entry : Json) : Read Condition := do
  let keys := (← members entry).filter (·.1 ∈ ["args", "only_args", "when", "has_label"])
  .allOf <$> keys.mapM fun (key, operand) => test dictionary blocks operand key

def names (entry : Json) (key : String) : Read (Option Names) :=
  (entry.getObjVal? key).toOption.mapM texts

def actionKinds : String → Read (List ActionKind)
  | "*" => return [.read, .write, .fetch, .run, .query]
  | name => return [← fromJson? (.str name)]

def scope (entry : Json) : Read Scope := do
  let target ← match ← names entry "tool", ← names entry "method", ← names entry "action" with
    | some tools, none, none => pure (.tool tools)
    | none, some methods, none => pure (.method methods)
    | none, none, some kinds => .action <$> kinds.flatMapM actionKinds
    | _, _, _ => throw "no single target"
  return { target, server := ← names entry "server", agent := ← names entry "agent" }

/-- An operator's name stands for the key. -/
def quorum (entry : Json) : Read Quorum :=
  return { approvers := ← getD entry "approvers" [], required := ← getD entry "approvals" 1 }

/-- The cases give every span in seconds. -/
def window (text : String) : Read Millis :=
  (text.dropSuffix "s").toNat?.elim (throw s!"bad span {text}") fun seconds => pure (1000 * seconds)

def rule (entry : Json) : Read Rule := do
  let effect ← get entry "effect"
  return {
    id := ← get entry "id"
    effect
    holdIfUnknown := (← getD entry "if_unknown" Effect.deny) = .hold
    priority := ← getD entry "priority" 0
    scope := ← scope entry
    condition := ← condition dictionary (effect != .allow) entry
    quorum := ← quorum entry
    noRepeatWithin := ← (← get (α := Option String) entry "no_repeat_within").mapM window
    addsLabels := (← names entry "adds_label").getD [] }

def argumentKeys (text : String) : List String := (text.dropPrefix "args.").toString.splitOn "."

def partition : String → Partition
  | "agent" => .agent
  | "session" => .session
  | text => .argument (argumentKeys text)

def limit (entry : Json) : Read Limit :=
  return {
    id := ← get entry "id"
    scope := ← scope entry
    condition := ← condition dictionary true entry
    total.sum := Option.map argumentKeys (← get entry "sum")
    total.max := ← get entry "max"
    total.per := ← window (← get entry "per")
    forEach := (← getD entry "for_each" []).map partition
    holds := (← getD entry "over" Effect.deny) = .hold
    quorum := ← quorum entry }

def policy (json : Json) : Read Policy :=
  return {
    rules := ← (← getD json "rule" []).mapM (rule dictionary)
    limits := ← (← getD json "limit" []).mapM (limit dictionary)
    requireCapability := ← getD (json.getObjValD "require") "capability" false
    sources := ← (← getD json "source" []).mapM (get · "id") }

def link (json : Json) : Read Link :=
  return {
    id := ← get json "id"
    issuer := ← get json "issuer"
    parent := ← get json "parent"
    agent := ← get json "agent"
    holder := ← get json "holder"
    notBefore := ← get json "notBefore"
    expiresAt := ← get json "expiresAt"
    audience := ← get json "audience"
    maxDepth := ← get json "maxDepth"
    schemas := ← get json "schemas"
    policy := ← policy dictionary (← get json "policy")
    signature := ← get json "signature" }

end Differential
