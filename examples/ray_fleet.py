"""One document for a Ray cluster whose nodes have different Relay releases: python ray_fleet.py DOCUMENT

Run it on a node of the cluster. Each node needs relay-compat, and each that has CPUs some release of nemo-relay.
"""

import asyncio
import sys

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import relay_compat
from relay_compat.config import Config

JOBS_A_NODE = 100


@ray.remote(num_cpus=1)
class Worker:
    """An actor, since a process has one activation and an actor has its own process."""

    def __init__(self, config: Config) -> None:
        self.activation = relay_compat.activate(config)

    def job(self, number: int) -> int:
        # Imported here, so that they are this node's and the driver needs no Relay.
        import nemo_relay

        from relay_compat import tools

        async def agent() -> int:
            with nemo_relay.scope.scope(f"job-{number}", nemo_relay.ScopeType.Agent):
                return await tools.execute("double", [number, number], sum)

        return asyncio.run(agent())

    def close(self):
        """Delivers what is queued, which `ray.kill` would lose, and lets the driver see how it went."""
        return self.activation.release, self.activation.close()


def main(path: str) -> int:
    config = relay_compat.load(path)  # travels with the call, so no node needs the file
    ray.init(address="auto")
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    if not nodes:
        sys.exit("no node of this cluster has a CPU")
    workers = [
        Worker.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False)).remote(config)
        for node in nodes
    ]
    try:
        jobs = [workers[number % len(workers)].job.remote(number) for number in range(JOBS_A_NODE * len(workers))]
        print(f"{len(jobs)} jobs, total {sum(ray.get(jobs))}")
    finally:
        closing = [worker.close.remote() for worker in workers]
        ray.wait(closing, num_returns=len(closing))  # for all, even if one has died
    reports = ray.get(closing)
    for release, report in reports:
        print(f"Relay {release}, delivery: {report.delivery}")
    return 0 if all(report.delivery == "ok" for _, report in reports) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
