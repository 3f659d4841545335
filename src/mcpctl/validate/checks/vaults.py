"""A vault's reference, such as op://vault/item/field, that a server would get in place of its key."""

import os
from collections.abc import Iterator

from mcpctl.config.model import Server
from mcpctl.config.secrets.literal_secrets import variable_name
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables import references
from mcpctl.errors import Code, Diagnostic
from mcpctl.secrets import vault_references

# These replace the references in the environment of the program that they start.
_RESOLVERS = ("op", "ksm", "vals", "pass-cli", "dcli", "vault-env", "berglas")


def check(server: Server) -> Iterator[Diagnostic]:
    transport = server.transport
    if isinstance(transport, Stdio):
        if transport.program in _RESOLVERS or any("op run " in word for word in transport.args):
            return
        group, settings = "env", transport.env
    else:
        group, settings = "headers", transport.headers
    for key, text in settings.items():
        if reader := vault_references.reader(text):
            name = variable_name(key) if group == "env" else variable_name(server.name, "token")
            scheme = "Bearer " if text.lower().startswith("bearer ") else ""
            use_it = server.advise("then name that secret", f"{group}.{key}={scheme}${{{name}}}")
            message = f'"{group}.{key}" says where a key is in a vault, and the server would get that text'
            hint = f"{vault_references.advice(name, reader)}\n{use_it}"
            yield server.finding("warning", Code.VAULT_REFERENCE, message, hint, group, key)
    for name in references.storable(server):
        if reader := vault_references.reader(os.environ.get(name, "")):
            message = (
                f"the variable {name} says where a key is in a vault, and the server would get that text"
            )
            hint = f"unset it; {vault_references.advice(name, reader)}"
            yield server.finding("warning", Code.VAULT_REFERENCE, message, hint)
