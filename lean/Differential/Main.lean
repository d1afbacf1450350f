import Differential.Load
import Differential.Sha256
import Portcullis.Model.Log

/-! The compiled model. The first line of input is the dictionary. Then each pair of lines is a
setting and its cases, and gets one line of answers. -/

namespace Differential

open Lean (Json fromJson? toJson)
open Portcullis

def sorted (texts : List String) : Json := toJson (texts.mergeSort (· ≤ ·))

/-- What one policy's rules say of a call or action. -/
def answerRules (world : World) (rules : List Rule) (subject : Subject) : Json :=
  let truth := Rule.eval world subject
  json% {
    truths: $(Json.mkObj (rules.map fun rule => (rule.id, toJson (truth rule)))),
    effect: $(RuleSet.decide rules world subject),
    rule: $((decidedBy rules truth).map (·.id)),
    holding: $(sorted ((saying .hold rules truth).map (·.id))) }

/-- The case says how many of `links` its call presents. A signature is the name of its key. -/
def readBrief (parsers : Parsers) (policy : Policy) (links : List Link) (case : Json) :
    Read Brief := do
  let digest ← getD case "schema" ""
  let checked := (← get (α := Option Bool) case "valid").elim .unchecked (.known digest fun _ => ·)
  let brief : Brief := {
    world := { parsers with memory := ← getD (α := Memory) case "memory" {} }
    call := ← get case "call"
    actions := ← getD case "actions" []
    definition := if ← getD case "defined" true then checked else .missing
    policy := if ← getD case "loaded" true then policy else none
    trust.issuers := ["issuer"]
    trust.verifies := (· == ·.signature)
    trust.now := ← get case "now"
    trust.revoked := ← get case "revoked"
    builtIn := ← getD case "builtIn" { effect := .allow }
    stopped := ← getD case "stopped" false
    changedDefinition := ← getD case "changedDefinition" false }
  match links.take (← get case "links") with
  | [] => return brief
  | root :: attenuations => return brief.presenting { root, attenuations }

/-- The whole decision, given the running totals. -/
def answerDecision (brief : Brief) (totals : Json) : Json :=
  let used : Used := fun account _ => (get totals account.id).toOption.getD 0
  let effect := brief.decide used
  let grounds := if effect = .hold then brief.grounds used else []
  json% {
    effect: $effect,
    grounds: $(sorted (grounds.eraseDups.map (toJson · |>.compress))),
    labels: $(sorted (if effect = .deny then [] else brief.labels.eraseDups)) }

/-- What becomes of each call in turn, after the values that its session is given just before. -/
def answerSequence (history : History) : List (Memory × Attempt) → List Json
  | [] => []
  | (given, attempt) :: rest =>
    let history := history.run (given.values.map fun it => .gives attempt.brief.bearer it.1 it.2)
    json% {
      effect: $((history.recall attempt).brief.decide (history.ledger.used attempt.now)),
      ran: $(history.releases attempt)
    } :: answerSequence (history.step (.call attempt)) rest

/-- What each event in turn does to one hold. -/
def answerHold (hold : Hold) : List (Millis × HoldEvent) → List Json
  | [] => []
  | (now, event) :: rest =>
    let next := hold.step now event
    json% {
      accepted: $(hold.accepts now event),
      state: $(next.stateAt now),
      approvedBy: $(sorted next.approvedBy)
    } :: answerHold next rest

def hex (bytes : Bytes) : String := .join (bytes.map (·.toBitVec.toHex))

def unhex (text : String) : Bytes :=
  let digit (c : Char) := ("0123456789abcdef".toList.idxOf c).toUInt8
  let rec pairs
    | high :: low :: rest => (16 * digit high + digit low) :: pairs rest
    | _ => []
  pairs text.toList

def place (receipt : Bytes) : Option Place := do
  let body ← (Json.parse (← String.fromUTF8? ⟨receipt.toArray⟩)).toOption
  return ⟨← (get body "seq").toOption, unhex (← (get body "prev").toOption)⟩

/-- Whether a log is linked, its head and its root. A receipt is its body and signature. -/
def answerLog (receipts : List (String × List Nat)) : Json :=
  let log := receipts.reverse.map (·.1.toUTF8.toList)
  let entries := receipts.reverse.map fun (body, signature) =>
    Sha256.hash body.toUTF8.toList ++ signature.map (·.toUInt8)
  json% {
    linked: $(Log.isLinked Sha256.hash place log),
    head: $((Log.head Sha256.hash log).map hex),
    root: $((Tree.of entries).map fun tree => hex (tree.root Sha256.hash)) }

def answer (dictionary : Dictionary) (setting cases : Json) : Read (List Json) := do
  let parsers := dictionary.parsers
  let policy ← policy dictionary (setting.getObjValD "policy")
  let readBrief := readBrief parsers policy (← (← getD setting "chain" []).mapM (link dictionary))
  let each {α} (read : Json → Read α) : Read (List α) := do (← cases.getArr?).toList.mapM read
  match ← get setting "suite" with
  | "rules" => each fun case =>
    return answerRules { parsers with memory := ← get case "memory" } policy.rules (← fromJson? case)
  | "loading" => each fun case => return toJson (← rule dictionary case).isWellPlaced
  | "decisions" =>
    each fun case => return answerDecision (← readBrief case) (← get case "used")
  | "sequence" =>
    answerSequence {} <$> each fun case =>
      return (← get case "given", ⟨← readBrief case, ← get case "sequel"⟩)
  | "hold" =>
    let hold := Hold.new (← get setting "requester") (← get setting "grounds")
      (← get setting "expiresAt")
    answerHold hold <$> fromJson? cases
  | "logs" => each fun case => answerLog <$> fromJson? case
  | other => throw s!"unknown suite {other}"

end Differential

open Differential Lean in
def main : IO Unit := do
  let (input, output) := (← IO.getStdin, ← IO.getStdout)
  let dictionary ← IO.ofExcept (Json.parse (← input.getLine) >>= readDictionary)
  repeat
    let (setting, cases) := (← input.getLine, ← input.getLine)
    if cases.isEmpty then break
    let answers ← IO.ofExcept do answer dictionary (← Json.parse setting) (← Json.parse cases)
    output.putStrLn (toJson answers).compress
    output.flush
