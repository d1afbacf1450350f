"""The wheel and the npm package, each installed alone and with no network."""

import json
import subprocess
import sys
import tarfile
import zipfile

POLICY = """version = 1
rule = [{ id = "small", effect = "allow", tool = "pay", args.amount.max = 500 }]
"""

PYTHON = """
from portcullis import Gate, Refused

Gate.local("shipped:bank")


@Gate.local("policy.toml").guard()
def pay(amount):
    print("paid", amount)


for amount in (20, 9000):
    try:
        pay(amount)
    except Refused:
        print("refused", amount)
"""

JAVASCRIPT = """
import { Gate, Refused } from "portcullis";
import { protect } from "portcullis/ai";

const gate = new Gate({ url: process.argv[2], apiKey: process.argv[3] });
const { pay } = protect(gate, { pay: { execute: ({ amount }) => console.log("paid", amount) } });
for (const amount of [20, 9000]) {
  try {
    await pay.execute({ amount }, { toolCallId: `call-${amount}`, messages: [] });
  } catch (error) {
    console.log(error instanceof Refused ? "refused" : error, amount);
  }
}
"""


def test_the_wheel_gates_a_function(user, built):
    wheel = built("*.whl")
    user.run(sys.executable, "-m", "venv", "--without-pip", "venv")
    pip = [sys.executable, "-m", "pip", "--python", "venv/bin/python"]
    user.run(*pip, "install", "--no-index", wheel)
    (user.project / "policy.toml").write_text(POLICY)
    assert user.run("venv/bin/python", "-c", PYTHON) == "paid 20\nrefused 9000\n"
    assert user.decisions() == {"allowed": 1, "denied": 1}

    names = {name.rsplit("/", 1)[-1] for name in zipfile.ZipFile(wheel).namelist()}
    assert {"LICENSE", "py.typed", "_native.pyi", "langchain.py"} <= names


def test_the_npm_package_gates_a_tool(user, built):
    package = built("*.tgz")
    (user.project / "package.json").write_text("{}")
    user.run("npm", "install", "--offline", "--no-audit", package)
    (user.project / "policy.toml").write_text(POLICY)
    (user.project / "pay.mjs").write_text(JAVASCRIPT)
    [issued] = user.json("access", "issue", "--agent", "payer")
    serve = ["portcullis", "serve", "--json", "--listen", "127.0.0.1:0", "--policy", "policy.toml"]
    with subprocess.Popen(serve, cwd=user.project, env=user.env, stdout=subprocess.PIPE) as service:
        try:
            url = json.loads(service.stdout.readline())["url"]
            assert user.run("node", "pay.mjs", url, issued["key"]) == "paid 20\nrefused 9000\n"
        finally:
            service.terminate()
    assert user.decisions() == {"allowed": 1, "denied": 1}

    with tarfile.open(package) as contents:
        names = set(contents.getnames())
    assert {"package/LICENSE", "package/dist/gate.d.ts", "package/dist/ai.d.ts"} <= names
