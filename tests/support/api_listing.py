"""Lists Relay's public names and signatures as this module sees them. It is run in a child, under several names."""

import dataclasses
import inspect
import operator
import warnings

import nemo_relay

warnings.simplefilter("ignore", DeprecationWarning)


def listing():
    """By dotted name: a function's or class's parameters with their defaults, or None where there are none to tell."""
    found = {}
    _add_module(nemo_relay, "", found)
    return found


def _add_module(module, prefix, found):
    for name in dir(module):
        value = getattr(module, name)
        is_own = inspect.isfunction(value) and value.__module__ == module.__name__
        if name.startswith("_") or not (is_own or name in getattr(module, "__all__", ())):
            continue
        found[prefix + name] = _parameters(value)
        if inspect.ismodule(value):
            _add_module(value, f"{name}.", found)
        elif inspect.isclass(value) and not (prefix and hasattr(nemo_relay, name)):
            fields = {field.name for field in dataclasses.fields(value)} if dataclasses.is_dataclass(value) else ()
            for member in set(dir(value)).difference(fields):
                if not member.startswith("_") and hasattr(value, member):
                    found[f"{prefix}{name}.{member}"] = _parameters(getattr(value, member))


def _parameters(value):
    if not (inspect.isroutine(value) or inspect.isclass(value)):
        return None
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:
        return None
    return [[each.name, _default(each)] for each in parameters]


def _default(parameter):
    if parameter.default is parameter.empty:
        return "required"
    return repr(getattr(parameter.default, "value", parameter.default))  # an enum is as good as its text


def written():
    """What each config class writes, in the form of `listing`: for each field its keys, and what it writes unasked."""
    found = {}
    for name in listing():
        kind = operator.attrgetter(name)(nemo_relay)
        if inspect.isclass(kind) and dataclasses.is_dataclass(kind) and hasattr(kind, "to_dict"):
            fields = dict(_parameters(kind))
            required = {field: "x" for field, default in fields.items() if default == "required"}
            unasked = kind(**required).to_dict()
            found[name] = [[field, [_keys_for(kind, required, field), repr(unasked.get(field))]] for field in fields]
            found[name] += [[key, repr(value)] for key, value in unasked.items() if key not in fields]
    return found


def _keys_for(kind, required, field):
    try:
        settings = kind(**required | {field: "marker"}).to_dict()
    except (AttributeError, NotImplementedError, TypeError, ValueError):
        return "checked"
    return [key for key, value in settings.items() if value == "marker"]
