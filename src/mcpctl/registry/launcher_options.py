"""An entry's options for its launcher. Only known, harmless ones are passed, and only to docker."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from mcpctl.base.text import Json
from mcpctl.config.launch.packages import split_image
from mcpctl.registry.entry import objects, text
from mcpctl.registry.inputs import Setting

# mcpctl gives these itself.
_IMPLIED = (
    "-y",
    "--yes",
    "run",
    "-i",
    "--interactive",
    "--rm",
    "-it",
    "-t",
    "--tty",
    "-d",
    "--detach",
    "-q",
    "--quiet",
)
_OF_LAUNCHERS = (
    r"-\w|--(package|call|from|spec|with.*|.*index.*|registry|.*source|.*config.*|.*python.*|node-options|.*shell"
    r"|find-links|prefix|cache.*|directory|project|env-file|constraints?|overrides?|version|prerelease)"
)
_DOCKER_SHORT = {
    "-e": "--env",
    "-v": "--volume",
    "-p": "--publish",
    "-u": "--user",
    "-w": "--workdir",
    "--net": "--network",
}
_DOCKER_HARMLESS = (
    "--init",
    "--read-only",
    "--workdir",
    "--cap-drop",
    "--memory",
    "--cpus",
    "--platform",
    "--shm-size",
    "--tmpfs",
)
_DOCKER_FLAGS = ("--init", "--read-only", "--privileged")
# What each option gives a container, to complete "It gives the container …".
WIDER_RIGHTS = {
    "--privileged": "full control of this machine",
    **dict.fromkeys(("--volume", "--mount"), "files or a volume of this machine"),
    "--publish": "a port that others may reach",
    **dict.fromkeys(("--network", "--add-host"), "more of this machine's network"),
    **dict.fromkeys(("--device", "--gpus"), "a device of this machine"),
    **dict.fromkeys(("--pid", "--ipc", "--uts", "--userns"), "a view of this machine's processes or users"),
    **dict.fromkeys(
        ("--cap-add", "--security-opt", "--group-add", "--user"), "other rights than its image asks for"
    ),
}


@dataclass
class Sorted:
    settings: list[Setting] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def option_name(spec: Json) -> str:
    """Empty for a positional argument. Many entries leave the dashes out."""
    name = text(spec, "name").strip()
    if not name or text(spec, "type") == "positional":
        return ""
    return name if name.startswith("-") else f"{'-' if len(name) == 1 else '--'}{name}"


def for_package(package: Json, identifier: str) -> Sorted:
    """npx, uvx and dnx get none. An option that the user fills in is the server's own, in the wrong list."""
    result = Sorted()
    for spec in objects(package, "runtimeArguments"):
        name, value = option_name(spec), text(spec, "value")
        is_the_package = not name and re.fullmatch(rf"{re.escape(identifier)}((@|==)[\w.+-]+)?", value)
        if (name or value) in _IMPLIED or is_the_package:
            continue
        if re.fullmatch(r"--\w[\w.-]*", name) and not value and not re.fullmatch(_OF_LAUNCHERS, name):
            result.settings.append(Setting.of("server", name, spec))
        else:
            result.left_out.append(name or value or text(spec, "valueHint"))
    return result


def for_docker(package: Json, image: str) -> Sorted:
    result = Sorted()
    for name, spec in _docker_options(package):
        value = text(spec, "value")
        if (name or value) in _IMPLIED or (not name and image.endswith(split_image(value)[0])):
            continue
        if name == "--env" and value:
            variable, _, assigned = value.partition("=")
            # A bare name would pass on the user's own variable of that name, so it becomes an input.
            result.settings.append(Setting.of("env", variable, spec | {"value": assigned}))
        elif name in _DOCKER_FLAGS:
            result.settings += [Setting("launcher", name, ())] if value != "false" else []
        elif name in WIDER_RIGHTS or name in _DOCKER_HARMLESS:
            result.settings.append(Setting.of("launcher", name, spec))
        else:
            result.left_out.append(name or value)
    return result


def _docker_options(package: Json) -> Iterator[tuple[str, Json]]:
    """Each option with its value, whether that is its own, follows "=", or is the next positional argument."""
    specs = objects(package, "runtimeArguments")[::-1]
    while specs:
        spec = specs.pop()
        name = option_name(spec)
        if not name and text(spec, "value").startswith("-"):
            name, spec = text(spec, "value"), spec | {"value": ""}
        name, *attached = re.split("[= ]", name, maxsplit=1)
        spec = spec | {"value": attached[0]} if attached else spec
        wants_value = name and name not in (*_IMPLIED, *_DOCKER_FLAGS) and not text(spec, "value")
        if (
            wants_value
            and specs
            and not option_name(specs[-1])
            and not text(specs[-1], "value").startswith("-")
        ):
            spec = specs.pop()
        yield _DOCKER_SHORT.get(name, name), spec
