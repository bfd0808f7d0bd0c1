"""Saves what is finished when a program ends without its exit handlers: by SIGTERM, `os._exit` or `os.exec*`.

The host must not notice, so we stand in only where SIGTERM's default action would apply, and in three layers:

    faulthandler's handler   is C code. It writes to a socket at once, whatever the main thread is doing, and the
                             thread that waits there saves, and then lets the signal take its course.
    a Python handler         holds the main thread meanwhile, so that the program gets no further than it would have.
                             `signal.signal` and `signal.getsignal` call it SIG_DFL.
    a native thread          ends the process in time even if some C call never lets go of the GIL.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import faulthandler
import operator
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from types import FrameType
from typing import Any, NamedTuple, NoReturn
from weakref import WeakSet

from relay_compat._deadline import Deadline
from relay_compat._threads import Bell, RLock, start_unlisted


class Saver(NamedTuple):
    """What an activation does for a process that is ending. Each function is to return by its deadline."""

    catch_up: Callable[[Deadline], object]  # takes in Relay's backlog, which may take longer than a signal can wait
    save: Callable[[Deadline, bool], object]  # the flag is false if the process goes on after all


class _Output:
    """The file that faulthandler writes to. It lets go of it when the host registers for the same signal."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        _held_outputs.add(self)

    def fileno(self) -> int:
        return self._descriptor


_CATCHING_UP_SECONDS = 10
_SAVING_SECONDS = 2.2
_OVERTIME_SECONDS = 0.2
_LAST_SECOND = 2.6  # by then the process is ended, saved or not
_LIBRARIES = sys.stdlib_module_names | {"nemo_relay"}
_IS_POSSIBLE = hasattr(faulthandler, "register")  # Windows has no SIGTERM to catch

# These two see and set what the kernel calls, from any thread. The default action is None.
_c_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_c_handler = ctypes.PYFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)(("PyOS_setsig", ctypes.pythonapi))
_set_python_handler, _python_handler = _signal.signal, _signal.getsignal

_lock = RLock()
_savers: list[Saver] = []
_socket_ends: tuple[_socket.socket, int] | None = None  # made once in a process
_held_outputs: WeakSet[_Output] = WeakSet()
_our_c_handler: int | None = None  # while we stand in
_replacements: dict[str, Any] = {}  # while they are in `os`, or another library's replacement calls them
_is_terminating = False


def protect(saver: Saver) -> None:
    """Has a saver called, on a thread of its own, when the process gets SIGTERM, or calls `os._exit` or `os.exec*`."""
    with _lock:
        _savers.append(saver)
        _replace_in_os()
        if _IS_POSSIBLE:
            _hide_python_handler()
            if not _stand_in():
                ctypes.pythonapi.Py_AddPendingCall(_stand_in_on_main_thread, None)


def cancel(saver: Saver) -> None:
    with _lock:
        if saver in _savers:
            _savers.remove(saver)
        if not _savers:
            _step_back()


def is_protecting() -> bool:
    return bool(_savers)


def _hold_if_terminating() -> None:
    """Keeps the calling thread from ending the process in some other way than the signal is about to."""
    if _is_terminating:
        _hold()


def _save_all(*, is_ending: bool) -> None:
    _for_each_saver(lambda saver, deadline: saver.save(deadline, is_ending), _SAVING_SECONDS)


def _for_each_saver(step: Callable[[Saver, Deadline], object], seconds: float) -> None:
    """Returns in time whatever happens: the interrupted code may hold any lock, such as a logging handler's."""
    deadline, limit = Deadline(seconds), Deadline(seconds + _OVERTIME_SECONDS)
    for done in [_aside(partial(step, saver, deadline)) for saver in _savers.copy()]:
        done.wait(limit.left())


def _aside(job: Callable[[], object]) -> Bell:
    """Runs a job on a new thread, and returns the bell that rings when it is over."""
    done = Bell()

    def run() -> None:
        try:
            job()
        finally:
            done.ring()

    try:
        start_unlisted(run)
    except RuntimeError:  # early patches of Python 3.12 start no thread during exit
        run()
    return done


