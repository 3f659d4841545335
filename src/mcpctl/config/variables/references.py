"""The variables that a server's entry names."""

from collections.abc import Iterable, Iterator

from mcpctl.base.json_values.json_strings import strings_in
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Remote, Stdio
from mcpctl.config.variables import FOLDERS, Form, Syntax
from mcpctl.config.variables.expand import is_variable_name

_OPENINGS = Syntax(Form.OUR_OPENING)


def in_texts(texts: Iterable[str]) -> list[str]:
    return [found.name for text in texts for found in _OPENINGS.references(text) if found.name not in FOLDERS]


def in_arguments(stdio: Stdio) -> list[str]:
    """One that "env" defines is left to the server's own shell or wrapper."""
    return [name for name in in_texts(stdio.args) if name not in stdio.env]


def in_requests(remote: Remote) -> list[str]:
    """Those whose values are sent with every request."""
    # The bearer token is first, as exports and fingerprints keep this order.
    named = [each.variable for each in sorted(remote.credentials, key=lambda c: not c.prefix) if each.header]
    return [*in_texts([remote.url, *remote.headers.values()]), *filter(is_variable_name, named)]


def _in_groups(remote: Remote) -> Iterator[str]:
    yield from in_texts(text for _, text in strings_in(dict(remote.oauth.written)))
    yield from filter(is_variable_name, (each.variable for each in remote.credentials if not each.header))


def storable(server: Server) -> list[str]:
    """Those that the secret store may fill in: all but the ones in "command", "cwd", "env_file" and "tls"."""
    transport = server.transport
    if isinstance(transport, Stdio):
        names = [*in_texts(transport.env.values()), *in_arguments(transport)]
    else:
        names = [*in_requests(transport), *_in_groups(transport)]
    return list(dict.fromkeys(names))


def all_of(server: Server) -> list[str]:
    transport = server.transport
    in_paths = (
        in_texts([transport.command, transport.cwd or "", transport.env_file or ""])
        if isinstance(transport, Stdio)
        else in_texts(transport.tls.written.values())
    )
    return list(dict.fromkeys([*storable(server), *in_paths]))


def with_default(server: Server) -> set[str]:
    """Those that are written as ${NAME:-default}, which need not be set."""
    return {found.name for found in _OPENINGS.references(str(server.entry)) if found.default is not None}
