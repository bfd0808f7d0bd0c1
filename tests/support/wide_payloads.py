"""Conversations with a tool round in each provider's form, and replies that only some releases decode."""

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
FUNCTION = {"name": "forecast", "description": "The weather", "parameters": SCHEMA}
ARGUMENTS = '{"city": "Tromsø"}'

_CALL = {"id": "call_1", "type": "function", "function": {"name": "forecast", "arguments": ARGUMENTS}}
CHAT_ROUND = {
    "model": "o4-mini",
    "user": "ola",
    "reasoning_effort": "low",
    "response_format": {"type": "json_object"},
    "max_completion_tokens": 99,
    "tools": [{"type": "function", "function": FUNCTION}, {"type": "custom", "custom": {"name": "shell"}}],
    "messages": [
        {"role": "system", "content": "  Be brief.\n"},
        {"role": "user", "content": '{"text": "Rain?"}'},
        {"role": "assistant", "tool_calls": [_CALL, {**_CALL, "id": "call_2"}]},
        {"role": "tool", "tool_call_id": "call_2", "content": ' {"message": "wet"} '},
        {"role": "tool", "tool_call_id": "call_1", "content": [{"type": "text", "text": "cold"}]},
    ],
}
CHAT_REPLY = {
    "id": "chatcmpl-2",
    "model": "o4-mini-2025",
    "choices": [{"message": {"role": "assistant", "content": "Wet."}, "finish_reason": "stop"}],
    "usage": {
        "prompt_tokens": 30,
        "completion_tokens": 9,
        "total_tokens": 39,
        "prompt_tokens_details": {"cached_tokens": 20},
        "completion_tokens_details": {"reasoning_tokens": 4},
    },
}
PRICED_REPLY = {**CHAT_REPLY, "usage": {**CHAT_REPLY["usage"], "cost": 0.00125}}

_CUSTOM_CALL = {"type": "custom_tool_call", "call_id": "call_3", "name": "shell", "input": "ls"}
RESPONSES_ROUND = {
    "model": "gpt-5",
    "instructions": "Be brief.",
    "previous_response_id": "resp_0",
    "reasoning": {"effort": "high"},
    "text": {"format": {"type": "json_schema", "name": "answer", "schema": SCHEMA}},
    "tools": [{"type": "function", **FUNCTION}, {"type": "web_search"}, {"type": "custom", "name": "shell"}],
    "input": [
        {"role": "user", "content": "Rain?"},
        {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "forecast", "arguments": ARGUMENTS},
        {"type": "function_call_output", "call_id": "call_1", "output": '{"rain": true}'},
        _CUSTOM_CALL,
        {"type": "custom_tool_call_output", "call_id": "call_3", "output": "a.txt"},
    ],
}
RESPONSES_REPLY = {
    "id": "resp_2",
    "model": "gpt-5-2025",
    "status": "completed",
    "output": [
        {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Wet."}]},
    ],
    "usage": {"input_tokens": 9, "output_tokens": 7, "output_tokens_details": {"reasoning_tokens": 5}},
}
CUSTOM_TOOL_REPLY = {**RESPONSES_REPLY, "output": [_CUSTOM_CALL]}

_USE = {"type": "tool_use", "id": "toolu_1", "name": "forecast", "input": {"city": "Oslo"}}
_RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "wet"}
ANTHROPIC_ROUND = {
    "model": "claude-sonnet",
    "max_tokens": 32,
    "system": [{"type": "text", "text": "Be brief."}, {"type": "text", "text": "Be kind."}],
    "tools": [{"name": "forecast", "input_schema": SCHEMA}, {"type": "web_search_20250305", "name": "web_search"}],
    "messages": [
        {"role": "user", "content": "Rain?"},
        {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, _USE, {**_USE, "id": "toolu_2"}]},
        {"role": "user", "content": [_RESULT, {**_RESULT, "tool_use_id": "toolu_2", "content": [{"type": "text"}]}]},
    ],
}
ANTHROPIC_REPLY = {
    "id": "msg_2",
    "type": "message",
    "role": "assistant",
    "model": "claude-sonnet-2025",
    "stop_reason": "end_turn",
    "content": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": "Wet."}],
    "usage": {
        "input_tokens": 30,
        "output_tokens": 5,
        "cache_read_input_tokens": 100,
        "cache_creation_input_tokens": 11,
    },
}
REFUSAL = {**ANTHROPIC_REPLY, "stop_reason": "refusal"}
_ITERATIONS = [{"input_tokens": 900, "output_tokens": 40}, {"input_tokens": 30, "output_tokens": 5}]
COMPACTED_REPLY = {**ANTHROPIC_REPLY, "usage": {**ANTHROPIC_REPLY["usage"], "iterations": _ITERATIONS}}

_GEMINI_CALL = {"functionCall": {"name": "forecast", "args": {"city": "Oslo"}}}
GEMINI_ROUND = {
    "model": "gemini-flash",
    "systemInstruction": {"parts": [{"text": "Be brief."}]},
    "generationConfig": {"temperature": 1, "maxOutputTokens": 50, "stopSequences": ["END"]},
    "tools": [{"functionDeclarations": [FUNCTION]}, {"googleSearch": {}}],
    "contents": [
        {"role": "user", "parts": [{"text": "Rain?"}, {"inlineData": {"mimeType": "image/png", "data": "AA=="}}]},
        {"role": "model", "parts": [_GEMINI_CALL]},
        {"role": "user", "parts": [{"functionResponse": {"name": "forecast", "response": {"rain": True}}}]},
    ],
}
GEMINI_REPLY = {
    "responseId": "g1",
    "modelVersion": "gemini-flash-001",
    "candidates": [
        {
            "content": {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "Wet."}, _GEMINI_CALL]},
            "finishReason": "STOP",
        }
    ],
    "usageMetadata": {
        "promptTokenCount": 12,
        "candidatesTokenCount": 3,
        "thoughtsTokenCount": 8,
        "cachedContentTokenCount": 2,
    },
}

_ONE_HOUR = {"cache_creation": {"ephemeral_1h_input_tokens": 4, "ephemeral_5m_input_tokens": 7}}
BILLED_REPLIES = (
    {**CHAT_REPLY, "usage": {"prompt_tokens": 3000, "completion_tokens": 900}},
    CHAT_REPLY,  # whose cached tokens have no rate
    ANTHROPIC_REPLY,
    {**ANTHROPIC_REPLY, "usage": {**ANTHROPIC_REPLY["usage"], **_ONE_HOUR}},
)
_RATES = {"input_per_million": 2.0, "output_per_million": 8.0}
_CACHE_RATES = {"cache_read_per_million": 0.5, "cache_write_per_million": 3.0}
_PRICES = [
    {
        "provider": provider,
        "model_id": model,
        "pricing_as_of": "2026-01-01",
        "pricing_source": "made up",
        "rates": rates,
        "prompt_cache": {"read_accounting": accounting},
    }
    for provider, model, rates, accounting in (
        ("openai", CHAT_REPLY["model"], _RATES, "included_in_prompt_tokens"),
        ("openai", RESPONSES_REPLY["model"], _RATES, "included_in_prompt_tokens"),
        ("anthropic", ANTHROPIC_REPLY["model"], _RATES | _CACHE_RATES, "separate"),
        ("google", GEMINI_REPLY["modelVersion"], _RATES | _CACHE_RATES, "included_in_prompt_tokens"),
    )
]
PRICING = {
    "kind": "pricing",
    "config": {"sources": [{"type": "inline", "catalog": {"version": 1, "entries": _PRICES}}]},
}
