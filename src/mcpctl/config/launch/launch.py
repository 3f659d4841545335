"""Working out exactly how a local server would be started: program, arguments, folder, environment."""

import os
import re
import time
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from mcpctl import masking
from mcpctl.base import programs
from mcpctl.base.paths import current_folder, display_path
from mcpctl.config.launch import env_file, program_advice
from mcpctl.config.model import Server
from mcpctl.config.secrets import for_masking, stored_secrets
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables.expand import Expander
from mcpctl.errors import Code, McpctlError

GATEWAYS_VARIABLE = "MCPCTL_GATEWAYS"

# Codewhale's allow-list, so that a server which works here works there.
_INHERITED_NAMES = """
    PATH HOME USER USERNAME LOGNAME SHELL TERM COLORTERM NO_COLOR FORCE_COLOR TMPDIR TMP TEMP
    LANG LANGUAGE __CF_USER_TEXT_ENCODING
    DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_RUNTIME_DIR XDG_SESSION_TYPE DBUS_SESSION_BUS_ADDRESS
    HTTP_PROXY HTTPS_PROXY ALL_PROXY FTP_PROXY NO_PROXY
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
    AWS_PROFILE AWS_REGION AWS_DEFAULT_REGION AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE
    NVM_DIR NVM_BIN NVM_INC VOLTA_HOME COREPACK_HOME NODE_PATH NODE_OPTIONS NODE_EXTRA_CA_CERTS
    PYTHONPATH PYTHONHOME PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONIOENCODING PYTHONUTF8
    VIRTUAL_ENV POETRY_HOME PIPX_HOME PIPX_BIN_DIR CONDA_PREFIX CONDA_DEFAULT_ENV
    GEM_HOME GEM_PATH BUNDLE_PATH BUNDLE_GEMFILE JAVA_HOME NUGET_PACKAGES NUGET_HTTP_CACHE_PATH
    RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS RUSTDOCFLAGS RUSTC_WRAPPER
    RUST_BACKTRACE RUST_LOG RUST_MIN_STACK RUST_TEST_THREADS
    GOPATH GOROOT GOBIN GOFLAGS GOCACHE GOMODCACHE GOTOOLCHAIN GO111MODULE
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT OS USERPROFILE USERDOMAIN HOMEDRIVE HOMEPATH
    APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432
    COMMONPROGRAMFILES COMMONPROGRAMFILES(X86) COMMONPROGRAMW6432
    PROCESSOR_ARCHITECTURE NUMBER_OF_PROCESSORS LIB LIBPATH INCLUDE
"""
_INHERITED = frozenset(_INHERITED_NAMES.split())
_INHERITED_PREFIXES = ("LC_", "NPM_CONFIG_", "UV_")
_INHERITED_UNLESS_SECRET = re.compile(
    r"CARGO_(?!REGISTR)\w+|DOTNET_\w+" + (r"|.+_(ROOT|DIR|HOME|PATHS?)|.*SDKROOT" if os.name == "nt" else ""),
)


class Launch(NamedTuple):
    argv: tuple[str, ...]
    env: Mapping[str, str]
    cwd: Path
    # The variables that its env file gave.
    from_file: tuple[str, ...] = ()


def is_inherited(name: str) -> bool:
    return name.upper() in _INHERITED or name.upper().startswith(_INHERITED_PREFIXES)


@cache
def _inherited_environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if is_inherited(name)
        or name == GATEWAYS_VARIABLE
        or (_INHERITED_UNLESS_SECRET.fullmatch(name.upper()) and not masking.is_secret_name(name))
    }


@cache
def remember_inherited() -> None:
    """A server may repeat them. This is slow, so it is left until a server with a head start is running."""
    found = masking.find_in_setting(_inherited_environment())
    masking.remember_found(found)
    # A daemon tells its callers of these.
    masking.remembered.update(secret.value for secret in found)


def environment(
    server_env: Mapping[str, str], of_client: Mapping[str, str] | None = None
) -> Mapping[str, str]:
    if of_client is not None:
        for_masking.remember_environment(of_client)
    inherited = _inherited_environment() if of_client is None else of_client
    if not server_env:
        return inherited
    overridden = {name.upper() for name in server_env}
    kept = {name: value for name, value in inherited.items() if name.upper() not in overridden}
    return kept | dict(server_env)


