"""The ways to run an entry, and the server that each comes to. Nothing in an entry can choose the program."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mcpctl.base import hints, programs, urls
from mcpctl.base.frozen import frozen
from mcpctl.base.text import Json
from mcpctl.client.auth.credentials import RESERVED_HEADERS
from mcpctl.config.entry import transport_word
from mcpctl.config.launch.packages import split_image
from mcpctl.config.transport_settings import Remote
from mcpctl.config.variables.code_variables import chooses_code
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol.message_shapes import excerpt
from mcpctl.registry import feeds, launcher_options
from mcpctl.registry.entry import Entry, get, objects, text
from mcpctl.registry.inputs import Input, Setting, UnusableError, is_plain

# In the order of preference.
LAUNCHERS = {"npm": "npx", "pypi": "uvx", "nuget": "dnx", "oci": "docker"}
MAX_SETTINGS = 1000
# None of these can be taken for an option, a URL, a git address or a local file.
_NAMES = {
    "npm": r"(@[A-Za-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*",
    "pypi": r"[A-Za-z0-9][\w.-]*(\[[\w,-]+\])?",
    "nuget": r"[A-Za-z0-9][\w.-]*",
    "oci": r"[A-Za-z0-9][\w.-]*(:\d+(?=/))?(/[A-Za-z0-9][\w.-]*)*",
}
_EXACT_VERSIONS = {
    "npm": r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?",
    "pypi": r"v?\d+(!\d+)?(\.\d+)*([._-]?(a|b|c|rc|alpha|beta|pre|post|dev)[._-]?\d*)*(\+[\w.]+)?",
    "nuget": r"\d+(\.\d+){1,3}([-+][\w.+-]+)?",
    "oci": r"(?!latest)[\w.-]*\d[\w.-]*|([\w.-]*)@sha256:[0-9a-f]{64}",
}
_ARCHIVE = r"(?i).*\.(tgz|tar|gz|whl|zip)"

_NAMES_A_VALUE = r"(?i)(\bport|path|dir|directory|file|url|host|\bid|name|level|transport|timeout|config)s?$"
_DESCRIBES_A_SWITCH = (
    r"(?i)(use|run|start|enable|disable|allow|skip|turn|force)s? (?!this|the given)|flag |whether "
)


@frozen
class Recipe:
    # A key of LAUNCHERS, "http" or "sse".
    kind: str
    # The package's name, or the URL with its {variables}.
    package: str
    version: str
    settings: Sequence[Setting]
    # The options and variables that could choose other code.
    left_out: Sequence[str] = ()
    # Where the package comes from, if the entry says so.
    feed: str = ""

    @property
    def feed_options(self) -> list[str]:
        return feeds.options(self.kind, self.package, self.feed)

    @property
    def launcher(self) -> str | None:
        return LAUNCHERS.get(self.kind)

    @property
    def inputs(self) -> list[Input]:
        """Inputs with one key share their value."""
        merged: dict[str, Input] = {}
        for each in (each for setting in self.settings for each in setting.inputs):
            first = merged.setdefault(each.key, each)
            merged[each.key] = replace(
                first,
                is_required=first.is_required or each.is_required,
                is_secret=first.is_secret or each.is_secret,
            )
        return list(merged.values())

    @property
    def argument(self) -> str:
        """The package at its exact version, as its launcher takes it."""
        separator = "@" if self.kind != "oci" else "" if self.version.startswith("@") else ":"
        return f"{self.package}{separator}{self.version}"

    def _words(self, place: str, answers: Mapping[str, Sequence[str]]) -> Iterator[str]:
        for setting in (setting for setting in self.settings if setting.place == place):
            for value in setting.values(answers):
                if setting.name.endswith("="):
                    yield setting.name + value
                elif not setting.is_flag:
                    yield from filter(None, (setting.name, value))
                elif value == "true":
                    yield setting.name

    def _pairs(self, place: str, answers: Mapping[str, Sequence[str]]) -> dict[str, str]:
        return {
            each.name: value
            for each in self.settings
            if each.place == place
            for value in each.values(answers)
        }

    def wider_rights(self, answers: Mapping[str, Sequence[str]]) -> list[str]:
        return [
            f"{f'{setting.name} {value}'.strip()} gives the container {launcher_options.WIDER_RIGHTS[setting.name]}"
            for setting in self.settings
            if setting.place == "launcher" and setting.name in launcher_options.WIDER_RIGHTS
            for value in setting.values(answers)
        ]

    def entry(self, answers: Mapping[str, Sequence[str]]) -> dict[str, Any]:
        """`answers` has every required input. A secret's answer is a reference."""
        if not self.launcher:
            return self._remote_entry(answers)
        env, own = self._pairs("env", answers), list(self._words("server", answers))
        passed = [word for name in env for word in ("-e", name)]
        args = {
            "npm": ["-y", *self.feed_options, self.argument, *own],
            "pypi": [*self.feed_options, self.argument, *own],
            "nuget": [self.argument, "--yes", *self.feed_options, *(["--", *own] if own else [])],
            "oci": ["run", "-i", "--rm", *self._words("launcher", answers), *passed, self.argument, *own],
        }
        return {"command": self.launcher, "args": args[self.kind], "env": env}

    def _remote_entry(self, answers: Mapping[str, Sequence[str]]) -> dict[str, Any]:
        headers = self._pairs("headers", answers)
        for setting in self.settings:
            # Such a header has no value to show its scheme. Nearly all of them mean a bearer token.
            is_bare = (
                setting.name.lower() == "authorization" and len(setting.parts) == len(setting.inputs) == 1
            )
            if (
                is_bare
                and " " not in headers.get(setting.name, " ")
                and not _is_other_scheme(setting.inputs[0])
            ):
                headers[setting.name] = f"Bearer {headers[setting.name]}"
        entry = {"url": self._pairs("url", answers)[""], "transport": self.kind, "headers": headers}
        Remote("", headers=dict(headers)).name_header_variables(entry)
        return entry


