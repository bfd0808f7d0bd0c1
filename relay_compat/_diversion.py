"""Inside a program that `verify` runs: asks that `verify` where each destination's data is to go instead.

The program's environment may have none of our dependencies, so this needs only the standard library.
"""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VARIABLE = "RELAY_COMPAT_VERIFY"  # the folder that verify shares with the program
SOCKET = "socket"
# Read once: a program that clears its environment is still being verified.
shared_folder = os.environ.get(VARIABLE)
exempted: list[str] = []


def ask(question: str, **details: object) -> "Any":
    """Raises if verify doesn't answer or can't redirect, so that nothing is sent to the real place."""
    import json
    import socket

    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"{shared_folder}/{SOCKET}")
        message = {"question": question, "process": os.getpid(), "exempt": exempted, **details}
        connection.sendall(json.dumps(message, default=str).encode() + b"\n")
        with connection.makefile("rb") as replies:
            reply = json.loads(replies.readline())
    if "refusal" in reply:
        raise PermissionError(f"relay-compat verify: {reply['refusal']}")
    return reply["answer"]


def divert(kind: str, table: "Any") -> None:
    """For a destination that relay-compat writes to itself: under verify, changes its table in place."""
    if shared_folder:
        changes = ask("table", kind=kind, table=type(table).__name__, settings=table.model_dump(mode="json"))
        for key, value in changes.items():
            setattr(table, key, value)


def exempt(place: str) -> None:
    """Marks a receiver of ours, such as "http://127.0.0.1:4711", or a folder of ours, as being no destination."""
    if shared_folder:
        exempted.append(place)
