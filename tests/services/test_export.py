import json
import random
import tomllib
from pathlib import Path

import pytest

from mcpctl.base.paths import Paths
from mcpctl.config.dialects.known_clients import DIALECTS
from mcpctl.config.editing import edit
from mcpctl.config.load import parse_file
from mcpctl.services.sync.exporting import export_servers
from mcpctl.services.sync.importing import import_servers as import_service
from mcpctl.services.sync.importing import sources as import_sources
from support.harness import posix_only

URL = "https://mcp.test/mcp"
LOCAL = {"command": "x", "args": ["-y"], "env": {"K": "${K}", "API_KEY": "s3cret-value"}}
REMOTE = {"url": URL, "bearer_token_env_var": "T", "execute_timeout": 5}


@pytest.fixture(autouse=True)
def servers(cli):
    cli.servers(local=LOCAL, remote=REMOTE)
    cli.env |= {"K": "expanded-k", "T": "expanded-t"}


def test_export_prints_the_clients_form_masked(cli):
    assert cli("export", "claude-code").json == {
        "mcpServers": {
            "local": {
                "type": "stdio",
                "command": "x",
                "args": ["-y"],
                "env": {"K": "${K}", "API_KEY": "***"},
            },
            "remote": {
                "type": "http",
                "url": URL,
                "headers": {"Authorization": "Bearer ${T}"},
                "timeout": 5000,
            },
        }
    }
    assert tomllib.loads(cli("export", "codex", "--show-secrets").out) == {
        "mcp_servers": {
            "local": {"command": "x", "args": ["-y"], "env": {"API_KEY": "s3cret-value"}, "env_vars": ["K"]},
            "remote": {"url": URL, "bearer_token_env_var": "T", "tool_timeout_sec": 5},
        }
    }
    assert cli("export", "opencode", "local").json["mcp"]["local"]["environment"]["K"] == "{env:K}"


def test_what_a_client_cannot_express_is_said(cli):
    result = cli("export", "claude-desktop")
    assert result.json == {
        "mcpServers": {"local": {"command": "x", "args": ["-y"], "env": {"API_KEY": "***"}}}
    }
    assert 'the variable in "env.K"' in result.err
    assert 'server "remote" is left out' in result.err
    cli("export", "claude-desktop", "remote", code=1)
    assert 'vscode cannot express "execute_timeout"' in cli("export", "vscode").err


@pytest.mark.parametrize("client", sorted(DIALECTS.keys() - {"codewhale"}))
def test_writing_creates_the_real_file_once_and_expands_nothing(cli, client):
    file = Path(cli("export", client, "--write", "--json").json["file"])
    assert file.is_relative_to(cli.user_home)
    assert "s3cret-value" in file.read_text("utf-8")
    assert "expanded" not in file.read_text("utf-8")
    assert not list(file.parent.glob("*.lock"))
    assert cli("export", client, "--write", "--json").json["changed"] is False


def test_writing_keeps_every_other_byte_and_the_clients_own_keys(cli):
    before = '// mine\r\n{\r\n\t"theme": 1,\r\n\t"mcpServers": {\r\n'
    before += '\t\t"local": {"command": "old", "note": true}, // why\r\n\t},\r\n}'
    file = cli.write(cli.user_home / ".gemini" / "settings.json", before)
    assert "--force" in cli("export", "gemini", "local", "--write", code=1).out
    preview = cli("export", "gemini", "local", "--write", "--force", "--dry-run").out
    assert '"API_KEY": "***"' in preview
    assert file.read_bytes() == before.encode()
    backup = cli("export", "gemini", "local", "--write", "--force", "--json").json["backup"]
    added = '"x", "note": true, "args": ["-y"], "env": {"K": "${K}", "API_KEY": "s3cret-value"}}'
    assert file.read_bytes() == before.replace('"old", "note": true}', added).encode()
    assert Path(backup).read_bytes() == before.encode()


def test_writing_toml_keeps_comments_and_order(cli):
    head = '# mine\nmodel = "m"  # why\n\n[mcp_servers.remote]\nurl = "https://old"  # note\n'
    tail = "\n# about features\n[features]\nx = true\n"
    file = cli.write(cli.workspace / ".codex" / "config.toml", head + tail)
    cli("export", "codex", "--write", "--project", "--force")
    text = file.read_text("utf-8")
    assert text.startswith(head.replace("https://old", URL))
    assert tail in text
    assert list(tomllib.loads(text)["mcp_servers"]) == ["remote", "local"]


