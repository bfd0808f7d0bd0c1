"""Keeps a program's child interpreters within verify's reach, which PYTHONPATH and a few variables give it.

A child whose environment lacks them gets a copy that has them. One whose command would drop them isn't started, since
its Relay would send to the real destinations. This runs in the program, on the standard library alone.
"""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

from relay_compat import _diversion
from relay_compat._written_for.startup import hook

PATH_VARIABLE = "RELAY_COMPAT_VERIFY_PATH"  # the part of PYTHONPATH that is verify's
_OURS = (_diversion.VARIABLE, hook.LAUNCH_VARIABLE, hook.RELEASE_VARIABLE)
_KEPT = {name: value for name, value in os.environ.items() if name.startswith(_OURS)}
_ENV_OF_POPEN = 9  # its place among the arguments after the command


def watch() -> None:
    """Wraps each of Python's ways to start a program. Called as each interpreter starts."""
    popen, execv, execve, system = subprocess.Popen.__init__, os.execv, os.execve, os.system

    @wraps(popen)
    def start_child(self: Any, args: Any, *more: Any, **keywords: Any) -> None:
        words = [args] if isinstance(args, str | bytes | os.PathLike) else (args := list(args))
        _refuse_escape(["sh", "-c", *words] if keywords.get("shell") else words)
        if len(more) > _ENV_OF_POPEN:
            more = (*more[:_ENV_OF_POPEN], _in_reach(more[_ENV_OF_POPEN]), *more[_ENV_OF_POPEN + 1 :])
        else:
            keywords["env"] = _in_reach(keywords.get("env"))
        popen(self, args, *more, **keywords)

    def taking_env(real: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(real)
        def start(path: Any, argv: Any, env: Any, **keywords: Any) -> Any:
            _refuse_escape(argv)
            return real(path, argv, _in_reach(env), **keywords)

        return start

    @wraps(execv)
    def become(path: Any, argv: Any) -> None:
        _refuse_escape(argv)
        if environ := _in_reach(None):
            execve(path, argv, environ)
        execv(path, argv)

    @wraps(system)
    def run_shell(command: Any) -> int:
        _refuse_escape(["sh", "-c", command])
        added = {name: value for name, value in (_in_reach(None) or {}).items() if value != os.environ.get(name)}
        exports = "".join(f"export {name}={shlex.quote(value)}; " for name, value in added.items())
        return system(exports + os.fsdecode(command))

    subprocess.Popen.__init__ = start_child  # type: ignore[method-assign]
    vars(os).update({name: taking_env(getattr(os, name)) for name in ("execve", "posix_spawn", "posix_spawnp")})
    vars(os).update(execv=become, system=run_shell)


def _in_reach(given: Mapping[Any, Any] | None) -> Any:
    """Gives a child's environment as it is if it has what verify needs, and otherwise a copy that has."""
    source = os.environ if given is None else given
    environ = {os.fsdecode(name): os.fsdecode(value) for name, value in source.items()}
    ours = _KEPT[PATH_VARIABLE].split(os.pathsep)
    theirs = environ["PYTHONPATH"].split(os.pathsep) if environ.get("PYTHONPATH") else []
    known = {os.path.realpath(folder) for folder in ours}  # `run` below us names our sitecustomize by another path
    path = os.pathsep.join([*ours, *(folder for folder in theirs if os.path.realpath(folder) not in known)])
    needed = _KEPT | environ | {"PYTHONPATH": path}
    return given if needed == environ else needed


def _refuse_escape(command: Sequence[Any]) -> None:
    words = [os.fsdecode(word) for word in command]
    if cause := escape(words):
        _diversion.ask("escape", command=Path(words[0]).name, cause=cause)


# Commands that escape

_PYTHON = re.compile(r"python[\d.]*t?")
_ISOLATED = re.compile(r"(?:(?:-[XW] \S+|-[XW]\S+|-[bBdOPqsuvx]+) )*-[bBdOPqsuvx]*[IES]")
_REPLACING = re.compile(r"PYTHONPATH=(?!.*\$\{?PYTHONPATH)")
_SHELLS = {"sh", "bash", "dash", "ksh", "zsh"}
# These take a command among their arguments.
_LAUNCHERS = {
    *("env", "nice", "nohup", "setsid", "stdbuf", "time", "timeout", "xargs"),
    *("conda", "hatch", "opentelemetry-instrument", "pdm", "pipenv", "poetry", "relay-compat", "uv"),
}
_SHELL_WORDS = {"!", "{", "command", "do", "elif", "else", "exec", "export", "if", "then", "until", "while"}
# These start nothing, and a variable that is set for one of them ends with it.
_BUILTINS = {"[", "[[", "cd", "echo", "false", "popd", "printf", "pushd", "pwd", "test", "true", "type", "umask"}
_HEREDOC = re.compile(
    r"""(?m)^(?P<line>.*?(?<!<)<<-?[ \t]*(?P<quote>['"\\]?)(?P<end>\w+)\b.*\n)(?P<body>(?:.*\n)*?)\t*(?P=end)$"""
)
_KEEPS_OUTPUT = re.compile(r">(?!&)|[|(`]|\btee\b")
_SCRIPT_BYTES = 65536
_MOST_WORDS = 20  # of a launcher's own


def escape(command: Sequence[str], seen: set[str] | None = None) -> str | None:
    """Tells how a command, or a script that it runs, would start a Python that verify can't reach."""
    seen = set() if seen is None else seen
    if not command:
        return None
    name, arguments = Path(command[0]).name, command[1:]
    if _PYTHON.fullmatch(name):
        return "runs Python with -I, -E or -S" if _ISOLATED.match(" ".join(arguments[:_MOST_WORDS])) else None
    if name in _SHELLS:
        return _escape_of_shell(arguments, seen)
    if name not in _LAUNCHERS:
        return _escape_of_file(shutil.which(command[0]) or command[0], seen)
    own = arguments[:_MOST_WORDS]
    start = next((index for index, word in enumerate(own) if _is_command(word)), len(own))
    is_harmless = start < len(own) and _is_native(own[start])
    cause = _escape_of_env(own[:start]) if name == "env" and not is_harmless else None
    return cause or (escape(arguments[start:], seen) if start < len(own) else None)


def _escape_of_env(options: Sequence[str]) -> str | None:
    if {"-i", "-", "--ignore-environment"}.intersection(options):
        return "empties the environment"
    if re.search(r"(?:-u ?|--unset[= ])PYTHONPATH\b", " ".join(options)):
        return "unsets PYTHONPATH"
    return "replaces PYTHONPATH" if any(map(_REPLACING.match, options)) else None


def _escape_of_shell(arguments: Sequence[str], seen: set[str]) -> str | None:
    operand = next((word for word in arguments if not word.startswith("-")), "")
    if any(re.fullmatch(r"-[a-z]*c", word) for word in arguments):
        return _escape_of_script(operand, seen)
    return _escape_of_file(operand, seen, is_shell=True)


def _escape_of_file(path: str, seen: set[str], *, is_shell: bool = False) -> str | None:
    """Reads a shell script whole, and of any other script the first line."""
    if path in seen:
        return None
    seen.add(path)
    text = _start_of(path).decode(errors="replace")
    interpreter = text.partition("\n")[0][2:].split() if text.startswith("#!") else []
    if is_shell or path.endswith(".sh") or _SHELLS.intersection(Path(word).name for word in interpreter):
        return _escape_of_script(text, seen)
    return escape(interpreter, seen)


def _escape_of_script(text: str, seen: set[str]) -> str | None:
    for prefix, command in map(_split_prefix, _simple_commands(_HEREDOC.sub(_without_data, text))):
        if any(map(_REPLACING.match, prefix)) and not (command and _is_harmless(command[0])):
            return "replaces PYTHONPATH"
        if command[:1] == ["unset"] and "PYTHONPATH" in command:
            return "unsets PYTHONPATH"
        is_sourced = command[:1] in (["."], ["source"]) and len(command) > 1
        if cause := _escape_of_file(command[1], seen, is_shell=True) if is_sourced else escape(command, seen):
            return cause
    return None


def _without_data(heredoc: re.Match[str]) -> str:
    """Leaves out a here-document's text, unless a shell may run it: at once, or later from a file or a variable."""
    line = heredoc["line"]
    readers = line + heredoc.string[heredoc.end() :] if _KEEPS_OUTPUT.search(line) else line
    for _, command in map(_split_prefix, _simple_commands(readers)):
        names = [Path(word).name for word in command]
        if _SHELLS.intersection(names) or (command and not (_is_harmless(command[0]) or _PYTHON.fullmatch(names[0]))):
            return heredoc[0]
    return line + "\n".join([] if heredoc["quote"] else re.findall(r"(?s)(?:\$\(|`).*[)`]", heredoc["body"]))


def _simple_commands(script: str) -> Iterator[list[str]]:
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()`")
        lexer.whitespace_split = True
        words: list[str] = []
        with suppress(ValueError):  # a quote that goes on in the next line
            for word in lexer:
                if word.strip(";&|()`"):
                    words.append(word)
                else:
                    yield words
                    words = []
        yield words


def _split_prefix(words: list[str]) -> tuple[list[str], list[str]]:
    start = next((index for index, word in enumerate(words) if not _is_prefix(word)), len(words))
    return words[:start], words[start:]


def _is_prefix(word: str) -> bool:
    return word in _SHELL_WORDS or bool(re.match(r"\w+=", word))


def _is_command(word: str) -> bool:
    return _starts_others(word) or bool(shutil.which(word))


def _starts_others(word: str) -> bool:
    name = Path(word).name
    return "=" not in word and bool(name in _SHELLS or name in _LAUNCHERS or _PYTHON.fullmatch(name))


def _is_harmless(word: str) -> bool:
    return word in _BUILTINS or _is_native(word)


def _is_native(word: str) -> bool:
    """Whether a command is a compiled program, such as grep, that isn't known to start a Python."""
    path = shutil.which(word)
    return bool(path and not _starts_others(word) and b"\0" in _start_of(path))


def _start_of(path: str) -> bytes:
    if os.path.isfile(path):
        with suppress(OSError), Path(path).open("rb") as file:
            return file.read(_SCRIPT_BYTES)
    return b""
