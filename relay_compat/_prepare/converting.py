"""A whole document for Relay alone: its observability settings converted, and its other components judged."""

from dataclasses import replace

from relay_compat._components import kinds
from relay_compat._components.judging import Reach, judge
from relay_compat._convert.conversion import Conversion, plan
from relay_compat._document.hub import Config
from relay_compat._findings import Finding
from relay_compat._prepare.literals import literal_placeholders
from relay_compat._releases import Release, newest_writer


def plan_whole(
    config: Config, release: Release, allow_loss: bool = False, *, is_layer: bool = False, reach: Reach = Reach.RELEASE
) -> Conversion:
    """As `plan`. Allowing a loss excuses nothing here, and placeholders stay, to be filled in later."""
    conversion = plan(config, release, allow_loss, is_layer=is_layer)
    others = judge_for_relay_alone(config, release, reach)
    if is_layer:  # another layer may complete what Relay finds lacking in this one
        others = [replace(each, severity="warning") if _is_incomplete(each) else each for each in others]
    return replace(conversion, findings=(*conversion.findings, *others, *literal_placeholders(config, "warning")))


def judge_for_relay_alone(config: Config, release: Release, reach: Reach) -> list[Finding]:
    document, findings = config._document, list[Finding]()
    if part := kinds.find(document, kinds.REDACTION):
        from relay_compat._components.redaction import weaknesses

        findings += weaknesses(part, release, newest_writer(config.origin.version))
    findings += [*judge(document, release, reach, known=findings, may_be_gateway=True)]
    return [replace(finding, path=config.origin.path) for finding in findings]


def _is_incomplete(finding: Finding) -> bool:
    return finding.code == "relay-diagnostic" and any(word in finding.message for word in ("require", "missing field"))