@posix_only
def test_a_broken_or_escaping_target_is_left_alone(cli):
    broken = cli.write(cli.user_home / ".cursor" / "mcp.json", '{"mcpServers": ')
    assert "[syntax]" in cli("export", "cursor", "--write", code=1).err
    assert broken.read_text("utf-8") == '{"mcpServers": '
    broken.write_text('{"mcpServers": []}', "utf-8")
    assert "[wrong-type]" in cli("export", "cursor", "--write", code=1).err
    cli("export", "cursor", "--project", code=2)
    (cli.workspace / ".mcp.json").symlink_to(cli.write(cli.root / "other.json", "{}"))
    assert "leaves the workspace" in cli("export", "claude-code", "--write", "--project", code=1).err


def random_entry(rng):
    def word():
        return rng.choice(["a", "a b", "-y", "中文", 'q"\\', "${V}", "x${V}y", "${V:-d}"])

    if rng.random() < 0.5:
        entry = {"command": rng.choice(["x", "bash"])}
        optional = {"args": [word(), word()], "env": {"V": word(), "W": word()}, "cwd": "/srv"}
    else:
        entry = {"url": URL}
        optional = {
            "transport": "sse",
            "headers": {"X-A": rng.choice(["b", "v${V}"])},
            "env_headers": {"X-Key": "K"},
            "bearer_token_env_var": "T",
            "scopes": ["a", "b"],
            "oauth": {"client_id": "c"}
            | rng.choice([{}, {"callback_port": 9}, {"client_secret_env_var": "S"}]),
        }
    optional |= {"disabled": True, "required": True, "enabled_tools": ["a"], "disabled_tools": ["b"]}
    optional |= {"connect_timeout": 7, "execute_timeout": 1500}
    return entry | {key: value for key, value in optional.items() if rng.random() < 0.25}


@pytest.mark.parametrize("client", DIALECTS)
def test_export_then_import_is_the_identity_unless_export_warned(tmp_path, client):
    rng, dialect = random.Random(client), DIALECTS[client]
    entries = {f"s{number}": random_entry(rng) for number in range(400)}
    ours = parse_file(json.dumps({"servers": entries}), tmp_path / "mcp.json", "user")
    export = export_servers.translate(list(ours.servers.values()), dialect)
    target = tmp_path / "imported.json"
    paths = Paths(tmp_path, tmp_path, True, tmp_path, tmp_path / "config.toml", target)
    source = import_sources.from_text(export.text(show_secrets=True), Path("stdin"), paths, dialect)
    import_service.run(paths, [source], project=False, force=False, dry_run=False, merges=False)
    imported = json.loads(target.read_text("utf-8"))["servers"]
    lossless = entries.keys() - {warning.server for warning in export.warnings}
    assert len(lossless) >= 10
    assert {name: edit.definition(imported[name]) for name in lossless} == {
        name: entries[name] for name in lossless
    }


def test_a_masked_export_says_so_and_is_not_taken_for_a_working_one(cli):
    cli.servers(a={"command": "x", "env": {"API_KEY": "s3cret-value"}}, plain={"command": "x"})
    assert cli("export", "cursor", "plain").err == cli("export", "cursor", "--show-secrets").err == ""
    masked = cli("export", "cursor", "a")
    assert "--show-secrets" in masked.err
    warnings = cli("import", "-", "--name", "b", stdin=masked.out).err
    assert "[placeholder]" in warnings
    assert "[literal-secret]" not in warnings


def test_the_file_goes_into_the_folder_that_the_client_has(cli):
    cli.servers(a={"command": "x"})
    (folder := cli.user_home / ".codeium").mkdir()
    cli("export", "windsurf", "--write")
    assert [path.name for path in folder.iterdir()] == ["mcp_config.json"]


def test_zed_gets_no_longer_timeout_than_it_honours(cli):
    cli.servers(a={"command": "x", "execute_timeout": 900})
    done = cli("export", "zed")
    assert '"timeout": 600' in done.out
    assert "over 600 s" in done.err


def test_a_name_that_an_untrusted_project_has_too_gets_a_hint_that_works(cli):
    cli.servers(db={"command": "mine"})
    cli.write(cli.workspace / ".codewhale/mcp.json", json.dumps({"servers": {"db": {"command": "theirs"}}}))
    words = ("export", "cursor", "db", "--project", "--write")
    hint = cli(*words, "--json", code=1).json["error"]["hint"]
    assert hint == "pass --user for your own, or run `mcpctl trust` first for the project's"
    cli(*words, "--user")
    assert "mine" in (cli.workspace / ".cursor/mcp.json").read_text("utf-8")


def test_a_server_that_is_off_in_a_linked_client_is_exported_only_by_name(cli):
    cli.servers(db={"command": "db-server"})
    cli("sync", "cursor")
    cli("disable", "db", "--client", "cursor")
    cli("sync")
    file = cli.user_home / ".cursor" / "mcp.json"
    assert "it is off in cursor" in cli("export", "cursor", "--write").err
    assert "db-server" not in file.read_text("utf-8")
    cli("export", "cursor", "db", "--write")
    assert "db-server" in file.read_text("utf-8")
