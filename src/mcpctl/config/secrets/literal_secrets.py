"""Replacing the literal secrets of an entry with references."""

import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from mcpctl import masking
from mcpctl.base.json_values.json_paths import value_at
from mcpctl.config.model import Server
from mcpctl.config.schema import names_variable
from mcpctl.config.transport_settings import Remote
from mcpctl.config.variables import Form, Syntax, may_hold_reference
from mcpctl.formats.jsonc import KeyPath


class Piece(NamedTuple):
    """A part of a setting that a reference can replace."""

    server: str
    path: KeyPath
    start: int
    end: int
    value: str
    # What to call it, unless that name is taken.
    wanted_name: str


def variable_name(*parts: str) -> str:
    """("my-db", "api key") gives MY_DB_API_KEY."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", "_".join(parts)).strip("_").upper()
    return name if name[:1].isalpha() else f"MCP_{name}".rstrip("_")


def name_for(server: str, label: str) -> str:
    """Each word once: "io.github.acme/docs-mcp-server" and "docsApiKey" give DOCS_API_KEY."""
    words = variable_name(server.rpartition("/")[2] or server).split("_")
    telling = [word for word in words if word not in ("MCP", "SERVER")]
    words = telling if telling and telling[0][0].isalpha() else words
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", label)
    *first, last = variable_name(spaced).split("_")
    added = [word for word in first if word not in words]
    return variable_name(*words, *added, *([] if words[-1] == last and not added else [last]))


def can_be_referenced(server: Server, path: KeyPath) -> bool:
    if not path or server.problem or not server.origin.is_codewhales:
        return False
    if not isinstance(server.transport, Remote):
        return path[0] in ("env", "args")
    is_own_setting = path[0] in ("url", "headers") or path[:2] == ("oauth", "authorize_params")
    return is_own_setting or names_variable(path)


def pieces(server: Server, secrets: list[masking.Secret]) -> Iterator[Piece]:
    """For secrets that `can_be_referenced`."""
    for path in dict.fromkeys(secret.path for secret in secrets):
        text, key = str(value_at(server.entry, path)), str(path[-1])
        whole = Syntax(Form.PLAIN).whole(text)
        if path[0] != "args" and whole and whole.default and "$" not in whole.default:
            yield Piece(server.name, path, 0, len(text), whole.default, whole.name)
        elif path[0] == "env" and not may_hold_reference(text):
            # The whole value, as nobody would store only the password of DATABASE_URL under that name.
            is_plain = re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII)
            yield Piece(server.name, path, 0, len(text), text, key if is_plain else variable_name(key))
        elif (path[0] == "headers" and not may_hold_reference(text)) or names_variable(path):
            is_bearer = path[0] == "headers" and key.lower() == "authorization"
            scheme = re.match(r"(?i)\s*bearer +", text) if is_bearer else None
            start = scheme.end() if scheme else 0
            yield Piece(server.name, path, start, len(text), text[start:], _name_after(server, key))
        else:
            for start, end in _merged(secret for secret in secrets if secret.path == path):
                before = re.search(r"([A-Za-z][\w-]*)\W{0,3}$", _text_before(server, path, text[:start]))
                is_password = text[:start].endswith(":") and text[end:].startswith("@")
                label = "password" if is_password else before and before[1]
                yield Piece(server.name, path, start, end, text[start:end], _name_after(server, label))


def _text_before(server: Server, path: KeyPath, start_of_value: str) -> str:
    if not start_of_value and isinstance(index := path[-1], int) and index:
        return str(server.entry["args"][index - 1])
    return start_of_value[-80:]


def _name_after(server: Server, label: str | None) -> str:
    """From a header, a flag or a parameter: X-Api-Key of the server "docs" gives DOCS_API_KEY."""
    label = re.sub(r"(?i)^x-|_env_var$", "", label or "")
    is_vague = label.lower() in ("authorization", "bearer", "bearer_token")
    return name_for(server.name, label if masking.is_secret_name(label.lower()) and not is_vague else "token")


def _merged(secrets: Iterator[masking.Secret]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for start, end, _ in sorted(secret.span for secret in secrets):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def with_references(server: Server, names: Mapping[Piece, str]) -> dict[str, Any]:
    """The entry with each of these pieces of it replaced, in a form that Codewhale reads if there is one."""
    entry: dict[str, Any] = copy.deepcopy(server.entry)
    for piece in sorted(names, key=lambda piece: -piece.start):
        holder, key = value_at(entry, piece.path[:-1]), piece.path[-1]
        text = str(holder[key])
        reference = names[piece] if names_variable(piece.path) else f"${{{names[piece]}}}"
        holder[key] = text[: piece.start] + reference + text[piece.end :]
    if any(piece.path[0] == "headers" for piece in names):
        server.remote.name_header_variables(entry)
        if not entry["headers"]:
            del entry["headers"]
    return entry
