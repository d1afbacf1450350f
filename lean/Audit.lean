import Lean.Compiler.ImplementedByAttr
import Lean.Elab.Command
import Lean.Util.CollectAxioms
import Portcullis

/-! Fails to build if anything in `Portcullis` rests on an axiom beyond Lean's standard three, or
would run other code than the definition that the theorems are about. -/

open Lean

def standardAxioms : List Name := [``propext, ``Classical.choice, ``Quot.sound]

run_cmd do
  let env ← getEnv
  for (module, data) in env.header.moduleNames.zip env.header.moduleData do
    if module.getRoot == `Portcullis then
      for name in data.constNames do
        for used in ← collectAxioms name do
          unless used ∈ standardAxioms do
            logError m!"`{name}` rests on the axiom `{used}`"
        if (Compiler.getImplementedBy? env name).isSome || isExtern env name then
          logError m!"`{name}` is compiled from other code than its definition"
