"""The one place where servers' secrets are gathered, so that masking knows them. Parsing gathers none."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from mcpctl import masking
from mcpctl.base.json_values.json_strings import map_strings, strings_in
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Remote
from mcpctl.config.variables import OURS, may_hold_reference


def remember(servers: Iterable[Server]) -> None:
    """Remember what is written in these entries, and what the variables that they name hold."""
    for server in servers:
        masking.spare_names([server.name])
        masking.remember_found(server.secrets)
        if isinstance(server.transport, Remote):
            masking.remember(*_credentials(server.transport))
        if may_hold_reference(str(server.entry)):
            _remember_expanded(server.entry)


def remember_environment(variables: Mapping[str, str]) -> None:
    """Remember the secrets among variables that a child process gets, and may repeat."""
    masking.remember_found(masking.find_in_setting(dict(variables)))


def _credentials(remote: Remote) -> Iterator[str]:
    for credential in remote.credentials:
        if value := os.environ.get(credential.variable, "").strip():
            yield value
            # "Bearer abc" may be echoed as "abc".
            yield from masking.find(value, "Authorization")


def _remember_expanded(entry: Any) -> None:
    # Either name may mark the secret: "DB": "${DB_PASSWORD}", or "DB_PASSWORD": "${DB}".
    names = {found.name for _, text in strings_in(entry) for found in OURS.references(text)}
    variables = {name: value for name in names if (value := os.environ.get(name))}
    if variables:
        remember_environment(variables)
        expanded = map_strings(lambda text: OURS.fill(text, lambda found: variables.get(found.name)), entry)
        masking.remember_found(masking.find_in_setting(expanded))