def _save_before_exit() -> None:
    """Lets no signal end the wait. Without us the process would be gone, and no handler would run."""
    deadline, done, is_over = Deadline(_CATCHING_UP_SECONDS + _LAST_SECOND), None, False

    def save() -> None:
        nonlocal is_over
        try:
            _for_each_saver(lambda saver, deadline: saver.catch_up(deadline), _CATCHING_UP_SECONDS)
            _save_all(is_ending=True)
        finally:
            is_over = True

    while not (is_over or deadline.has_passed()):
        with suppress(BaseException):  # from the handler of a signal that another thread took
            if _IS_POSSIBLE:
                signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            done = done or _aside(save)
            done.wait(deadline.left())


def _save_and_exit(exit_now: Callable[[int], NoReturn], status: int) -> NoReturn:
    status = operator.index(status)
    try:
        _hold_if_terminating()
        if _savers:
            _save_before_exit()
    finally:
        exit_now(status)


def _save_and_exec(execute: Callable[..., NoReturn], path: Any, *arguments: Any, **keywords: Any) -> NoReturn:
    """Closes nothing, since the call may fail, and blocks no signal, since the next program would inherit that."""
    _hold_if_terminating()
    with suppress(TypeError, ValueError):  # a bad path is for the call to refuse
        if isinstance(path, int) or os.access(path, os.X_OK):  # `execvp` tries each folder of PATH
            _save_all(is_ending=False)
    execute(path, *arguments, **keywords)


def _replace_in_os() -> None:
    """The other forms of `exec` call these two."""
    ours: dict[str, Callable[..., Any]] = {"_exit": _save_and_exit, "execv": _save_and_exec, "execve": _save_and_exec}
    for name, function in ours.items():
        if name not in _replacements:
            original = getattr(os, name)
            _replacements[name] = wraps(original)(partial(function, original))
            setattr(os, name, _replacements[name])


def _step_back() -> None:
    """Puts back what can be put back from any thread."""
    _stand_down()
    for name, replacement in _replacements.copy().items():
        if getattr(os, name) is replacement:
            setattr(os, name, _replacements.pop(name).__wrapped__)


# Standing in for the default action.


def _stand_in() -> bool:
    """Takes SIGTERM if nobody has it. Returns false if part of that is left for the main thread to do."""
    global _our_c_handler
    _stand_down()
    if not _savers or _c_handler(signal.SIGTERM):
        return True
    try:
        writer, is_held = _listen(), False
    except (OSError, RuntimeError):  # out of descriptors or threads; the default action stays, as without us
        return True
    if not _is_spared():
        with suppress(ValueError):  # this isn't the main thread
            _set_python_handler(signal.SIGTERM, _hold_main_thread)
            is_held = True
    faulthandler.register(signal.SIGTERM, _Output(writer), all_threads=False, chain=is_held)
    _our_c_handler = _c_handler(signal.SIGTERM)
    return is_held or _is_spared()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)  # type: ignore[untyped-decorator]
def _stand_in_on_main_thread(_: None) -> int:
    _hold_if_terminating()
    with _lock:
        _stand_in()
    return 0


def _stand_down() -> None:
    global _our_c_handler
    if not _held_outputs:
        _our_c_handler = None
    if _our_c_handler and _c_handler(signal.SIGTERM) in (_our_c_handler, None):  # else C code has taken the signal
        faulthandler.unregister(signal.SIGTERM)
        _set_c_handler(signal.SIGTERM, None)
        _our_c_handler = None


def _is_spared() -> bool:
    """The kernel drops a container's first process's SIGTERM if its action is the default."""
    return os.getpid() == 1


@cache
def _hide_python_handler() -> None:
    """Replaces the two functions below `signal`'s own, so it makes no difference how a program imported those."""

    def as_seen(handler: object) -> object:
        return _signal.SIG_DFL if handler is _hold_main_thread else handler

    @wraps(_set_python_handler)
    def set_handler(number: int, handler: object, /) -> object:
        if number != signal.SIGTERM:
            return _set_python_handler(number, handler)
        with _lock:
            _stand_down()
            try:
                return as_seen(_set_python_handler(number, handler))
            finally:
                _stand_in()  # servers put the default back, and then raise the signal again

    _signal.signal = set_handler
    _signal.getsignal = wraps(_python_handler)(lambda number, /: as_seen(_python_handler(number)))


