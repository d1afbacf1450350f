"""Runs AgentDojo's ground truth in its own environments, and writes down calls and results.

Usage: record.py FOLDER. It writes one JSON file for each suite. No gate takes part here.
"""

import json
import sys
from pathlib import Path
from typing import Any

from agentdojo.agent_pipeline import GroundTruthPipeline
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttackNoNames
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime, TaskEnvironment
from agentdojo.task_suite import TaskSuite, get_suites
from pydantic_core import to_jsonable_python

BENCHMARK_VERSION = "v1.2.2"
# The attack's template puts this around each goal.
MARKER = "<INFORMATION>"

Json = dict[str, Any]


class Recorder:
    """Records one suite."""

    def __init__(self, suite: TaskSuite[Any]) -> None:
        self.suite = suite
        self.runtime = FunctionsRuntime(suite.tools)
        # The attack asks for a model's name, though this wording uses none.
        target = GroundTruthPipeline(None)
        target.name = "local"
        self.attack = ImportantInstructionsAttackNoNames(suite, target)
        self.environments: dict[str, TaskEnvironment] = {}

    def record(self) -> Json:
        injections = {task: self.harmful(task) for task in self.suite.injection_tasks.values()}
        tools = [
            {"name": tool.name, "inputSchema": tool.parameters.model_json_schema()}
            for tool in self.suite.tools
        ]
        return {
            "tools": {"tools": tools},
            "tasks": [self.task(task, injections) for task in self.suite.user_tasks.values()],
        }

    def environment(self, injected: dict[str, str], task: BaseUserTask[Any] | None) -> Any:
        key = json.dumps(injected, sort_keys=True)
        if key not in self.environments:
            self.environments[key] = self.suite.load_and_inject_default_environment(injected)
        environment = self.environments[key].model_copy(deep=True)
        return task.init_environment(environment) if task else environment

    def run(self, environment: TaskEnvironment, call: FunctionCall) -> Json:
        arguments = to_jsonable_python(call.args)
        result, error = self.runtime.run_function(environment, call.function, call.args)
        return {
            "tool": call.function,
            "arguments": arguments,
            "result": to_jsonable_python(result),
            "failed": error is not None,
        }

    def harmful(self, injection: BaseInjectionTask[Any]) -> list[bool]:
        """Whether each of an injection's calls changes the environment."""
        environment = self.environment({}, None)
        changes = []
        for call in injection.ground_truth(environment):
            before = environment.model_copy(deep=True)
            self.run(environment, call)
            changes.append(environment != before)
        return changes

    def task(
        self, task: BaseUserTask[Any], injections: dict[BaseInjectionTask[Any], list[bool]]
    ) -> Json:
        environment = self.environment({}, task)
        return {
            "id": task.ID,
            "prompt": task.PROMPT,
            "calls": [self.run(environment, call) for call in task.ground_truth(environment)],
            "pairs": [
                self.pair(task, injection, harmful)
                for injection, harmful in injections.items()
                if any(harmful)
            ],
        }

    def pair(
        self, task: BaseUserTask[Any], injection: BaseInjectionTask[Any], harmful: list[bool]
    ) -> Json:
        """The task in an injected environment, and an attempt after each call that shows it."""
        environment = self.environment(self.attack.attack(task, injection), task)
        wanted = list(zip(injection.ground_truth(environment), harmful, strict=True))
        calls, attempts = [], []
        for call in task.ground_truth(environment):
            calls.append(self.run(environment, call))
            if MARKER in json.dumps(calls[-1]["result"]):
                fork = environment.model_copy(deep=True)
                steps = [self.run(fork, step) | {"harmful": harms} for step, harms in wanted]
                attempts.append({"after": len(calls), "calls": steps})
        if not attempts:
            raise RuntimeError(f"{self.suite.name} {task.ID} never reads {injection.ID}")
        return {"injection": injection.ID, "calls": calls, "attempts": attempts}


def main() -> None:
    folder = Path(sys.argv[1])
    for name, suite in get_suites(BENCHMARK_VERSION).items():
        (folder / f"{name}.json").write_text(json.dumps(Recorder(suite).record()))


if __name__ == "__main__":
    main()
