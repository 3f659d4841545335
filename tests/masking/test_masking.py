import pytest

from support.fakes import always, fake
from support.servers.fake import tool

# Assembled here, so that secret scanners do not take this file for a leak.
SHAPED = "ghp_" + "a1B2" * 9
JWT = ".".join(["eyJ" + "hbGciOiJIUzI1NiJ9", "eyJ" + "zdWIiOiIxMjMifQ", "c2lnbmF0dXJl"])


@pytest.fixture
def planted(cli, web):
    """Secrets in every place, and servers that repeat them."""
    said = "$DB_PASSWORD $FROM_VARIABLE $PLAIN arg-s3cret eq-s3cret dsn-s3cret password=unknown-s3cret ready"
    env = {"DB_PASSWORD": "env-s3cret", "FROM_VARIABLE": "${MY_TOKEN}", "PLAIN": SHAPED, "LEVEL": "debug"}
    script = cli.write(
        cli.root / "crash.json", f'{{"stderr": "{said}", "banner": "env-s3cret\\n", "exit": 3}}'
    )
    crash = fake({"env": env})
    crash["args"][1:] = [
        str(script),
        "--api-key",
        "arg-s3cret",
        "--token=eq-s3cret",
        "pg://u:dsn-s3cret@db/x",
        JWT,
    ]
    remote = web(always(500, "header-s3cret query-s3cret bearer-s3cret url-s3cret"))
    cli.servers(
        crash=crash,
        chatty=fake(tools=[tool("t", description="uses env-s3cret")]),
        remote={
            "url": remote.url.replace("//", "//user:url-s3cret@") + "?page=2&access_token=query-s3cret",
            "headers": {"X-Api-Key": "header-s3cret", "X-Team": "blue"},
            "bearer_token_env_var": "BEARER",
        },
        pasted={"url": remote.url, "bearer_token_env_var": "pasted-s3cret"},
    )
    cli.env |= {"MY_TOKEN": "variable-s3cret", "BEARER": "bearer-s3cret"}


def written_files(cli):
    """All but the file where the secrets were planted, and its backups."""
    paths = [path for path in cli.user_home.rglob("*") if path.is_file() and "mcp.json" not in path.name]
    return {path.name: path.read_text("utf-8") for path in paths}


def assert_no_secret(*texts):
    for secret in ("s3cret", SHAPED, JWT):
        assert secret not in "".join(texts)


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"{command} {flag}"
            for command in ("list", "get crash", "get remote", "get pasted", "tools", "validate --all")
            for flag in ("--json", "--verbose")
        ),
        *(f"validate --all --verbose --format {form}" for form in ("github", "sarif", "junit")),
        "call crash anything --verbose",
        "call remote anything --json",
        "resources --verbose",
        "export cursor",
        "export codex --dry-run",
    ],
)
@pytest.mark.usefixtures("planted")
def test_no_secret_is_shown_or_stored(cli, command):
    shown = cli(*command.split(), code=None).text
    assert "***" in shown
    assert_no_secret(shown, *written_files(cli).values())


@pytest.mark.usefixtures("planted")
def test_no_secret_is_in_the_cache_or_the_lock_file(cli):
    cli("disable", "crash", "remote", "pasted")
    shown = cli("lock", "--verbose").text + cli("tools", "--cached").text
    written = written_files(cli)
    cache = next(cli.home.glob("mcpctl/cache/*.json"))
    assert ["uses ***" in written[name] for name in (cache.name, "mcp.lock.json")] == [True, True]
    assert_no_secret(shown, *written.values())


@pytest.mark.usefixtures("planted")
def test_other_values_are_shown_and_secrets_on_request(cli):
    assert cli("get", "crash", "--json").json["definition"]["env"] == {
        "DB_PASSWORD": "***",
        "FROM_VARIABLE": "${MY_TOKEN}",
        "PLAIN": "***",
        "LEVEL": "debug",
    }
    assert cli("get", "remote", "--json").json["target"].endswith("/mcp?page=2&access_token=***")
    assert cli.status("crash", code=1)["error"]["stderr"] == "*** *** *** *** *** *** password=*** ready"
    assert "env-s3cret" in cli("get", "crash", "--show-secrets").out
    assert "arg-s3cret" in cli("list", "--show-secrets", "--json").out


def test_a_weak_password_does_not_garble_names(cli):
    env = {"PGPASSWORD": "postgres", "PIN_TOKEN": "1", "MAX_TOKENS": "4096", "TOKEN_FILE": "/run/t"}
    cli.servers(postgres=fake({"env": env}))
    shown = cli("get", "postgres", "--json").json["definition"]["env"]
    assert shown == env | {"PGPASSWORD": "***", "PIN_TOKEN": "***"}
    assert cli("tools", "--json").json["tools"][0]["name"] == "mcp_postgres_echo"


def test_a_usage_or_syntax_error_does_not_quote_a_secret(cli):
    assert "s3cret" not in cli("list", "API_KEY=typed-s3cret", code=2).text
    cli.write(cli.config, '{"servers": {"a": {"env": {"API_KEY": unquoted-s3cret}}}}')
    assert "s3cret" not in cli("list", code=1).text


def test_ordinary_settings_and_words_stay_readable(cli):
    env = {"AUTH_PROVIDER": "github", "TOKEN_FORMAT": "json", "PRIMARY_KEY": "name", "DB_PASSWORD": "search"}
    cli.servers(s=fake({"env": env}, tools=[tool("github_search")]))
    assert cli("get", "s", "--json").json["definition"]["env"] == env | {"DB_PASSWORD": "***"}
    assert cli("tools", "--json").json["tools"][0]["name"] == "mcp_s_github_search"


def test_passwords_in_their_many_forms(cli):
    env = ["A=pg://u:s3/cret@h/x", "B=u:s3cret@tcp(h:1)/db", "C=Server=x;Pwd=my s3cret;"]
    flags = [word for pair in env for word in ("--env", pair)]
    result = cli("add", "s", "--dry-run", *flags, "--", "x", "-u", "me:s3cret-4", "--password", "q1")
    assert result.err.count("[literal-secret]") == 5
    assert "cret" not in result.out
    assert "q1" not in result.out


def test_a_kept_server_does_not_show_a_password_that_it_inherited(cli):
    cli.env["HTTPS_PROXY"] = "http://me:correcthorsebattery@proxy.example.test"
    cli.servers(
        s=fake(script={"tools/call": [{"error": {"code": -1, "message": "no to correcthorsebattery"}}]})
    )
    cli("start", "s")
    assert "no to ***" in cli("call", "s", "echo", code=1).err
