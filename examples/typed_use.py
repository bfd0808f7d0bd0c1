"""The public types in a user's annotations. CI holds this file to mypy --strict."""

import relay_compat
from relay_compat import Activation, Conversion, DestinationStatus, Detection, Exporter, Finding, Report
from relay_compat.config import AtofFile


def failing(activation: Activation) -> list[DestinationStatus]:
    return [each for each in activation.status() if each.state == "failing"]


def errors(report: Report) -> list[Finding]:
    return [each for each in report.findings if each.severity == "error"]


def main() -> None:
    document = {"atof": {"enabled": True, "sinks": [{"type": "file", "filename": "events.jsonl"}]}}
    detection: Detection = relay_compat.detect()
    conversion: Conversion = relay_compat.convert(document, detection.version or "0.11")
    audit: Exporter = relay_compat.open_exporter(AtofFile(filename="audit.jsonl"))
    with audit, relay_compat.activate(conversion.document) as activation:
        print(failing(activation), errors(activation.flush()), audit.path)


if __name__ == "__main__":
    main()
