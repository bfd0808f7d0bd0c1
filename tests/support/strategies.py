"""Valid documents of every config version, for property tests. No URL here is ever activated."""

from hypothesis import strategies as st

from support.documents import document

words = st.sampled_from(["a", "checkout", "nemo-relay", "unknown_service", "é x"])
urls = st.builds(
    "{}{}".format,
    st.sampled_from(["https://a.invalid", "https://b.invalid:4318", "http://localhost:9", "http://c.invalid"]),
    st.sampled_from(["", "/", "/v1/traces", "/custom/", "?tenant=1"]),
)
headers = st.dictionaries(st.sampled_from(["authorization", "X-Tenant"]), st.sampled_from(["t", "Bearer x"]))
switch = {"enabled": st.booleans()}


def table(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


def kind(name):
    return {"type": st.just(name)}


_file = {"output_directory": words, "filename": words, "mode": st.sampled_from(["append", "overwrite"])}
_stream = {"headers": headers, "timeout_millis": st.integers(1, 9000), "transport": st.just("ndjson")}
_otlp = {
    "headers": headers,
    "transport": st.sampled_from(["http_binary", "grpc"]),
    "service_name": words,
    "service_version": words,
    "instrumentation_scope": words,
    "resource_attributes": st.dictionaries(st.sampled_from(["team", "service.name"]), words),
    "timeout_millis": st.integers(1, 9000),
    "mark_projection": st.sampled_from(["inherit", "event", "tool"]),
    "mark_exclude_names": st.lists(words, max_size=2),
    "attribute_mappings": st.just([{"key": "a", "alias": "b"}]),
}
_newer = {
    "header_env": st.just({"x-key": "HOME"}),
    "max_queue_size": st.just(4096),
    "scheduled_delay_millis": st.just(100),
    "promote_metadata_prefixes": st.just(["app."]),
    "promote_resource_metadata_prefixes": st.just(["deploy."]),
}
_sinks = st.lists(
    table(kind("file"), **_file) | table(kind("stream") | {"url": urls}, **_stream), min_size=1, max_size=3
)
_storage = table(kind("http") | {"endpoint": urls}, headers=headers) | table(kind("s3") | {"bucket": words})
_templates = st.sampled_from(["{session_id}.json", "a/{session_id}", "./{session_id}", "{metadata.k:-x}{session_id}"])
_atif = {"agent_name": words, "filename_template": _templates, "storage": st.lists(_storage, max_size=2)}
_sections = {name: table(switch, endpoint=urls, **_otlp) for name in ("opentelemetry", "openinference")}


def _traces(more, **outputs):
    types = {"type": st.sampled_from(["full", "gen_ai", "openinference"]), "endpoint": urls}
    return table(switch | {"endpoints": st.lists(table(types, **_otlp, **more), min_size=1, max_size=3)}, **outputs)


_signal = table(switch, endpoints=st.just([{"endpoint": "https://signals.invalid"}]))
_typed = {"atof": table(switch | {"sinks": _sinks}), "enable_full_payloads": st.booleans()}
_SETTINGS = {
    1: table(
        atof=table(switch, endpoints=st.lists(table({"url": urls}, **_stream), max_size=2), **_file),
        atif=table(switch, **_atif),
        **_sections,
    ),
    2: table(atof=table(switch | {"sinks": _sinks}), atif=table(switch, **_atif), **_sections),
    3: table(opentelemetry=_traces({}), atif=table(switch, **_atif), **_typed),
    4: table(
        opentelemetry=_traces(_newer, logs=_signal, metrics=_signal, file_sinks=st.just([{"output_directory": "s"}])),
        atif=table(switch, include_llm_requests=st.booleans(), **_atif),
        insecure_http_hosts=st.just(["c.invalid"]),
        **_typed,
    ),
}
documents = st.sampled_from(list(_SETTINGS)).flatmap(
    lambda version: _SETTINGS[version].map(lambda settings: document(version, **settings))
)
