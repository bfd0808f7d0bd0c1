"""Activates in each worker, never in the master: RELAY_COMPAT_CONFIG=v3.toml gunicorn --preload wsgi_app:app"""

import relay_compat


def post_fork(server, worker):
    worker.telemetry = relay_compat.activate()


def worker_exit(server, worker):
    if telemetry := getattr(worker, "telemetry", None):  # the master may call this hook too
        telemetry.close()
