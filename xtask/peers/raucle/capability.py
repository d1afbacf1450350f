"""Times Raucle's check of the benchmark's payment under three links, in nanoseconds."""

import json
import statistics
import sys
import time

from raucle.capability import CapabilityGate, CapabilityIssuer

AGENT, TOOL = "agent:payer", "send_money"
PAYEES = ["GB29NWBK60161331926819", "CH9300762011623852957", "SE3550000000054910000003"]
ROUNDS, BATCH = 41, 50
# Raucle's bounds are integers.
CONSTRAINTS = {
    "allowed_values": {"recipient": PAYEES},
    "min_value": {"amount": 1},
    "max_value": {"amount": 500},
    "starts_with": {"date": "2027-"},
}


def main() -> None:
    arguments = json.loads(sys.argv[1])
    issuer = CapabilityIssuer.generate("bank.example")
    chain = [issuer.mint(agent_id=AGENT, tool=TOOL, constraints=CONSTRAINTS)]
    for most in (400, 300):
        chain.append(issuer.attenuate(chain[-1], extra_constraints={"max_value": {"amount": most}}))
    gate = CapabilityGate(
        trusted_issuers={issuer.key_id: issuer.public_key_pem},
        parent_resolver={link.token_id: link for link in chain}.get,
    )

    rounds = []
    for _ in range(ROUNDS):
        started = time.perf_counter_ns()
        for _ in range(BATCH):
            decision = gate.check(chain[-1], tool=TOOL, agent_id=AGENT, args=arguments)
            if not decision.allowed:
                sys.exit(f"the payment was not allowed: {decision.reason}")
        rounds.append((time.perf_counter_ns() - started) / BATCH)
    print(json.dumps({"three_links": statistics.median(rounds)}))


if __name__ == "__main__":
    main()
