"""Puts ATIF trajectories in a bucket.

obstore wraps the S3 client that Relay has, so it reads the same variables and finds the same credentials.
"""

import os
import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from obstore import exceptions
from obstore.store import S3Store

from relay_compat._document.models import S3Storage
from relay_compat._sender.trajectories import FILENAME_HEADER
from relay_compat._sender.transports.base import Transport, Undelivered

_NO_RETRIES: Any = {"max_retries": 0, "retry_timeout": timedelta(0), "backoff": {}}  # the export worker does that
_STATUS = re.compile(r"status code: (\d{3})")
_HINTS = {"403": "check the credentials, and their right to write there", "404": "check the bucket and its region"}


class S3(Transport):
    def __init__(self, table: S3Storage) -> None:
        self._prefix = (table.key_prefix or "").strip()
        settings: Any = {
            "access_key_id": table.access_key_id,
            "secret_access_key": os.environ.get(table.secret_access_key_var or ""),
            "session_token": os.environ.get(table.session_token_var or ""),
            "region": table.region,
            "endpoint": table.endpoint_url,
        }
        given: Any = {name: value for name, value in settings.items() if value is not None}
        options: Any = None if table.allow_http is None else {"allow_http": table.allow_http}
        try:
            self._store = S3Store(table.bucket, config=given, client_options=options, retry_config=_NO_RETRIES)
        except exceptions.BaseError:  # its text may quote a setting
            raise ValueError("its settings and the AWS_* variables make no S3 client") from None

    def send(self, body: bytes, headers: Mapping[str, str] = {}) -> int:
        key = "/".join(filter(None, f"{self._prefix}/{headers[FILENAME_HEADER]}".split("/")))
        try:
            self._store.put(key, body, use_multipart=False)
        except (exceptions.BaseError, OSError) as problem:  # its text quotes the URL and the answer
            if not (status := _STATUS.search(str(problem))):
                raise Undelivered("the bucket or its credentials can't be reached", may_retry=True) from None
            may_retry = status[1] in ("408", "429") or status[1].startswith("5")
            raise Undelivered(f"HTTP {status[1]}", _HINTS.get(status[1]), may_retry=may_retry) from None
        return 0

    def close(self) -> None:
        pass  # a request can't be cut short, and ends by the client's own timeout