def prepare(server: Server, stdio: Stdio, workspace: Path) -> Launch:
    expander = Expander.of(server, workspace)
    from_file = env_file.read(server, workspace)
    if stdio.env_file:
        stored_secrets.require_still_allowed(server, from_file)
    env = environment(from_file | expander.mapping(stdio.env, "env"), server.client_environment)
    cwd = working_folder(server, stdio, workspace)
    program = find_program(server, stdio, expander, env, cwd)
    return Launch((program, *expander.arguments(stdio.args, stdio.env)), env, cwd, tuple(from_file))


def working_folder(server: Server, stdio: Stdio, workspace: Path) -> Path:
    in_project = server.origin.scope == "project"
    base = server.workspace(current_folder())
    if not stdio.cwd:
        if not os.path.isdir(base):
            hint = server.advise("create it, or name another folder", "cwd=FOLDER")
            raise McpctlError(Code.BAD_CWD, f"its folder {base} no longer exists", hint)
        return base
    folder = base / os.path.expanduser(
        Expander.of(server, workspace).without_store().required(stdio.cwd, "cwd")
    )
    if not os.path.isdir(folder) or not os.access(folder, os.X_OK):
        state = "is not a folder that can be entered" if os.path.exists(folder) else "does not exist"
        hint = server.advise("create it, or name another folder", "cwd=FOLDER")
        raise McpctlError(Code.BAD_CWD, f"the cwd {stdio.cwd} {state}", hint)
    if in_project and not folder.resolve().is_relative_to(base):
        hint = server.advise("a project's server must start inside the project", "--unset", "cwd")
        raise McpctlError(Code.BAD_CWD, f"the cwd {stdio.cwd} is outside the workspace", hint)
    return folder


@cache
def _display_search_path(search_path: str) -> str:
    folders = list(dict.fromkeys(search_path.split(os.pathsep)))
    return os.pathsep.join(display_path(Path(folder)) for folder in folders)


def command_line_error(server: Server, stdio: Stdio) -> McpctlError | None:
    """An error if "command" holds arguments too, as in "npx -y pkg". A path with spaces is accepted."""
    command = stdio.command
    first, *rest = command.split() or [""]
    is_path = "/" in first or "\\" in first
    if not rest or os.path.exists(command):
        return None
    if is_path and not (os.path.isfile(first) or any(re.match(r"--?\w|[./~]", word) for word in rest)):
        return None
    hint = program_advice.for_command_line(server, stdio)
    hint = hint or 'keep only the program in "command"; the rest goes in "args"'
    return McpctlError(Code.COMMAND_LINE, '"command" holds a whole command line', hint)


@lru_cache(maxsize=256)
def _find(command: str, search_path: str, _second: int) -> str | None:
    """Cached, as many servers share a launcher. `_second` expires the cache, so a new install is seen."""
    return programs.find(command, search_path)


def find_program(server: Server, stdio: Stdio, expander: Expander, env: Mapping[str, str], cwd: Path) -> str:
    """Resolve the command as the child's own PATH would, with PATHEXT on Windows.

    Messages quote it unexpanded: an untrusted file must not leak a variable's value into a log.
    """
    command = stdio.command
    search_path = next((value for name, value in env.items() if name.upper() == "PATH"), os.defpath)
    expanded = expander.without_store().required(command, '"command"')
    has_folder = bool(os.path.dirname(expanded))
    candidate = os.path.join(cwd, os.path.expanduser(expanded)) if has_folder else expanded
    if "\0" in candidate + search_path:
        raise McpctlError(Code.COMMAND_NOT_FOUND, "the command or PATH holds a NUL character", "remove it")
    if found := _find(candidate, search_path, int(time.monotonic())):
        return found
    if programs.is_present(candidate, search_path):
        message = f"{command} is not an executable file"
        raise McpctlError(Code.NOT_EXECUTABLE, message, programs.NOT_EXECUTABLE_HINT)
    if problem := command_line_error(server, stdio):
        raise problem
    advice = program_advice.for_missing_program(server, stdio, search_path)
    if has_folder:
        hint = advice or server.advise("correct the path", "command=PROGRAM")
        raise McpctlError(Code.COMMAND_NOT_FOUND, f"{command} does not exist", hint)
    install = f"install {program_advice.what_to_install(command)}, or give its full path"
    hint = server.advise(install, "command=PROGRAM")
    if search_path == os.environ.get("PATH"):
        hint += f"\nPATH is {_display_search_path(search_path)}"
    raise McpctlError(Code.COMMAND_NOT_FOUND, f'the command "{command}" is not on PATH', advice or hint)
