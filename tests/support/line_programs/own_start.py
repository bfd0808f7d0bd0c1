"""A program for 0.9 or later that starts Relay with the document in its argument. It prints our INFO lines."""

import asyncio
import json
import logging
import sys

from nemo_relay import ScopeType, plugin, scope


class Lines(logging.Handler):
    def __init__(self):
        super().__init__()
        self.said = []

    def emit(self, record):
        if record.levelno > logging.INFO:
            print(record.getMessage(), file=sys.stderr)
        else:
            self.said.append(record.getMessage())


async def main():
    async with plugin.activate(json.loads(sys.argv[1])):
        with scope.scope("agent", ScopeType.Agent, metadata={"team": "blue"}):
            scope.event("step")


lines, logger = Lines(), logging.getLogger("relay_compat")
logger.addHandler(lines)
logger.setLevel(logging.INFO)
asyncio.run(main())
print("ANSWER", json.dumps(lines.said))
