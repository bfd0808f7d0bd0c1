"""Gives an LLM call's span what 0.7 changed in it."""

from itertools import count

from relay_compat._sender.processors import openinference
from relay_compat._sender.processors.openinference import COMPLETION_TOKENS, INPUTS, PROMPT_TOKENS, TOTAL_TOKENS
from relay_compat._sender.processors.rewriting import REPLY, Finished

_SYSTEM = "llm.system"
_OTHER_SHAPES = ("choices", "output", "candidates")  # a key of each reply that counts cached tokens as input
ANTHROPIC_NAMES = ("anthropic", "claude")


def name_answering_model(span: Finished) -> None:
    if model := span.text(f"{REPLY}model"):
        span.set(openinference.MODEL_KEYS[span.projection], model)


def move_system_prompt(span: Finished) -> None:
    if _SYSTEM not in span:
        return
    first = span.text(f"{INPUTS}0.message.role"), span.text(f"{INPUTS}0.message.content")
    if first != ("system", span.text(_SYSTEM).strip()):
        openinference.restate_messages(span)
    span.remove(_SYSTEM)


def restate_tool_results(span: Finished) -> None:
    """Anthropic's are in a message of the user's, which shows no content."""
    for index in count():
        role = span.text(f"{INPUTS}{index}.message.role")
        if not role:
            return
        if role == "tool" or (role == "user" and f"{INPUTS}{index}.message.content" not in span):
            openinference.restate_messages(span)
            return


def count_cached_tokens(span: Finished) -> None:
    if PROMPT_TOKENS not in span or not _counts_cache_apart(span):
        return
    prompt = span.number(PROMPT_TOKENS) + span.number(openinference.CACHE_READ) + span.number(openinference.CACHE_WRITE)
    span.set(PROMPT_TOKENS, prompt)
    if COMPLETION_TOKENS in span:
        span.set(TOTAL_TOKENS, prompt + span.number(COMPLETION_TOKENS))


def _counts_cache_apart(span: Finished) -> bool:
    if span.text(f"{REPLY}type") == "message":
        return True
    return span.proto.name.lower().startswith(ANTHROPIC_NAMES) and not any(REPLY + key in span for key in _OTHER_SHAPES)