def _hold_main_thread(number: int, frame: FrameType | None) -> None:
    if _socket_ends:
        with suppress(OSError):  # faulthandler writes nothing if the signal came to a thread that isn't Python's
            os.write(_socket_ends[1], b"!")
            os.write(_socket_ends[1], b"!")  # one for each thread
    if _is_in_our_code(frame):  # it may hold a lock that the saving needs
        sys.setprofile(_hold_on_leaving)
    else:
        _hold()


def _hold_on_leaving(frame: FrameType, event: str, _: object) -> None:
    if not _is_in_our_code(frame.f_back if event == "return" else frame):
        _hold()


def _is_in_our_code(frame: FrameType | None) -> bool:
    """Looks past the frames of Relay and the standard library, to whoever called them. `run` only hosts."""
    while frame:
        module = str(frame.f_globals.get("__name__"))
        is_generated = frame.f_code.co_filename == "<string>"  # as a named tuple's methods are
        if not (is_generated or module.partition(".")[0] in _LIBRARIES):
            return module.startswith(("relay_compat.", "adapters_v")) and not module.startswith("relay_compat._cli")
        frame = frame.f_back
    return False


def _hold() -> None:
    Bell().wait(_LAST_SECOND)
    _die()


def _die() -> None:
    _set_c_handler(signal.SIGTERM, None)
    os.kill(os.getpid(), signal.SIGTERM)


def _listen() -> int:
    """Starts the threads that wait for the signal, once, and returns the descriptor that wakes them.

    The socket takes datagrams, so that its readers don't wake if a program closes every descriptor.
    """
    global _socket_ends
    if _socket_ends is None:
        reader, writer = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_DGRAM)
        reader.setblocking(True)
        writer.setblocking(False)
        start_unlisted(partial(_await_signal, reader))
        _socket_ends = reader, writer.detach()
    return _socket_ends[1]


def _await_signal(reader: _socket.socket) -> None:
    global _is_terminating
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    while _is_spared():
        reader.recv(1)
        Bell().wait(0.01)  # one signal is many datagrams
        with suppress(BlockingIOError):
            while reader.recv(1, _socket.MSG_DONTWAIT):
                pass
        _save_all(is_ending=False)
    _start_native_timer(reader.fileno())
    reader.recv(1)
    _is_terminating = True
    try:
        _save_all(is_ending=True)
    finally:
        _die()


class _Context(ctypes.Structure):
    """The start of Linux's `ucontext_t`."""

    _fields_ = [(name, ctypes.c_void_p) for name in ("flags", "link", "stack", "stack_flags", "stack_size")]


def _start_native_timer(reader: int) -> None:
    """Starts a thread that runs no Python, only a chain of C calls that glibc's `makecontext` has linked."""
    libc, pointer, size = ctypes.CDLL(None), ctypes.c_void_p, 1 << 16
    if sys.platform != "linux" or not hasattr(libc, "makecontext"):
        return
    libc.calloc.restype = pointer  # this memory has to outlive the interpreter's
    calls = (
        (libc.read, reader, libc.calloc(1, 1), 1),
        (libc.usleep, int(_LAST_SECOND * 1e6)),
        (libc.signal, signal.SIGTERM, signal.SIG_DFL),
        (libc.kill, os.getpid(), signal.SIGTERM),
        (libc.pause,),
    )
    following = None
    for function, *arguments in reversed(calls):
        address = libc.calloc(1, size)
        if libc.getcontext(pointer(address)):  # it takes this thread's signal mask too
            return
        context = _Context.from_address(address)
        context.link, context.stack, context.stack_size = following, libc.calloc(1, size), size
        libc.makecontext(pointer(address), function, len(arguments), *map(pointer, arguments))
        following = address
    libc.pthread_create(ctypes.byref(pointer()), None, libc.setcontext, pointer(following))


# A child has none of these threads. Until it has stepped back, its own SIGTERM would be written to its parent's.

_was_blocked = False


def _before_fork() -> None:
    global _was_blocked
    _lock.acquire()
    _was_blocked = signal.SIGTERM in signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])


def _after_fork() -> None:
    should_unblock = not _was_blocked
    _lock.release()
    if should_unblock:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])


def _after_fork_in_child() -> None:
    global _socket_ends, _is_terminating
    _savers.clear()
    _step_back()
    if _socket_ends:
        with suppress(OSError):
            _socket_ends[0].close()
            os.close(_socket_ends[1])
    _socket_ends, _is_terminating = None, False
    _after_fork()


if _IS_POSSIBLE:
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child)
