"""A fail-closed gate for the tool calls of AI agents.

The adapters are the modules `langchain`, `openai_agents`, `pydantic_ai`, `crewai` and
`agent_framework`. Each needs its own framework installed, and no other.
"""

from ._decision import Denied, Held, Permit, Refused
from ._gate import Gate, session

__all__ = ["Denied", "Gate", "Held", "Permit", "Refused", "session"]
