"""Files whose content needs approval: those that git ignores, and those that look as if they hold keys."""

import fnmatch
import os
import re
from collections.abc import Container, Sequence
from pathlib import Path

from mcpctl.base.safe_regex import Budget
from mcpctl.builtin_servers.files import walk
from mcpctl.builtin_servers.files.path_guard import PathGuard, fold

_KEY_NAMES = (
    *(".env", ".env[._-]*", "*.env", ".envrc", ".dev.vars", ".dev.vars.*", "*.tfvars", "*.tfvars.json"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.tfstate", "*.tfstate.*", "kubeconfig"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials", ".vault-token"),
    *(".ssh", ".aws", ".gnupg", ".kube", ".secrets", "client_secret*.json", "service[_-]account*.json"),
    *(
        f"{stem}.{end}"
        for stem in ("credentials", ".credentials", "secret", "secrets")
        for end in ("json", "yaml", "yml", "toml", "ini", "txt")
    ),
)
_KEY_NAME = re.compile("|".join(map(fnmatch.translate, _KEY_NAMES)))
# As a folder, these are usually source code.
_KEY_FILE_NAMES = ("credentials", "secrets")
_PUBLIC_ENDINGS = (".example", ".sample", ".template", ".dist", ".pub")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----(\s|\\[rn])+[\w+/:, -]{20}")
_SNIFFED = 8192


class NeedsApproval(Exception):
    def __init__(self, path: Path, cause: str) -> None:
        self.path = path
        # A noun phrase, as in a `Decision`.
        self.cause = cause


def is_key_like(parts: Sequence[str], text: str) -> bool:
    """By the names in its path, or by a private key near the start of its text."""
    names = [fold(part) for part in parts]
    return (
        any(_KEY_NAME.match(name) and not name.endswith(_PUBLIC_ENDINGS) for name in names)
        or (bool(text) and any(name in _KEY_FILE_NAMES for name in names[-1:]))
        # A remote's URL can hold a token, and CI checkouts add one as a header.
        or (".git" in names and names[-1].startswith("config"))
        or bool(_PRIVATE_KEY.search(text, 0, _SNIFFED))
    )


def require_approval(
    guard: PathGuard, given: str, real: Path, approved: Container[Path], budget: Budget
) -> None:
    """Raises NeedsApproval for a private file or folder. Both a link's name and its target count."""
    if real in approved or not real.exists():
        return
    text = ""
    if real.is_file():
        with real.open("rb") as file:
            text = file.read(_SNIFFED).decode(errors="replace")
    named = Path(os.path.normpath(guard.absolute(given)))
    for path in dict.fromkeys([real, named] if named.is_relative_to(guard.root) else [real]):
        if is_key_like(path.relative_to(guard.root).parts, text):
            raise NeedsApproval(real, f"{guard.show(path)} looking like a file of keys")
        if walk.is_ignored(guard, path, budget):
            raise NeedsApproval(real, f"{guard.show(path)} being ignored by git")
