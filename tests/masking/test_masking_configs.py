"""A config is masked by its structure, and a secret is not written into a project's file in silence."""

import json

import pytest

from support import secret_corpus


def test_planted_secrets_are_hidden_in_every_view(cli):
    entries, secrets = secret_corpus.planted(seed=0)
    for view, shown in secret_corpus.views(cli, entries).items():
        assert {name: entries[name] for name in secret_corpus.leaks(secrets, shown)} == {}, view


def test_settings_without_a_secret_are_shown_whole(cli):
    entries = {f"s{number}": entry for number, entry in enumerate(secret_corpus.HARMLESS)}
    for view, shown in secret_corpus.views(cli, entries).items():
        assert "***" not in shown, view
        assert "literal-secret" not in shown, view


def test_a_diff_masks_comments_and_shows_a_changed_secret(cli):
    text = """{
  /* "quotes", { and [ in a
     long comment */
  "servers": {"a": {"command": "x", "env": { // token: s3cret-2
    /* "args": ["--token",
       "s3cret-3"], */
    "DB_PASSWORD": "\\u00e9\\"s3cret-4", "LEVEL": "debug"
  }}}
}
"""
    cli.write(cli.config, text)
    diff = cli("set", "a", 'env.DB_PASSWORD=new"s3cret-5', "--dry-run", "--json").json["diff"].splitlines()
    assert diff[2:] == [
        "@@ -4,6 +4,6 @@",
        '   "servers": {"a": {"command": "x", "env": { // token: ***',
        '     /* "args": ["--token",',
        '        "***"], */',
        '-    "DB_PASSWORD": "***", "LEVEL": "debug"',
        '+    "DB_PASSWORD": "***", "LEVEL": "debug"',
        "   }}}",
        " }",
    ]


def test_a_toml_diff_masks_a_string_that_starts_above_what_is_shown(cli):
    key = "\n".join(["s3cret"] * 300)
    text = (
        f'[mcp_servers.old]\ncommand = "x"\n\n[mcp_servers.old.env]\nPASSWORD = """\n{key}""" # pwd=s3cret\n'
    )
    file = cli.write(cli.user_home / ".codex" / "config.toml", text)
    cli.servers(new={"command": "y"})
    shown = cli("export", "codex", "--dry-run", "--file", file).out
    assert " ***\n ***" in shown
    assert "s3cret" not in shown


@pytest.mark.parametrize(
    "command",
    [
        "add b --project --env API_KEY=s3cret-value -- x",
        "set a --project env.API_KEY=s3cret-value",
        "import paste.json --project",
        "export claude-code --write --project",
    ],
)
def test_a_secret_for_a_projects_file_is_neither_written_nor_shown(cli, command):
    entry = {"command": "x", "env": {"API_KEY": "s3cret-value"}}
    cli.servers(mine=entry)
    cli.write(cli.workspace / "paste.json", json.dumps({"mcpServers": {"pasted": entry}}))
    cli.write(cli.workspace / ".codewhale" / "mcp.json", '{"servers": {"a": {"command": "x"}}}')
    is_export = command.startswith("export")
    shown = cli(*command.split(), code=0 if is_export else 1).text
    assert ("mcpctl proxy" if is_export else "[literal-secret]") in shown
    written = [path for path in cli.workspace.rglob("*.json") if path.name != "paste.json"]
    assert "s3cret" not in shown + "".join(path.read_text("utf-8") for path in written)


def test_an_export_to_the_users_own_file_has_no_such_warning(cli):
    cli.servers(mine={"command": "x", "env": {"API_KEY": "s3cret-value"}})
    (cli.user_home / ".git").mkdir()
    assert cli("export", "cursor", "--write").err == ""


def test_text_that_never_closes_what_it_opens_is_scanned_in_one_pass(cli):
    """A pattern that read to the end from each opening would miss the deadline."""
    units = [";pwd={", ' \\"a', "token=", "://a:", "${A:-", "sk-"]
    cli.servers(s={"command": "x", "env": {f"V{n}": " -x @" + unit * 60_000 for n, unit in enumerate(units)}})
    assert cli("list", "--json").json["servers"][0]["name"] == "s"
