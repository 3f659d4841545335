"""The shapes of `--json`. Scripts rely on these keys: add to them, and never rename one."""

from typing import TYPE_CHECKING

from mcpctl.base.files import Change
from mcpctl.base.text import Json
from mcpctl.errors import Diagnostic, Location, McpctlError
from mcpctl.services.describe import Summary
from mcpctl.ui.messages import diff_lines

if TYPE_CHECKING:
    from mcpctl.client.catalog import Tool
    from mcpctl.client.status import Status, Survey
    from mcpctl.policy.gate import Decision, Subject
    from mcpctl.policy.modes import Mode
    from mcpctl.validate.report import Report


def _location(location: Location | None) -> Json:
    if location is None:
        return {"file": None, "line": None, "column": None}
    return {"file": str(location.path), "line": location.line, "column": location.column}


def error(failure: McpctlError) -> Json:
    return {
        "code": failure.code,
        "message": failure.message,
        "hint": failure.hint,
        "exit_status": failure.exit_status,
        "stderr": failure.stderr or None,
        **(_location(failure.location) if failure.location else {}),
    }


def diagnostic(found: Diagnostic) -> Json:
    return {
        "severity": found.severity,
        "code": found.code,
        "message": found.message,
        "hint": found.hint,
        "server": found.server,
        **_location(found.location),
        **({"detail": found.detail} if found.detail else {}),
    }


def server(summary: Summary) -> Json:
    configured = summary.server
    return {
        "name": configured.name,
        "transport": configured.transport_name,
        "enabled": configured.enabled,
        "required": configured.required,
        "target": summary.target,
        "auth": summary.auth,
        "source": str(configured.origin.path),
        "scope": configured.origin.scope,
    }


def server_details(summary: Summary) -> Json:
    return server(summary) | {"timeouts": vars(summary.server.timeouts), "definition": summary.entry}


def change(made: Change) -> Json:
    return {"file": str(made.path), "changed": made.changed, "backup": made.backup and str(made.backup)}


def status(of: "Status") -> Json:
    return {
        "name": of.server.name,
        "state": of.state,
        "transport": of.transport,
        "protocol": of.protocol,
        "tools": len(of.tools),
        "error": of.error and error(of.error),
        "seconds": of.seconds and round(of.seconds, 3),
        "note": of.note,
        "estimated_tokens": of.estimated_tokens,
        "source": str(of.server.origin.path),
    }


def tool(listed: "Tool") -> Json:
    own = {
        "name": listed.name,
        "server": listed.server,
        "tool": listed.own_name,
        "description": listed.description,
    }
    return own | {key: value for key, value in listed.definition.items() if key not in own}


def decision(subject: "Subject", of: "Decision", mode: "Mode") -> Json:
    return {
        "tool": subject.name,
        "decision": of.action,
        "row": of.row.value,
        "reason": of.cause,
        "file": of.file and str(of.file),
        "hint": of.remedy,
        "mode": mode.name,
    }


def survey(of: "Survey", faults: list[Diagnostic]) -> Json:
    return {
        "servers": [status(each) for each in of.statuses],
        "diagnostics": [diagnostic(found) for found in (*faults, *of.diagnostics)],
    }


def report(of: "Report") -> Json:
    return {
        "ok": of.ok,
        "servers": [status(each) for each in of.statuses],
        "diagnostics": [diagnostic(found) for found in of.diagnostics],
        "fixes": [change(made) | {"diff": "\n".join(diff_lines(made))} for made in of.fixes],
    }
