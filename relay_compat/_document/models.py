"""Every field of config versions 1 to 4, in the newest shape, each with the release that introduced it."""

import os
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, WrapValidator

from relay_compat._releases import MODELS_VERSION, Meaning, meaning
from relay_compat._secrets import MASK, is_place, is_pointer, mask_url

_LEADING_KEYS = ("type", "endpoint", "url")

Count = Annotated[int, Field(ge=0, lt=2**63)]
Positive = Annotated[int, Field(gt=0, lt=2**63)]
PathText = Annotated[str, BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value)]
AnyCase = WrapValidator(lambda value, check: check(value.lower() if isinstance(value, str) else value) and value)


class Since(NamedTuple):
    """The first release with a field. On older ones an `essential` field is a loss, and any other a warning."""

    release: str
    essential: bool = False


class Origin(NamedTuple):
    """Where a table was written, in its document's own terms."""

    field: str = ""
    path: str | None = None
    version: int = MODELS_VERSION
    written: Mapping[str, Any] = {}
    serial: int = 0  # tells it from its config's other tables, in every copy of that config

    @property
    def meaning(self) -> Meaning:
        return meaning(self.version)

    def key(self, name: str) -> str:
        return f"{self.field}.{name}" if self.field and name else self.field or name


class Table(BaseModel):
    # Deferred, so that start-up builds one validator for the whole tree.
    model_config = ConfigDict(
        strict=True, extra="allow", defer_build=True, hide_input_in_errors=True, protected_namespaces=()
    )

    _origin: Origin = PrivateAttr(Origin())

    @property
    def origin(self) -> Origin:
        return self._origin

    @property
    def unknown(self) -> dict[str, Any]:
        return self.__pydantic_extra__ or {}

    @classmethod
    def default(cls, name: str) -> Any:
        return cls.model_fields[name].get_default(call_default_factory=True)

    @classmethod
    def introduced(cls) -> dict[str, Since]:
        fields = cls.model_fields.items()
        return {name: mark for name, field in fields for mark in field.metadata if isinstance(mark, Since)}

    def unset(self, name: str) -> None:
        setattr(self, name, self.default(name))
        self.model_fields_set.discard(name)

    def children(self) -> Iterator[tuple[str, "Table"]]:
        for name, value in self.__dict__.items():
            if isinstance(value, Table):
                yield name, value
            elif isinstance(value, list):
                yield from ((f"{name}[{index}]", item) for index, item in enumerate(value) if isinstance(item, Table))

    def tables(self) -> Iterator["Table"]:
        yield self
        for _, child in self.children():
            yield from child.tables()

    def number_tables(self) -> None:
        """Gives each table below this one a serial of its own."""
        for serial, table in enumerate(self.tables()):
            table._origin = table.origin._replace(serial=serial)

    def written(self, defaults: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Plain data: what was written, and whatever differs from the defaults (the model's, unless given)."""
        defaults = defaults or {}
        table = {
            name: _plain(value)
            for name, value in self.__dict__.items()
            if name in self.model_fields_set or value != (defaults[name] if name in defaults else self.default(name))
        }
        leading = {name: table[name] for name in _LEADING_KEYS if name in table}
        return {**leading, **table, **_plain(self.unknown)}

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        for name, value in self.__dict__.items():
            if name in self.model_fields_set:
                yield name, _shown(name, value)
        yield from dict.fromkeys(self.unknown, MASK).items()


def _plain(value: Any) -> Any:
    if isinstance(value, Table):
        return value.written()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _shown(name: str, value: Any) -> Any:
    if name in ("headers", "header_env", "header_file", "access_key_id", "extra"):
        return MASK  # a header's name may hold its value, by mistake
    if not isinstance(value, str):
        return value
    return MASK if is_pointer(name) and not is_place(value) else mask_url(value)


Projection = Literal["full", "gen_ai", "openinference"]
Behaviour = Literal["ignore", "warn", "error"]
FileMode = Literal["append", "overwrite"]
UNKNOWN_SERVICE = "unknown_service"
METADATA = "{metadata."  # how a placeholder for a scope's metadata begins, in ATIF's filename_template


class Tagged(Table):
    """A table whose `type` must be written, though code needn't pass it."""

    def model_post_init(self, context: Any, /) -> None:
        self.model_fields_set.add("type")


class Remote(Table):
    """A destination that takes headers."""

    headers: dict[str, str] = {}
    header_env: dict[str, str] = {}
    header_file: Annotated[dict[str, PathText], Since("0.9", essential=True)] = {}


class AtofFile(Tagged):
    """ATOF events as JSON lines. Under `activate`, `{pid}` in `filename` becomes the process id."""

    type: Literal["file"] = "file"
    output_directory: PathText | None = None
    filename: str | None = None
    mode: FileMode = "append"


class AtofStream(Tagged, Remote):
    """ATOF events sent to a URL."""

    type: Literal["stream"] = "stream"
    url: str
    transport: Literal["http_post", "websocket", "ndjson"] = "http_post"
    timeout_millis: Positive = 3000
    field_name_policy: Literal["preserve", "replace_dots"] = "preserve"
    name: str | None = None


class Atof(Table):
    """The raw event stream."""

    enabled: bool = False
    sinks: list[Annotated[AtofFile | AtofStream, Field(discriminator="type")]] = []


class Storage(Tagged):
    """A place for ATIF trajectories."""

    _section: "Atif | None" = PrivateAttr(None)  # its own, where the places of two sections share one list


class HttpStorage(Storage, Remote):
    """ATIF trajectories posted to a URL."""

    type: Literal["http"] = "http"
    endpoint: str
    timeout_millis: Positive = 3000


class S3Storage(Storage):
    """ATIF trajectories put in a bucket."""

    type: Literal["s3"] = "s3"
    bucket: str
    key_prefix: str | None = None
    access_key_id: str | None = None
    secret_access_key_var: str | None = None
    session_token_var: str | None = None
    region: str | None = None
    endpoint_url: str | None = None
    allow_http: bool | None = None


class Atif(Table):
    """One trajectory per top-level agent scope: in `storage` if there is any, else in `output_directory`."""

    enabled: bool = False
    agent_name: str = "NeMo Relay"
    agent_version: str | None = None
    model_name: str = "unknown"
    tool_definitions: list[Any] | None = None
    extra: Any = None
    output_directory: PathText | None = None
    filename_template: str = "nemo-relay-atif-{session_id}.json"
    storage: list[Annotated[HttpStorage | S3Storage, Field(discriminator="type")]] = []
    include_observed_events: Annotated[bool, Since("0.11", essential=True)] = True
    include_llm_requests: Annotated[bool, Since("0.11", essential=True)] = True

    def model_post_init(self, context: Any, /) -> None:
        if self.agent_version is None:  # Relay's own version, which a null can't say
            self.model_fields_set.discard("agent_version")


class Tls(Table):
    """Paths of PEM files."""

    certificate: PathText | None = None
    client_certificate: PathText | None = None
    private_key: PathText | None = None


class AttributeMapping(Table):
    key: str
    alias: str


class Resource(Table):
    """How an OTLP output names its sender."""

    service_name: str = UNKNOWN_SERVICE
    service_namespace: str | None = None
    service_version: str | None = None
    instrumentation_scope: str = "opentelemetry"
    resource_attributes: dict[str, str] = {}

    @property
    def _is_unnamed(self) -> bool:
        return self.service_name == UNKNOWN_SERVICE and "service.name" not in self.resource_attributes


class Spans(Resource):
    """How an output makes and batches spans."""

    mark_projection: Literal["inherit", "event", "tool"] = "inherit"
    mark_exclude_names: list[str] = ["llm.chunk"]
    attribute_mappings: list[AttributeMapping] = []
    promote_metadata_prefixes: Annotated[list[str], Since("0.8")] = []
    promote_resource_metadata_prefixes: Annotated[list[str], Since("0.8.1")] = []
    max_queue_size: Annotated[Positive | None, Since("0.8")] = None
    max_export_batch_size: Annotated[Positive | None, Since("0.8")] = None
    scheduled_delay_millis: Annotated[Positive | None, Since("0.8")] = None
    completed_span_context_ttl_millis: Annotated[Positive | None, Since("0.8")] = None


class Otlp(Remote, Resource):
    """An OTLP collector."""

    endpoint: str
    transport: Literal["http_binary", "grpc"] = "http_binary"
    timeout_millis: Count = 3000
    tls: Annotated[Tls | None, Since("0.11", essential=True)] = None


class Endpoint(Otlp, Spans):
    """Spans in one projection, sent to an OTLP collector."""

    type: Projection
    header_env: Annotated[dict[str, str], Since("0.7", essential=True)] = {}
    capture_content: bool = Field(
        default=True,
        description="Only under relay-compat: false keeps all content from it, and true sends it all.",
    )


class SpanFile(Spans):
    """Spans in one projection, written to a file."""

    type: Projection = "full"
    output_directory: PathText
    filename: str | None = None
    format: Literal["json_lines", "proto"] = "json_lines"
    mode: FileMode = "overwrite"


class SdkExporter(Spans):
    """Spans in one projection, handed to a `SpanExporter` of opentelemetry-sdk. No document can name one."""

    type: Projection
    exporter: Any


class SignalEndpoint(Otlp):
    """Logs or metrics, sent to an OTLP collector."""

    promote_resource_metadata_prefixes: Annotated[list[str], Since("0.9.1")] = []


class Signal(Table):
    enabled: bool = False
    endpoints: list[SignalEndpoint] | None = None


class Logs(Signal):
    """Marks as OTLP logs; with no `endpoints`, beside each trace endpoint."""

    minimum_severity: Annotated[Literal["trace", "debug", "info", "warn", "warning", "error"], AnyCase] = "info"
    max_queue_size: Positive = 2048
    max_export_batch_size: Positive = 512
    scheduled_delay_millis: Positive = 1000
    completed_span_context_ttl_millis: Positive = 60000


class Metrics(Signal):
    """OTLP metrics; with no `endpoints`, beside each trace endpoint."""

    export_interval_millis: Positive = 60000
    temporality: Annotated[Literal["cumulative", "delta", "low_memory", "lowmemory"], AnyCase] = "cumulative"
    max_instruments: Positive = 256
    cardinality_limit: Positive = 2000


class OpenTelemetry(Table):
    """Every OTLP output, OpenInference included."""

    enabled: bool = False
    endpoints: list[Endpoint] = []
    file_sinks: Annotated[list[SpanFile], Since("0.10", essential=True)] = []
    logs: Annotated[Logs | None, Since("0.8", essential=True)] = None
    metrics: Annotated[Metrics | None, Since("0.8", essential=True)] = None

    _dormant: tuple[Endpoint, ...] = PrivateAttr(())  # disabled sections that `endpoints` can't hold


class Policy(Table):
    unknown_component: Behaviour = "warn"
    unknown_field: Behaviour = "warn"
    unsupported_value: Behaviour = "error"


class Config(Table):
    """The observability component's settings. A section is off unless it has `enabled = True`."""

    atof: Atof | None = None
    atif: Atif | None = None
    opentelemetry: OpenTelemetry | None = None
    policy: Policy | None = None
    enable_full_payloads: Annotated[bool, Since("0.7.1")] = False
    insecure_http_hosts: Annotated[list[str] | None, Since("0.11")] = None

    _document: dict[str, Any] = PrivateAttr({})  # as it was read, with everything that isn't ours
