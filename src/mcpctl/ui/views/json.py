"""The shapes of `--json`. Scripts rely on these keys: add to them, and never rename one."""

from typing import TYPE_CHECKING

from mcpctl import masking
from mcpctl.base.files import Change
from mcpctl.base.text import Json
from mcpctl.errors import Diagnostic, Location, McpctlError
from mcpctl.services.describe_servers import Summary
from mcpctl.ui.messages import diff_lines

if TYPE_CHECKING:
    from mcpctl.client.catalog import Tool
    from mcpctl.client.status import ConnectResults, Status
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
        "message": masking.mask(failure.message),
        "hint": failure.hint and masking.mask(failure.hint),
        "exit_status": failure.exit_status,
        "stderr": failure.stderr or None,
        **(_location(failure.location) if failure.location else {}),
    }


def diagnostic(found: Diagnostic) -> Json:
    return {
        "severity": found.severity,
        "code": found.code,
        "message": masking.mask(found.message),
        "hint": found.hint and masking.mask(found.hint),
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
        "tags": list(configured.tags),
        "target": summary.target,
        "auth": summary.auth,
        "source": str(configured.origin.path),
        "scope": configured.origin.scope,
        "hides": configured.hides and str(configured.hides.origin.path),
        "stored_secrets": list(configured.stored.records),
    }


def server_details(summary: Summary) -> Json:
    return server(summary) | {"timeouts": vars(summary.server.timeouts), "definition": summary.entry}


def change(made: Change) -> Json:
    return {"file": str(made.path), "changed": made.changed, "backup": made.backup and str(made.backup)}


def status(value: "Status") -> Json:
    return {
        "name": value.server.name,
        "state": value.state,
        "transport": value.transport,
        "protocol": value.protocol,
        "tools": len(value.tools),
        "error": value.error and error(value.error),
        "seconds": value.seconds and round(value.seconds, 3),
        "note": value.note,
        "estimated_tokens": value.estimated_tokens,
        "source": str(value.server.origin.path),
    }


def tool(listed: "Tool") -> Json:
    own = {
        "name": listed.name,
        "server": listed.server,
        "tool": listed.own_name,
        "description": listed.description,
    }
    return own | {key: value for key, value in listed.definition.items() if key not in own}


def decision(subject: "Subject", value: "Decision", mode: "Mode") -> Json:
    return {
        "tool": subject.name,
        "decision": value.action,
        "row": value.row.value,
        "reason": value.cause,
        "file": value.file and str(value.file),
        "hint": value.remedy,
        "mode": mode.name,
    }


def connect_results(value: "ConnectResults", problems: list[Diagnostic]) -> Json:
    return {
        "servers": [status(each) for each in value.statuses],
        "diagnostics": [diagnostic(found) for found in (*problems, *value.diagnostics)],
    }


def report(value: "Report") -> Json:
    return {
        "ok": value.ok,
        "servers": [status(each) for each in value.statuses],
        "diagnostics": [diagnostic(found) for found in value.diagnostics],
        "fixes": [change(made) | {"diff": "\n".join(diff_lines(made))} for made in value.fixes],
        "unchecked_files": [str(file) for file in value.unchecked],
    }
