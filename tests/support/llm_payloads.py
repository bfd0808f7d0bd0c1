"""A request and a response, with tool calls, in each form that Relay has a codec for."""

ARGUMENTS = '{"unit": "°C", "city": "Tromsø", "tolerance": 0.00001}'
CHAT_CALLS = [
    {"id": "call_1", "type": "function", "function": {"name": "forecast", "arguments": ARGUMENTS}},
    {"id": "call_2", "type": "function", "function": {"name": "forecast", "arguments": "{cut sho"}},
]
CHAT_REQUEST = {
    "model": "gpt-4o-mini",
    "temperature": 1,
    "top_p": 0.9,
    "max_tokens": 64,
    "stop": "END",
    "seed": 7,
    "n": 2,
    "frequency_penalty": 0,
    "presence_penalty": 0.5,
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "name": "ola", "content": [{"type": "image_url", "image_url": {"url": "data:,sky"}}]},
        {"role": "assistant", "content": None, "tool_calls": CHAT_CALLS},
        {"role": "tool", "tool_call_id": "call_1", "content": '{"rain": true}'},
        {"role": "function", "name": "legacy", "content": "dry"},
        {"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]},
        {"role": "user", "content": [{"type": "text", "text": 'And "tomorrow"?\n'}, {"type": "unheard_of"}]},
    ],
}
CHAT_RESPONSE = {
    "id": "chatcmpl-1",
    "model": "gpt-4o-mini-2024",
    "choices": [{"message": {"content": "Looking.", "tool_calls": CHAT_CALLS}, "finish_reason": "tool_calls"}],
    "usage": {"prompt_tokens": 10, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}},
}
FUNCTION_CALL = {"type": "function_call", "call_id": "call_1", "name": "forecast", "arguments": ARGUMENTS}
RESPONSES_REQUEST = {
    "model": "gpt-5",
    "instructions": "Be brief.",
    "max_output_tokens": 32,
    "input": [
        {"role": "user", "content": [{"type": "input_text", "text": "Rain?"}, {"type": "input_file", "file_id": "f"}]},
        {"type": "reasoning", "id": "rs_1", "summary": []},
        FUNCTION_CALL,
        {"type": "function_call_output", "call_id": "call_1", "output": "wet"},
        {"type": "message", "id": "msg_1", "status": "completed", "role": "assistant", "content": []},
        {"role": "user", "content": "And tomorrow?"},
    ],
}
RESPONSES_RESPONSE = {
    "id": "resp_1",
    "model": "gpt-5-2025",
    "status": "incomplete",
    "incomplete_details": {"reason": "max_output_tokens"},
    "output": [{"type": "message", "content": [{"type": "output_text", "text": "Wet."}]}, FUNCTION_CALL],
    "usage": {"input_tokens": 10, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 4}},
}
TOOL_USE = {"type": "tool_use", "id": "toolu_1", "name": "forecast", "input": {"unit": "°C", "city": "Oslo"}}
TOOL_RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": [{"type": "text", "text": "wet"}]}
ANTHROPIC_REQUEST = {
    "model": "claude-sonnet",
    "max_tokens": 32,
    "top_k": 5,
    "stop_sequences": ["END"],
    "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
    "messages": [
        {"role": "user", "content": [{"type": "image", "source": {"type": "base64", "data": "AA=="}}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, TOOL_USE]},
        {"role": "user", "content": [TOOL_RESULT]},
        {"role": "user", "content": [TOOL_RESULT, {"type": "text", "text": "And tomorrow?"}]},
    ],
}
ANTHROPIC_RESPONSE = {
    "id": "msg_1",
    "type": "message",
    "model": "claude-sonnet-2025",
    "stop_reason": "end_turn",
    "content": [{"type": "text", "text": "Wet."}, TOOL_USE],
    "usage": {
        "input_tokens": 10,
        "output_tokens": 2,
        "cache_read_input_tokens": 100,
        "cache_creation_input_tokens": 20,
    },
}
