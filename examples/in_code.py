"""The example documents' config, built in code: python in_code.py OPENTELEMETRY_URL OPENINFERENCE_URL"""

import asyncio
import sys

import nemo_relay

import relay_compat
from relay_compat import tools
from relay_compat.config import Atif, Atof, AtofFile, Config, Endpoint, OpenTelemetry


def build(opentelemetry_url: str, openinference_url: str) -> Config:
    return Config(
        atof=Atof(enabled=True, sinks=[AtofFile(output_directory="relay-output", filename="events.jsonl")]),
        atif=Atif(enabled=True, output_directory="relay-output"),
        opentelemetry=OpenTelemetry(
            enabled=True,
            endpoints=[
                Endpoint(type="full", endpoint=opentelemetry_url, service_name="demo"),
                Endpoint(type="openinference", endpoint=openinference_url, service_name="demo"),
            ],
        ),
    )


async def main(config: Config) -> None:
    async with relay_compat.activate(config) as activation:
        with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent):
            await tools.execute("add", {"a": 2, "b": 2}, lambda numbers: numbers["a"] + numbers["b"])
    print(f"Relay {activation.release}, delivery: {activation.report.delivery}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    config = build(*sys.argv[1:])
    report = relay_compat.validate(config)
    if not report.ok:
        sys.exit("\n".join(map(str, report.findings)))
    asyncio.run(main(config))
