"""Views of stored secrets. None of them is given a value."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mcpctl.base import hints
from mcpctl.base.paths import Paths, display_path
from mcpctl.base.text import Json
from mcpctl.config.model import Server
from mcpctl.config.schema import BEARER_KEY
from mcpctl.secrets import store
from mcpctl.services.secrets.grants import allow_command
from mcpctl.services.secrets.manage_secrets import Listed
from mcpctl.ui.output import Output, Span, Stream, Styled

if TYPE_CHECKING:
    from mcpctl.services.secrets.adopt_secrets import Plan


def document(secret: Listed) -> Json:
    return {
        "name": secret.name,
        "kind": secret.record.kind,
        "used_by": [server.name for server in secret.used_by],
        "not_allowed": [server.name for server in secret.not_allowed],
        "allowed_elsewhere": [{"file": grant.file, "server": grant.server} for grant in secret.elsewhere],
        "encrypted": secret.record.key_id is not None,
    }


def _users(secret: Listed) -> str:
    return ", ".join(
        [
            *(server.name + " (project)" * (server.origin.scope == "project") for server in secret.used_by),
            *(f"{grant.server} ({display_path(Path(grant.file))})" for grant in secret.elsewhere),
        ]
    )


def table(stream: Stream, secrets: Sequence[Listed], lacking: Mapping[str, list[str]]) -> None:
    rows: list[list[Span]] = [
        [Styled(secret.name, "name"), secret.record.kind, _users(secret) or Styled("-", "dim")]
        for secret in secrets
    ]
    rows += [[Styled(name, "name"), Styled("missing", "warn"), ", ".join(by)] for name, by in lacking.items()]
    stream.table(rows, header=["NAME", "KIND", "USED BY"])


def missing(output: Output, lacking: Mapping[str, list[str]]) -> None:
    for name, servers in lacking.items():
        line = hints.command("secret", "set", name)
        output.hint(f"{name} is missing, for {', '.join(servers)}. Store it with {line}.")


def remarks(output: Output, paths: Paths, secret: Listed) -> None:
    for server in secret.not_allowed:
        allow = allow_command(paths, secret.name, server)
        output.hint(f'"{server.name}" names {secret.name}, but may use it only after {allow}.')
    if secret.is_overridden:
        output.hint(f"{secret.name} is also set in this environment, which wins over the store.")


def stored(output: Output, paths: Paths, secret: Listed, granted: Sequence[Server]) -> None:
    what = f"the command for {secret.name}" if secret.record.kind == "command" else secret.name
    users = f" It may be used by {_users(secret)}." if _users(secret) else ""
    gained = [{"file": str(server.origin.path), "server": server.name} for server in granted]
    output.result(document(secret) | {"granted": gained}, f"Stored {what}.{users}")
    if not users and not secret.not_allowed:
        local = hints.command("set", "SERVER", f"env.{secret.name}=${{{secret.name}}}")
        remote = hints.command("set", "SERVER", f"{BEARER_KEY}={secret.name}")
        output.hint(
            f"No server names it yet. Give it to a local one with {local}, or a remote one with {remote}."
        )
    remarks(output, paths, secret)


def not_encrypted(stream: Stream, paths: Paths) -> None:
    file = display_path(store.path_of(paths))
    stream.message(Styled(f"No OS keyring here: kept unencrypted in {file}, readable only by you.", "warn"))


def moves(planned: "Plan") -> list[Json]:
    from mcpctl.validate.checks.static import label

    return [
        {"name": name, "server": piece.server, "setting": label(piece.path).strip('"')}
        for piece, name in planned.names.items()
    ]


def plan(stream: Stream, planned: "Plan") -> None:
    rows: list[list[Span]] = [
        [Styled(move["name"], "name"), move["server"], move["setting"]] for move in moves(planned)
    ]
    stream.table(rows, header=["SECRET", "SERVER", "FROM"])


def about_codewhale(stream: Stream, planned: "Plan") -> None:
    run = hints.command("secret", "run", "--", "codewhale")
    stream.message(f"Codewhale cannot read the store, so after this, start it with {run}.")
    if names := planned.unread_by_codewhale:
        stream.message(
            Styled(
                f'It fills in no variable in "args" or "url", so {", ".join(names)} will work only through mcpctl.',
                "warn",
            )
        )