def _is_other_scheme(header: Input) -> bool:
    about = header.description.lower()
    return "basic" in about and "bearer" not in about


@dataclass
class Choices:
    """All the ways that an entry offers."""

    recipes: list[Recipe] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, entry: Entry) -> "Choices":
        choices = cls()
        for key in ("packages", "remotes"):
            for spec in objects(entry.server, key):
                try:
                    choices.recipes.append(
                        _of_package(spec, entry) if key == "packages" else _of_remote(spec)
                    )
                except UnusableError as error:
                    what = (
                        f"{excerpt(_kind_of(spec)) or 'unnamed'} package" if key == "packages" else "remote"
                    )
                    choices.refusals.append(f"its {what} is refused, as {error.message}")
        return choices


def choose(entry: Entry, via: str | None = None) -> Recipe:
    """A package whose launcher is here, or else a remote, or else any package."""
    choices, order = Choices.of(entry), [*LAUNCHERS, "http", "sse"]

    def preference(recipe: Recipe) -> tuple[int, int]:
        group = 1 if not recipe.launcher else 0 if programs.find(recipe.launcher) else 2
        return group, order.index(recipe.kind)

    if matching := [each for each in choices.recipes if via in (None, each.kind, each.launcher or "remote")]:
        return min(matching, key=preference)
    reasons = list(dict.fromkeys(choices.refusals))[:10] or ["it lists no package and no remote"]
    if offered := ", ".join(dict.fromkeys(each.kind for each in choices.recipes)):
        reasons = [f"--via takes only {offered} for it", *choices.refusals[:10]]
    raise refusal(entry, reasons)


def refusal(entry: Entry, reasons: Sequence[str]) -> McpctlError:
    hint = f"follow its own instructions{f' at {entry.link}' if entry.link else ''}, and use {hints.command('add')}"
    return McpctlError(
        Code.NOT_INSTALLABLE, f"{excerpt(entry.name)} cannot be installed: {'; '.join(reasons)}", hint
    )


def _kind_of(package: Json) -> str:
    kind = text(package, "registryType", "registryName").lower()
    return "oci" if kind == "docker" else kind


