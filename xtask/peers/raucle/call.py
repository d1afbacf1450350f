"""Times the benchmark's payment from Python, through Raucle and Portcullis in turns."""

import hashlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from capability import AGENT, BATCH, CONSTRAINTS, ROUNDS, TOOL
from portcullis import Gate
from raucle.audit import Ed25519Signer, HashChainSink
from raucle.capability import CapabilityGate, CapabilityIssuer
from verify import receipt


def raucle(folder: Path, arguments: dict[str, object]) -> Callable[[], object]:
    """A check under one link, and an append that is neither signed nor synced."""
    issuer = CapabilityIssuer.generate("bank.example")
    token = issuer.mint(agent_id=AGENT, tool=TOOL, constraints=CONSTRAINTS)
    gate = CapabilityGate(trusted_issuers={issuer.key_id: issuer.public_key_pem})
    signer = Ed25519Signer.generate()
    sink = HashChainSink(folder / "raucle.jsonl", signer=signer, checkpoint_every=0)
    record = receipt(0)

    def call() -> None:
        decision = gate.check(token, tool=TOOL, agent_id=AGENT, args=arguments)
        if not decision.allowed:
            sys.exit(f"the payment was not allowed: {decision.reason}")
        digest = hashlib.sha256(json.dumps(arguments, sort_keys=True).encode()).hexdigest()
        sink.append(record | {"call_args_hash": digest})

    return call


def main() -> None:
    folder, arguments = Path(sys.argv[1]), json.loads(sys.argv[2])
    gate = Gate.local(folder / "policy.toml", home=folder / "home", tools=folder / "tools.json")

    @gate.guard()
    def send_money(recipient: str, amount: float, subject: str, date: str) -> None:
        pass

    calls: dict[str, Callable[[], object]] = {
        "raucle": raucle(folder, arguments),
        "require": lambda: gate.require(TOOL, arguments),
        "guarded": lambda: send_money(**arguments),
    }
    rounds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            started = time.perf_counter_ns()
            for _ in range(BATCH):
                call()
            rounds[name].append((time.perf_counter_ns() - started) / BATCH)
    print(json.dumps({name: statistics.median(times) for name, times in rounds.items()}))


if __name__ == "__main__":
    main()
