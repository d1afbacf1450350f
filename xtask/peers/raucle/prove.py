"""Puts questions to Raucle's schema prover, and prints how many it proves or refutes."""

import json
import sys

from raucle.prove import JSONSchemaProver, UnsupportedGrammar


def decides(schema: dict[str, object], policy: dict[str, object]) -> bool:
    try:
        return JSONSchemaProver().prove(schema, policy).status in ("PROVEN", "REFUTED")
    except UnsupportedGrammar:
        return False


if __name__ == "__main__":
    print(sum(decides(schema, policy) for schema, policy in json.load(sys.stdin)))
