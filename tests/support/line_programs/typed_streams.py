"""A program for any line that reads two typed streams, and prints whether each one's source was closed."""

import asyncio
import json

from nemo_relay import LLMRequest, typed


class Source:
    is_closed = False

    def __init__(self, count):
        self._chunks = iter(range(count))

    def __aiter__(self):
        return self

    async def __anext__(self):
        for chunk in self._chunks:
            return chunk
        raise StopAsyncIteration

    async def aclose(self):
        self.is_closed = True


def open_stream(source):
    codec = typed.JsonPassthrough()
    return typed.llm_stream_execute("chat", LLMRequest({}, {}), lambda _: source, lambda _: None, dict, codec, codec)


async def main():
    short, long = Source(2), Source(10**6)
    assert [chunk async for chunk in await open_stream(short)] == [0, 1]
    stream = await open_stream(long)
    await anext(stream)
    await stream.aclose()
    return {"read to its end": short.is_closed, "closed early": long.is_closed}


print("ANSWER", json.dumps(asyncio.run(main())))
