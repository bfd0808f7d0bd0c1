"""One activation in each spawned worker: RELAY_COMPAT_CONFIG=v3.toml python worker_pool.py"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import nemo_relay

import relay_compat


def start_worker() -> None:
    relay_compat.activate(handle_sigterm=True)  # closed when the worker exits or is terminated


def job(number: int) -> int:
    with nemo_relay.scope.scope(f"job-{number}", nemo_relay.ScopeType.Agent):
        return number * number


if __name__ == "__main__":
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), initializer=start_worker) as pool:
        print(list(pool.map(job, range(4))))
