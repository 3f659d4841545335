"""The package that a launcher such as npx or uvx downloads for a server, and its version."""

import re
from typing import NamedTuple

from mcpctl.config.model import DOWNLOADING_LAUNCHERS
from mcpctl.config.transport_settings import Stdio

_PYTHON_PIN = r"(?:@v?|==)\d+\.\d+[\w.+!-]*$|[@#][0-9a-f]{40}\b"
_NPM_PIN = r"@v?\d+\.\d+\.\d+|#[0-9a-f]{40}\b"
_PACKAGE_FLAGS = ("--from", "--package", "--spec")
_FLAGS_WITH_A_VALUE = (
    r"--(with[\w-]*|python|(default-|extra-)?index(-url)?|index-strategy|find-links|registry|userconfig"
    r"|directory|cache[\w-]*)|-[pwi]"
)
# A name, its extras, an operator and a version. A URL or a git address does not match.
_PARTS = r"((?:@\w[\w.-]*/)?\w[\w.-]*)(\[[\w,.-]*\])?(?:(@|==|(?=[<>~!]))([\w.+!^~<>=*, -]+))?"


class Package(NamedTuple):
    # "npm", "pypi", "nuget" or "oci".
    kind: str
    # Which argument names it.
    position: int
    is_pinned: bool
    # Empty if it does not come from an index.
    name: str = ""
    # A version, a range or a tag. Empty if none is given.
    version: str = ""
    # The argument up to where a version goes, such as "--from=pkg[cli]==".
    start: str = ""


def launched_by(stdio: Stdio) -> Package | None:
    """None for another kind of program, and for a package that is a local folder."""
    words, program = list(enumerate(stdio.args)), stdio.program
    if program == "cmd" and len(words) > 1:  # cmd /c npx …
        program, words = Stdio(words[1][1]).program, words[2:]
    if program not in DOWNLOADING_LAUNCHERS:
        return None
    kind = {"uvx": "pypi", "pipx": "pypi", "dnx": "nuget"}.get(program, "npm")
    for index, word in words:
        flag, _, value = word.partition("=")
        before = stdio.args[index - 1] if index else ""
        if word.startswith("-") and not (flag in _PACKAGE_FLAGS and value):
            continue
        is_a_value = re.fullmatch(_FLAGS_WITH_A_VALUE, before) and (kind == "pypi" or before != "-p")
        if is_a_value or (program, word) == ("pipx", "run"):
            continue
        text = value if word.startswith("-") else word
        if text.startswith((".", "/", "~", "$")) or re.match(r"[A-Za-z]:[\\/]", text):
            return None
        package = Package(kind, index, bool(re.search(_PYTHON_PIN if kind == "pypi" else _NPM_PIN, text)))
        if not (parts := re.fullmatch(_PARTS, text)) or re.search(r"\.(tgz|tar|tar\.gz|whl|zip)$", text):
            return package
        needs_equals = kind == "pypi" and (program == "pipx" or text != word or before in _PACKAGE_FLAGS)
        start = (
            word.removesuffix(text)
            + parts[1]
            + (parts[2] or "")
            + (parts[3] or ("==" if needs_equals else "@"))
        )
        return package._replace(name=parts[1], version=parts[4] or "", start=start)
    return None


def split_image(reference: str) -> tuple[str, str]:
    """("host:5000/a/b", ":1.2") for "host:5000/a/b:1.2". A digest is part of the second."""
    match = re.search(r"(:[^/:@]+)?(@[^/]+)?$", reference)
    assert match
    return reference[: match.start()], match[0]


def image_in(stdio: Stdio, name: str) -> Package | None:
    for index, word in enumerate(stdio.args):
        repository, tag = split_image(word)
        if repository == name and tag:
            return Package("oci", index, True, name, tag.removeprefix(":"), f"{name}:")
    return None
