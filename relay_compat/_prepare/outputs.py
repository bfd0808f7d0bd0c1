"""Fits the observability settings to one release: what Relay runs, what we run, and in which environment."""

from dataclasses import dataclass

from relay_compat._convert import conversion
from relay_compat._convert.dialect import dialect_of
from relay_compat._convert.draft import Draft
from relay_compat._convert.narrowing import BATCH_VARIABLES, narrow
from relay_compat._document import envelope
from relay_compat._document.destinations import Destination, enabled_destinations
from relay_compat._document.hub import Config, Endpoint
from relay_compat._prepare import environment
from relay_compat._prepare.ambient_files import AmbientFiles
from relay_compat._prepare.credentials import resolve_credentials
from relay_compat._prepare.options import Options, Surroundings
from relay_compat._prepare.paths import settle_paths

_SECTIONS = ("atof", "atif", "opentelemetry")


@dataclass(eq=False, repr=False)
class Outputs:
    config: Config  # what is meant, credentials included
    destinations: list[Destination]
    document: envelope.Document  # what Relay is to end up with, once it has merged its own files in
    supplied: list[Endpoint]  # what relay-compat runs itself
    variables: environment.Variables  # while Relay starts
    lasting: list[str]  # those of the variables that Relay reads later, too


def fit_outputs(draft: Draft, files: AmbientFiles, surroundings: Surroundings, options: Options) -> Outputs:
    environ = surroundings.environ or {}
    # The environment completes old sections first, so that the rules see the URL that would be used.
    used = environment.apply_to_legacy_sections(draft, environ)
    conversion.check(draft)
    _complete(draft, files, surroundings)
    variables = environment.hidden_variables(draft, environ, used, options.env_exporters)
    lasting = list(variables) if environment.is_read_later(draft.config) else []

    # From here on, the draft is only Relay's share of what is meant.
    meant = draft.config.model_copy(deep=True)
    supplied = dialect_of(draft.release).supply(draft, envelope.settings(files.forced_document))
    variables |= environment.batch_variables(draft) | files.hiding_variables()
    document = _passable(conversion.write(draft))

    running = {each.identity for each in enabled_destinations(draft.config)}
    served = [each for each in enabled_destinations(meant) if each.identity in running or each.table in supplied]
    return Outputs(meant, served, document, supplied, variables, lasting)


def _complete(draft: Draft, files: AmbientFiles, surroundings: Surroundings) -> None:
    """Writes out what the document leaves to the machine. Credentials precede narrowing, which would drop them."""
    _keep_only_what_runs(draft.config)
    settle_paths(draft)
    resolve_credentials(draft, surroundings.environ, surroundings.missing)
    narrow(draft, keep=BATCH_VARIABLES)
    environment.name_services(draft, surroundings.environ or {}, untouchable=files.forced_paths)


def _keep_only_what_runs(config: Config) -> None:
    """Relay checks disabled sections too, and may stop over one."""
    running = enabled_destinations(config)
    for name in _SECTIONS:
        section = getattr(config, name)
        if section and not any(each.depends_on(section) for each in running):
            setattr(config, name, type(section).model_construct())
    if otlp := config.opentelemetry:
        otlp._dormant = ()


def _passable(document: envelope.Document) -> envelope.Document:
    """Without dynamic plugins, which Relay ignores in code, and without sections that are off."""
    sections = (*_SECTIONS, "openinference")
    settings = envelope.settings(document).items()
    kept = {key: value for key, value in settings if key not in sections or (value or {}).get("enabled")}
    return {key: value for key, value in envelope.with_component(document, config=kept).items() if key != "plugins"}
