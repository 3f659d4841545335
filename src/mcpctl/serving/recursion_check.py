"""Noticing that one of mcpctl's own servers has started itself again."""

import os

from mcpctl.base import files
from mcpctl.config.launch.launch import GATEWAYS_VARIABLE


def is_own_ancestor(identity: str) -> bool:
    """Child processes inherit the variable, so a loop through a wrapper script is detected too."""
    own, ancestors = files.digest(identity)[:16], os.environ.get(GATEWAYS_VARIABLE, "")
    os.environ[GATEWAYS_VARIABLE] = f"{ancestors} {own}"
    return own in ancestors
