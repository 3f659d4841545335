"""Which of two versions is newer, for npm, PyPI, NuGet and image tags alike."""

import re

_Key = tuple[list[int], int, list[tuple[int, str]]]


def key(version: str) -> _Key | None:
    """None for a version that does not start with a number, such as a digest."""
    if not (match := re.fullmatch(r"v?(\d{1,30}(?:\.\d{1,30})*)([^+@]*).*", version.lower())):
        return None
    release = [int(number) for number in re.sub(r"(\.0+)+$", "", match[1]).split(".")]
    rest = re.findall(r"\d{1,30}|[a-z]+", match[2])
    # 1.0-beta comes before 1.0, and 1.0.post1 after it.
    stage = 0 if not rest else 1 if rest[0] == "post" else -2 if rest[0] == "dev" else -1
    return release, stage, [(int(part), "") if part.isdecimal() else (10**30, part) for part in rest]


def is_newer(candidate: str, current: str) -> bool | None:
    """None if they differ, and cannot be ordered."""
    new, old = key(candidate), key(current)
    if new is None or old is None or (new == old and "@" in candidate):
        return None if candidate != current else False
    return new > old