def _of_package(package: Json, entry: Entry) -> Recipe:
    kind, name, version = _kind_of(package), text(package, "identifier", "name"), text(package, "version")
    if kind not in LAUNCHERS:
        raise UnusableError("mcpctl runs only npm, PyPI, OCI and NuGet packages")
    if (text(package.get("transport"), "type") or "stdio") != "stdio":
        raise UnusableError("it serves HTTP, and has to be started by hand")
    if kind == "oci":
        name, tag = split_image(name)
        version = tag.removeprefix(":") or version
        _refuse_other_image_host(name, text(package, "registryBaseUrl"))
    if not re.fullmatch(_NAMES[kind], name, re.ASCII) or re.fullmatch(_ARCHIVE, name):
        raise UnusableError("its name is no package's name")
    if not re.fullmatch(_EXACT_VERSIONS[kind], version, re.ASCII) or re.fullmatch(_ARCHIVE, version):
        raise UnusableError(f'"{excerpt(version)}" is no exact version' if version else "it has no version")

    feed = "" if kind == "oci" or entry.is_public else feeds.of(package, kind)
    options = (launcher_options.for_docker if kind == "oci" else launcher_options.for_package)(package, name)
    declared = [
        Setting.of("env", text(spec, "name"), spec) for spec in objects(package, "environmentVariables")
    ]
    # `-e NAME` only passes on a variable that is declared as well.
    declared_names = {setting.name for setting in declared}
    more = [
        each
        for each in options.settings
        if each.place != "env" or each.name not in declared_names or not _is_bare(each)
    ]
    arguments = [_server_argument(spec) for spec in objects(package, "packageArguments")]
    settings, left_out = [], options.left_out
    for setting in (*declared, *arguments, *more):
        if setting.place == "env" and (
            chooses_code(setting.name) or not re.fullmatch(r"[A-Za-z_][\w.-]*", setting.name)
        ):
            left_out.append(setting.name)
        else:
            settings.append(setting)
    return _checked(Recipe(kind, name, version, settings, [excerpt(each) for each in left_out if each], feed))


def _is_bare(setting: Setting) -> bool:
    return [each.key for each in setting.inputs] == [setting.name]


def _server_argument(spec: Json) -> Setting:
    name, value = launcher_options.option_name(spec), text(spec, "value")
    if name and text(spec, "format") == "boolean" and value in ("true", "false"):
        return Setting("server", "", (name,) if value == "true" else ())
    if name and not value and _takes_no_value(name, spec):
        # With a description, it is a choice for the user, unless it is required.
        required = get(spec, "isRequired")
        if required is True or (required is None and not text(spec, "description")):
            return Setting("server", "", (name,))
        spec = spec | {"format": "boolean"}
    return Setting.of("server", name, spec)


def _takes_no_value(name: str, spec: Json) -> bool:
    """The schema has no word for a bare flag, so it is an option of which nothing suggests a value."""
    if re.fullmatch(r"[\w.-]+=.+", name):
        return True
    about_value = ("default", "choices", "valueHint", "placeholder", "variables", "isSecret", "isRepeated")
    if any(get(spec, key) for key in about_value) or text(spec, "format") not in ("", "string"):
        return False
    if Input.of(name.lstrip("-"), spec).is_secret or re.search(_NAMES_A_VALUE, name):
        return False
    description = text(spec, "description").strip()
    return bool(re.match(_DESCRIBES_A_SWITCH, description)) if description else not text(spec, "format")


def _refuse_other_image_host(name: str, base: str) -> None:
    """An older entry gives the host apart. Without it, the name would be someone else's image on Docker Hub."""
    host = base.partition("://")[2].partition("/")[0] or base
    if host and not f".{host}".endswith((".docker.io", ".docker.com")) and not name.startswith(f"{host}/"):
        raise UnusableError("it names its host only in registryBaseUrl, which is never passed")


def _of_remote(remote: Json) -> Recipe:
    word, url = transport_word(text(remote, "type", "transportType")), text(remote, "url").strip()
    if word not in ("streamablehttp", "http", "streamable", "sse"):
        raise UnusableError("its transport is neither Streamable HTTP nor SSE")
    if not re.match(r"https?://[^/@]+(/|\?|$)|\{", url):
        raise UnusableError("it has no plain http:// or https:// URL")
    settings = [
        Setting.of(
            "url",
            "",
            {
                "name": "url",
                "type": "positional",
                "value": url,
                "isRequired": True,
                "variables": get(remote, "variables"),
            },
        )
    ]
    left_out = []
    for spec in objects(remote, "headers"):
        if urls.is_header_name(name := text(spec, "name")) and name.lower() not in (
            *RESERVED_HEADERS,
            "host",
        ):
            settings.append(Setting.of("headers", name, spec))
        else:
            left_out.append(excerpt(name))
    return _checked(Recipe("sse" if word == "sse" else "http", url, "", settings, left_out))


def _checked(recipe: Recipe) -> Recipe:
    if len(recipe.settings) > MAX_SETTINGS:
        raise UnusableError(f"it has more than {MAX_SETTINGS:,} settings")
    if not all(is_plain(setting.name) for setting in recipe.settings):
        raise UnusableError("it refers to one of your variables")
    recipe.entry({each.key: ["1"] for each in recipe.inputs if each.is_required and each.default is None})
    return recipe
