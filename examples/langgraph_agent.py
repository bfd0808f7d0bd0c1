"""A LangGraph agent, traced by Relay's own integration on any release: python langgraph_agent.py DOCUMENT"""

import asyncio
import sys

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from nemo_relay.integrations.langgraph import NemoRelayCallbackHandler, NemoRelayMiddleware

import relay_compat


class ScriptedModel(FakeMessagesListChatModel):
    """Needs no key and no network. Put your own chat model in its place."""

    model_name: str = "scripted-model"

    def bind_tools(self, tools, **options):
        return self


REPLIES = [
    AIMessage(
        "",
        tool_calls=[{"id": "call-1", "name": "add", "args": {"a": 19, "b": 23}}],
        usage_metadata={"input_tokens": 12, "output_tokens": 5, "total_tokens": 17},
    ),
    AIMessage("It is 42.", usage_metadata={"input_tokens": 20, "output_tokens": 4, "total_tokens": 24}),
]


def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


async def main(path: str) -> None:
    agent = create_agent(ScriptedModel(responses=REPLIES), [add], middleware=[NemoRelayMiddleware()], name="calculator")
    async with relay_compat.activate(path) as activation:
        state = await agent.ainvoke({"messages": ["What is 19 and 23?"]}, {"callbacks": [NemoRelayCallbackHandler()]})
    print(state["messages"][-1].content)
    print(f"Relay {activation.release}, delivery: {activation.report.delivery}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1]))
