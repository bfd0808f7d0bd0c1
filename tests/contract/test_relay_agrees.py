"""The real release is the judge of what `convert` emits."""

from hypothesis import given, settings

from relay_compat import ConfigError, convert
from support import strategies


def test_whatever_convert_emits_passes_relays_own_validate(relay):
    emitted = []

    @settings(max_examples=150)
    @given(strategies.documents)
    def collect(whole):
        try:
            emitted.append(convert(whole, relay.version, allow_loss=True).document)
        except ConfigError as problem:
            assert problem.findings

    collect()
    script = """
    reports = ((whole, nemo_relay.plugin.validate(whole)) for whole in given["documents"])
    answer([[whole, said] for whole, report in reports if (said := report.get("config", report)["diagnostics"])])
    """
    assert len(emitted) > 100
    assert relay.run(script, documents=emitted).answer == []


def test_relays_own_config_objects_are_read(relay):
    script = """
    from nemo_relay import observability as relays, plugin
    sinks = [relays.AtofFileSinkConfig(output_directory="out", filename="events.jsonl")]
    settings = relays.ObservabilityConfig(atof=relays.AtofConfig(enabled=True, sinks=sinks), atif=relays.AtifConfig())
    component = relays.ComponentSpec(settings)
    for source in (settings, component, plugin.PluginConfig(components=[component])):
        relay_compat.convert(source, "0.6")
        with relay_compat.activate(source) as activation:
            emit()
        report = activation.report
        answer([report.delivery, [each.code for each in report.findings if each.severity != "info"]])
    answer(len(open("out/events.jsonl").readlines()))
    """
    assert relay.run(script).answers == [["ok", []]] * 3 + [6]
