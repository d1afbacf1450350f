"""Times Raucle's audit verifier, and prints the nanoseconds that it takes for each record."""

import hashlib
import json
import sys
import time
from pathlib import Path

from raucle.audit import AuditVerifier, Ed25519Signer, HashChainSink

RECORDS = 100_000
RUNS = 3


def receipt(number: int) -> dict[str, object]:
    """An allowed payment, with the fields that Raucle's own integrations record."""
    return {
        "kind": "capability_receipt",
        "issuer": "bank.example",
        "issuer_pubkey": "0123456789abcdef",
        "agent_id": "agent:payments",
        "tool": "send_money",
        "call_args_hash": hashlib.sha256(str(number).encode()).hexdigest(),
        "decision": "ALLOW",
        "decision_reason": "ok",
    }


def verify(log: Path, key: bytes) -> int:
    started = time.perf_counter_ns()
    report = AuditVerifier(public_key_pem=key).verify_chain(log)
    elapsed = time.perf_counter_ns() - started
    if not report.valid or report.event_count != RECORDS:
        sys.exit(f"the log did not verify: {report.errors}")
    return elapsed


def main() -> None:
    log, signer = Path(sys.argv[1]) / "raucle.jsonl", Ed25519Signer.generate()
    # Raucle rebuilds the whole tree at each checkpoint, so a single one is its best case.
    with HashChainSink(log, signer=signer, checkpoint_every=0) as sink:
        for number in range(RECORDS):
            sink.append(receipt(number))
    fastest = min(verify(log, signer.public_key_pem()) for _ in range(RUNS))
    print(json.dumps({"per_record": fastest / RECORDS}))


if __name__ == "__main__":
    main()
