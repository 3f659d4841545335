"""Findings that need more of a file than one server's entry."""

import json

TOKEN = "ghp_" + "a1B2" * 9


def lines_of(result, code):
    return [found["line"] for found in result.json["diagnostics"] if found["code"] == code]


def test_a_secret_is_found_wherever_it_is_and_talk_of_one_is_not(cli):
    lines = [
        f"// was {TOKEN}",
        "// token: required. Get a token: https://example.com/tokens, and set api_key=MY_API_KEY",
        "/* for staging,",
        "   password=hunter2x9 */",
        '{"inputs": [',
        f'  {{"id": "a", "default": "{TOKEN}"}},',
        '  {"id": "b", "password": true, "default": "swordfish"},',
        '  {"id": "api-key", "default": "k8Zq2x77Lp"},',
        '  {"id": "c", "password": true, "default": "", "description": "Token: paste it here"},',
        '  {"id": "region", "default": "eu-west-1"},',
        '  {"id": "d", "password": true, "default": "<your-token>"}],',
        f' "notes": ["{TOKEN}"],',
        ' "servers": {',
        f'  "ws": {{"type": "ws", "url": "wss://a.invalid", "headers": {{"X-Key": "{TOKEN}"}}}},',
        f'  "s": {{"command": "x", "env": {{"K": "{TOKEN}"}}}}}}}}',
    ]
    file = cli.write(cli.workspace / ".vscode" / "mcp.json", "\n".join(lines))
    result = cli("validate", file, "--json")
    assert lines_of(result, "literal-secret") == [1, 4, 6, 7, 8, 12, 14, 15]
    assert not any(secret in result.text for secret in (TOKEN, "hunter2x9", "swordfish", "k8Zq2x77Lp"))


def test_so_it_is_in_toml_and_in_our_own_file(cli):
    text = f'max_output_tokens = 100000\n[model_providers.a]\nenv_key = "A_KEY"\nname = "#" # {TOKEN}\n'
    codex = cli.write(cli.workspace / ".codex" / "config.toml", f'{text}bearer_token = "k8Zq2x77Lp"\n')
    cli.write(cli.config, f'{{"servers": {{\n// "env": {{"K": "{TOKEN}"}}\n}}}}')
    assert lines_of(cli("validate", codex, cli.config, "--json"), "literal-secret") == [4, 5, 2]


def test_an_input_must_be_defined(cli):
    servers = {name: {"command": "x", "args": [f"${{input:{name}}}"]} for name in ("token", "tokne")}
    inputs = [{"id": "token", "type": "promptString"}]
    folder = cli.workspace / ".vscode"
    files = [
        cli.write(folder / "mcp.json", json.dumps({"inputs": inputs, "servers": servers})),
        cli.write(folder / "settings.json", json.dumps({"mcp": {"inputs": inputs, "servers": servers}})),
    ]
    found = cli("validate", *files, "--json").json["diagnostics"]
    assert [(f["server"], f["hint"]) for f in found if f["code"] == "client-variable"] == [
        ("tokne", 'did you mean "token"?')
    ] * 2
