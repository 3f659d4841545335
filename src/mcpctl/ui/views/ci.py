"""A validation report in the formats of CI systems."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mcpctl import __version__, masking
from mcpctl.base import text
from mcpctl.errors import Diagnostic
from mcpctl.validate.codes import RULES
from mcpctl.validate.report import Report


def _findings(report: Report) -> Iterator[Diagnostic]:
    """CI formats have only findings, so each failed server becomes one, unless a finding explains it."""
    yield from report.diagnostics
    explained = {
        (f.server, f.code, f.location.path) for f in report.diagnostics if f.location and report.fails(f)
    }
    for status in report.statuses:
        server = status.server
        if (error := status.error) and (server.name, error.code, server.origin.path) not in explained:
            message = f'server "{server.name}" failed: {error.message}'
            yield Diagnostic(
                "error", error.code, message, error.hint, server.name, server.origin.locate(), error.stderr
            )


def _sanitise(content: str) -> str:
    return text.printable(masking.mask(content))


def _body(found: Diagnostic) -> str:
    # The detail is a diff of a tool's definition, or a log that is masked already.
    detail = map(text.printable, masking.mask_data(found.detail or "").splitlines())
    return "\n".join(filter(None, [_sanitise(found.message), *detail, _sanitise(found.hint or "")]))


def _level(report: Report, found: Diagnostic) -> str:
    return "error" if report.fails(found) else "warning"


def _file(path: Path) -> str:
    """Relative to the checkout, which is how CI systems match a finding to a line."""
    base = Path(os.environ.get("GITHUB_WORKSPACE") or Path.cwd())
    return (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()


def github(report: Report) -> str:
    def escape_data(content: str) -> str:
        return content.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")

    def escape_property(content: object) -> str:
        return escape_data(_sanitise(str(content))).replace(":", "%3A").replace(",", "%2C")

    lines = []
    for found in _findings(report):
        at = found.location
        where = {"file": _file(at.path), "line": at.line, "col": at.column} if at else {}
        properties = ",".join(
            f"{key}={escape_property(item)}" for key, item in (where | {"title": found.code}).items() if item
        )
        lines.append(f"::{_level(report, found)} {properties}::{escape_data(_body(found))}\n")
    return "".join(lines)


def sarif(report: Report) -> str:
    results = []
    for found in _findings(report):
        # In a SARIF message, [text](target) would be a link.
        content = _body(found).replace("](", "\\](")
        result: dict[str, Any] = {
            "ruleId": found.code,
            "level": _level(report, found),
            "message": {"text": content},
        }
        if at := found.location:
            file = _file(at.path)
            place: dict[str, Any] = {
                "artifactLocation": {
                    "uri": at.path.as_uri() if os.path.isabs(file) else quote(os.fsencode(file))
                }
            }
            if at.line:
                place["region"] = {"startLine": at.line, "startColumn": at.column}
            result["locations"] = [{"physicalLocation": place}]
        results.append(result)
    rules = [
        {"id": code, "shortDescription": {"text": RULES.get(code, "A server could not be connected")}}
        for code in sorted({result["ruleId"] for result in results})
    ]
    driver = {"name": "mcpctl", "version": __version__, "rules": rules}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return text.to_json({"$schema": schema, "version": "2.1.0", "runs": [run]}) + "\n"


def junit(report: Report) -> str:
    """One test case for each file, and one for each server."""
    from xml.etree import ElementTree

    cases: dict[tuple[str, str], list[Diagnostic]] = {(_file(path), "file"): [] for path in report.files}
    is_disabled = {}
    for status in report.statuses:
        key = (_file(status.server.origin.path), f"server {status.server.name}")
        cases[key], is_disabled[key] = [], status.state == "disabled"
    for found in _findings(report):
        file = _file(found.location.path) if found.location else "mcpctl"
        cases.setdefault((file, f"server {found.server}" if found.server else "file"), []).append(found)

    def describe(findings: list[Diagnostic]) -> str:
        lines = (f"line {f.location.line}: " if f.location and f.location.line else "" for f in findings)
        return "\n".join(f"{line}[{f.code}] {_body(f)}" for line, f in zip(lines, findings, strict=True))

    suite = ElementTree.Element("testsuite", name="mcpctl validate", tests=str(len(cases)), errors="0")
    for (file, name), findings in cases.items():
        case = ElementTree.SubElement(suite, "testcase", classname=_sanitise(file), name=_sanitise(name))
        if failing := [found for found in findings if report.fails(found)]:
            failure = ElementTree.SubElement(
                case, "failure", type=failing[0].code, message=_sanitise(failing[0].message)
            )
            failure.text = describe(failing)
        elif is_disabled.get((file, name)):
            ElementTree.SubElement(case, "skipped", message="disabled")
        if warnings := [found for found in findings if not report.fails(found)]:
            ElementTree.SubElement(case, "system-out").text = describe(warnings)
    suite.set("failures", str(len(suite.findall("testcase/failure"))))
    suite.set("skipped", str(len(suite.findall("testcase/skipped"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


FORMATS = {"github": github, "sarif": sarif, "junit": junit}
