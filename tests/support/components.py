"""Documents with components beside observability, for examples and for property tests. All outputs are files."""

from hypothesis import strategies as st

from support.documents import atof, document
from support.strategies import table


def component(kind, config=None, **more):
    return {"kind": kind, "config": config or {}, **more}


def policy(*builtins, **more):
    return component("pii_redaction", {"profiles": [{"builtin": each} for each in builtins], **more})


def alone(*components):
    return {"version": 1, "components": list(components)}


def with_outputs(*components, version=4, **outputs):
    return alone(*document(version, **(outputs or {"atof": atof()}))["components"], *components)


def pricing(rates=None, **more):
    entry = {"provider": "openai", "model_id": "m", "pricing_as_of": "2026-01-01", "pricing_source": "made up"}
    entry["rates"] = {"input_per_million": 1.0, "output_per_million": 2.0, **(rates or {})}
    entry["prompt_cache"] = {"read_accounting": "included_in_prompt_tokens"}
    catalog = {"version": 1, "entries": [entry | more]}
    return component("pricing", {"sources": [{"type": "inline", "catalog": catalog}]})


_paths = st.lists(st.sampled_from(["/card", "/rows/*/id", "/message", "/a~1b", "card"]), max_size=2)
_matchers = st.sampled_from([{"detector": "email"}, {"detector": "url"}, {"pattern": "S-[a-z]+"}] * 3 + [{}])
_faults = st.sampled_from([{}] * 20 + [{"detector": "mail"}, {"pattern": "(?<=a)b"}, {"action": 1}, {"typo": 1}])
_actions = table(
    {"action": st.sampled_from(["redact", "hash", "mask", "regex_replace", "remove"])},
    target_paths=_paths,
    target_path_globs=_paths,
    replacement=st.sampled_from(["[x]", "$0"]),
)
_presets = table({"preset": st.just("trajectory_context")}, metric_string_attribute_allowlist=st.just({"a": ["b"]}))
_builtins = st.builds(lambda a, b, c: a | b | c, _actions, _matchers, _faults) | _presets
_profiles = table(
    {"builtin": _builtins}, enabled=st.booleans(), mode=st.sampled_from(["builtin"] * 5 + ["local_model"])
)
_codec = st.sampled_from(["openai_chat", "anthropic_messages", "gemini_generate_content", "openai"])
_policies = st.one_of(
    table({"profiles": st.lists(_profiles, min_size=1, max_size=2)}, codec=_codec),
    table({"builtin": _builtins}, codec=_codec, input=st.booleans(), output=st.booleans()),
).map(lambda config: component("pii_redaction", config))
_others = st.sampled_from(
    [
        pricing(),
        pricing(mine=1),
        pricing({"cache_write_1h_per_million": 1.0}),
        component("adaptive"),
        component("adaptive", {"version": 9}),
        component("nemo_guardrails"),
        component("resource_metrics"),
        component("switchyard"),
        component("pii-redaction"),
    ]
)
_switched = st.builds(dict.__or__, _policies | _others, st.sampled_from([{}] * 4 + [{"enabled": False}]))
component_lists = st.lists(_switched, min_size=1, max_size=2, unique_by=lambda part: part["kind"])
