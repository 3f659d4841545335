from pathlib import Path

from mcpctl.config.dialects.base import APPROVAL, BASIC, Dialect, Key, same
from mcpctl.config.dialects.vscode import profile_folders


def _user_files() -> list[Path]:
    folders = [profile / "globalStorage" / "saoudrizwan.claude-dev" for profile in profile_folders()]
    return [
        folder / "settings" / "cline_mcp_settings.json"
        for folder in (Path.home() / ".cline" / "data", *folders)
    ]


DIALECT = Dialect(
    "cline",
    _user_files,
    project_files=(),
    path_pattern=r"cline[^/]*",
    keys={**BASIC, **same("cwd", "disabled"), "execute_timeout": Key("timeout")},
    types={"stdio": "stdio", "http": "streamableHttp", "sse": "sse"},
    syntax="env",
    bare_url="sse",
    ignored_keys={"autoApprove": APPROVAL, "alwaysAllow": APPROVAL},
    markers=("autoApprove", "alwaysAllow", "transportType", "streamableHttp"),
)
