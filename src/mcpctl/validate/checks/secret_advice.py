"""Where a secret belongs. `literal-secret` and `codewhale-compat` share this, so that neither undoes the other."""

import re

from mcpctl.config.model import Server
from mcpctl.config.schema import BEARER_KEY
from mcpctl.formats.jsonc import KeyPath

# Codewhale expands variables only in "env", so "${NAME}" in "args" or "url" would only move the problem.
IN_URL = f'send the secret in a header, and name its variable in "{BEARER_KEY}" or "env_headers"'


def in_arguments(variable: str) -> str:
    return (
        f'take it out of "args", and put "{variable}": "${{{variable}}}" in "env", '
        "with the name that the server reads\n"
        "if the server reads only arguments, let a shell pass it on from there: "
        f'"command": "sh", "args": ["-c", "exec PROGRAM … \\"${variable}\\""]'
    )


def for_literal(server: Server, path: KeyPath) -> str:
    from mcpctl.config.secrets.literal_secrets import can_be_referenced

    if can_be_referenced(server, path):
        return (
            f"move it to the secret store with {server.secret_command('adopt')}\nor {_by_hand(server, path)}"
        )
    return _by_hand(server, path)


def _by_hand(server: Server, path: KeyPath) -> str:
    variable = re.sub(r"\W", "_", _variable_for(server, path), flags=re.ASCII).upper()
    if server.origin.is_codewhales:
        key, name = path[0], str(path[-1])
        if key == "args":
            return in_arguments(variable)
        if key == "url":
            return IN_URL
        # `set` reads a dot in a key as a step into an object.
        if len(path) == 2 and re.fullmatch(r"[\w-]+", name):
            if key == "env":
                line = server.set_command(f"env.{name}=${{{variable}}}")
                return f"keep it in the variable {variable}, then run {line}"
            if key == "headers":
                return _in_header(server, name, variable)
    if path[:1] == ("headers",) and server.origin.is_codewhales:
        return 'keep it in a variable, and name that in "env_headers"'
    return f'keep it in a variable, and write "${{{variable}}}"'


def _in_header(server: Server, header: str, variable: str) -> str:
    value = str(server.entry["headers"][header])
    if header.lower() == "authorization" and value.lower().startswith("bearer "):
        what, setting = 'the token, without "Bearer",', BEARER_KEY
    else:
        what, setting = "the whole value", f"env_headers.{header}"
    line = server.set_command(f"{setting}={variable}", "--unset", f"headers.{header}")
    return f"keep {what} in the variable {variable}, then run {line}"


def _variable_for(server: Server, path: KeyPath) -> str:
    if len(path) > 1 and isinstance(name := path[-1], str):
        return f"{server.name}_TOKEN" if name.lower() == "authorization" else name
    places = {secret.path for secret in server.secrets}
    return f"{server.name}_TOKEN" + (f"_{path[-1]}" if len(places) > 1 and len(path) > 1 else "")
