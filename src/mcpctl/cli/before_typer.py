"""`proxy` for a lazy server, in the forms that `sync` writes. Many of them wait all day, so Typer is not loaded."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from mcpctl.base.paths import ChosenFile, Paths

if TYPE_CHECKING:
    from mcpctl.policy.modes import Name
    from mcpctl.proxy.idle import IdleProxy

_PATHS = ("--config", "--workspace", "--ca-file")
_MODES = ("plan", "ask", "full-access")


def idle_proxy(arguments: list[str]) -> "IdleProxy | None":
    """Takes the words after `proxy`. None for any other form, which Typer then judges."""
    words, names, paths = iter(arguments), [], {}
    chosen: ChosenFile | None = None
    mode = None
    for word in words:
        if word in ("--user", "--project") and not chosen:
            chosen = "user" if word == "--user" else "project"
        elif word in _PATHS and (value := next(words, "")):
            paths[word] = Path(value)
        elif word == "--mode" and (value := next(words, "")) in _MODES:
            mode = cast("Name", value)
        elif word.startswith("-"):
            return None
        else:
            names.append(word)
    if len(names) != 1:
        return None
    from mcpctl.proxy.idle import IdleProxy

    def find_paths() -> Paths:
        config, workspace, ca_file = map(paths.get, _PATHS)
        return Paths.find(config=config, workspace=workspace, ca_file=ca_file, chosen_file=chosen)

    # The whole proxy meets the same failure, and reports it.
    with suppress(Exception):
        return IdleProxy.of(find_paths, names[0], mode)
    return None


def has_served(idle: "IdleProxy") -> bool:
    """False if the whole proxy has to take over."""
    try:
        return idle.serve()
    except (BrokenPipeError, ConnectionResetError):
        return True
    except Exception:  # it meets the same failure, and reports it
        return False
