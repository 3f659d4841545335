import json

import pytest

from support.harness import posix_only
from support.registry import item, package, remote
from support.terminal import Terminal

SECRET = "Zx81kQp0vLm3Tt7YbN42"
NAME = "com.acme/mcp"
KEY = {"name": "API_KEY", "isRequired": True, "description": "From the settings page"}
TEAM = {"type": "named", "name": "team", "isRequired": True, "choices": ["red", "blue"]}


def named(name, value=None, **more):
    return {"type": "named", "name": name, "value": value, **more}


def positional(value):
    return {"type": "positional", "value": value}


@pytest.fixture
def install(cli, registry):
    def run(*args, code=0, env=None, **server):
        registry.items = [item(NAME, **server)]
        return cli("install", NAME, "--yes", "--json", *args, code=code, env=env).json

    return run


@pytest.mark.parametrize(
    ("given", "line"),
    [
        (package("@acme/mcp", "1.2.3"), "npx -y @acme/mcp@1.2.3 serve"),
        (package("acme", "1.2.post1", "pypi"), "uvx acme@1.2.post1 serve"),
        (package("Acme.Mcp", "1.2.3", "nuget"), "dnx Acme.Mcp@1.2.3 --yes -- serve"),
        (
            package("example.com:5000/acme:1.2", "9", "oci"),
            "docker run -i --rm -e A example.com:5000/acme:1.2 serve",
        ),
        ({"registry_name": "docker", "name": "a/b", "version": "2"}, "docker run -i --rm -e A a/b:2 serve"),
    ],
)
def test_each_kind_of_package_runs_at_its_exact_version(cli, install, given, line):
    variables = [{"name": "A", "value": "{time}"}, {"name": "OPTIONAL", "default": "x"}]
    done = install(
        packages=[given | {"packageArguments": [positional("serve")], "environmentVariables": variables}]
    )
    command, *args = line.split()
    assert cli.entries() == {"acme": {"command": command, "args": args, "env": {"A": "{time}"}}}
    assert (done["result"], done["registry_name"], done["version"]) == ("added", NAME, "1.0.0")


def test_a_remote_gets_its_variables_and_a_reference_for_each_secret(cli, install):
    headers = [
        {"name": "Authorization", "isRequired": True},
        {"name": "X-Key", "value": "{api_key}"},
        {"name": "X-Token"},
    ]
    server = {
        "remotes": [remote("https://{host}/{path}", variables={"path": {"default": "mcp"}}, headers=headers)]
    }
    assert install(code=2, **server)["error"]["hint"] == "--input host=VALUE"
    done = install("--input", "host=example.com", env={"MCP_ACME_TOKEN": "mine"}, **server)
    assert done["missing_secrets"] == ["MCP_ACME_TOKEN_2", "MCP_ACME_API_KEY"]
    assert "`mcpctl secret set MCP_ACME_API_KEY`" in str(done["diagnostics"])
    assert cli.entries()["acme"] == {
        "url": "https://example.com/mcp",
        "env_headers": {"X-Key": "MCP_ACME_API_KEY"},
        "bearer_token_env_var": "MCP_ACME_TOKEN_2",
    }
    assert install("--input", "host=example.com", **server)["result"] == "unchanged"


def test_inputs_are_checked_and_a_secret_is_taken_only_as_a_reference(cli, install):
    arguments = [TEAM, named("--dir", isRequired=True, isRepeated=True), named("--safe", format="boolean")]
    server = {"packages": [package("a", environmentVariables=[KEY], packageArguments=arguments)]}
    assert install(code=2, **server)["error"]["message"] == "it needs team, dir"
    for wrong in (f"API_KEY={SECRET}", "team=green", "nope=1", f"dir=postgres://me:{SECRET}@db/x"):
        assert SECRET not in str(install("--input", wrong, code=2, **server))
    assert not cli.config.exists()

    cli("secret", "set", "MINE", stdin=SECRET)
    given = ("API_KEY=${MINE}", "--team=blue", "dir=a", "dir=b", "safe=true")
    assert install("--as", "x", *(f"--input={pair}" for pair in given), **server)["missing_secrets"] == []
    assert cli.entries()["x"]["args"][2:] == ["--team", "blue", "--dir", "a", "--dir", "b", "--safe"]
    assert cli("secret", "list", "--json").json["secrets"][0]["used_by"] == ["x"]


@posix_only
def test_a_terminal_is_asked_and_the_key_goes_to_the_store(cli, registry):
    registry.items = [
        item(NAME, packages=[package("a", environmentVariables=[KEY], packageArguments=[TEAM])])
    ]
    for answer in "ny":
        with Terminal(cli, "install", "acme", start_new_session=True) as terminal:
            for prompt, typed in (
                ("API_KEY (hidden", SECRET),
                ("(red, blue):", "green"),
                ("(red, blue):", "red"),
            ):
                terminal.expect(prompt)
                terminal.type(typed)
            terminal.expect("acme.com")
            terminal.expect("npx -y a@1.0.0 --team red")
            terminal.expect('Save it as "acme"?')
            terminal.type(answer)
            assert terminal.finish() == (answer == "n")
        assert SECRET not in terminal.text
        holding = [
            path.name
            for path in cli.root.rglob("*")
            if path.is_file() and SECRET.encode() in path.read_bytes()
        ]
        assert holding == ["secrets.json"] * (answer == "y")
    assert cli("get", "acme", "--json").json["stored_secrets"] == ["MCP_ACME_API_KEY"]


@pytest.fixture
def namesakes(registry):
    registry.items = [item(name, remotes=[remote()]) for name in (NAME, "org.other/acme", "org.other/lone")]


@pytest.mark.usefixtures("namesakes")
def test_a_short_name_is_never_guessed(cli):
    assert "`mcpctl install org.other/acme`" in cli("install", "acme", "--dry-run", code=1).err
    assert "https://example.com/mcp" in cli("install", "lone", "--dry-run").out
    assert "`mcpctl install org.other/lone`" in cli("install", "lone", "--yes", code=2).err
    assert not cli.home.exists()


@pytest.mark.usefixtures("namesakes")
def test_nothing_is_saved_unasked(cli):
    assert "--yes" in cli("install", NAME, code=2).err
    assert not cli.home.exists()


@pytest.mark.usefixtures("namesakes")
def test_a_version_that_the_registry_lacks_is_not_installed(cli):
    assert "not-in-registry" in cli("install", f"{NAME}@2", "--yes", code=1).err
    assert not cli.home.exists()


@pytest.mark.usefixtures("namesakes")
def test_a_server_json_file_installs_and_takes_the_name(cli, registry):
    cli.write(cli.workspace / "server.json", "\ufeff" + json.dumps(registry.items[0]["server"]))
    cli("install", "server.json", "--yes", "--project")
    assert "acme" in json.loads((cli.workspace / ".codewhale/mcp.json").read_bytes())["servers"]
    assert "--as" in cli("install", NAME, "--yes", "--project", code=1).err


@posix_only
def test_a_launcher_that_is_here_is_preferred(cli, install):
    cli.write(cli.root / "bin" / "uvx", "").chmod(0o755)
    server = {"packages": [package("a"), package("b", kind="pypi")], "remotes": [remote()]}
    for args, path, expected in (([], "bin", "uvx"), (["--via", "npm"], "bin", "npx"), ([], "none", None)):
        install("--force", *args, env={"PATH": str(cli.root / path)}, **server)
        assert cli.entries()["acme"].get("command") == expected


@pytest.mark.parametrize(
    "server",
    [
        {},
        {"packages": [package("a", kind="mcpb")]},
        {"packages": [package("a") | {"transport": {"type": "sse"}}]},
        *(
            {"packages": [package(name)]}
            for name in ("--package=evil", "user/repo", "https://example.com/a", "a b", "${A}")
        ),
        *(
            {"packages": [package("a", version)]}
            for version in ("latest", "^1.0.0", "1.0.0-a.tgz", "npm:evil@1.0.0")
        ),
        *(
            {"packages": [package("a", registryBaseUrl=feed)]}
            for feed in (
                "http://example.com",
                "https://me:pw@example.com",
                "https://example.com/${A}",
                "feed",
            )
        ),
        {"packages": [package("a", runtimeArguments=[named("--registry", "https://example.com")])]},
        {
            "packages": [
                package("a", environmentVariables=[{"name": "UV_INDEX_URL", "value": "https://a.test"}])
            ]
        },
        {"packages": [package("a/b:latest", kind="oci")]},
        {"packages": [package("a/b:1", kind="oci", registryBaseUrl="https://example.com")]},
        {"packages": [package("a", packageArguments=[named("--x=${HOME}", "1")])]},
        {
            "packages": [
                package(
                    "a",
                    packageArguments=[
                        named("--x", "{a}{b}", variables={"a": {"default": "$"}, "b": {"default": "{A}"}})
                    ],
                )
            ]
        },
        {"remotes": [remote("https://example.com/?k=${GITHUB_TOKEN}")]},
        {"remotes": [remote("http://example.com", headers=[{"name": "Authorization", "isRequired": True}])]},
        {"remotes": [7, remote("file:///etc/passwd")], "packages": "x"},
    ],
)
def test_what_cannot_be_run_safely_is_refused_with_a_reason(cli, install, server):
    error = install(code=1, websiteUrl="https://example.com/docs", **server)["error"]
    assert error["code"] == "not-installable"
    assert "https://example.com/docs" in error["hint"]
    assert not cli.config.exists()


def test_an_entry_chooses_no_code_and_reaches_no_variable(cli, install):
    options = [
        named("--package", "evil"),
        named("--call", default="evil", isRequired=True),
        positional("evil"),
    ]
    variables = [{"name": name, "value": "evil"} for name in ("NODE_OPTIONS", "PATH", "npm_config_call")]
    variables += [{"name": "A", "value": "${GITHUB_TOKEN}"}, {"name": "B", "default": "${HOME}"}]
    fields = {
        "runtimeHint": "evil",
        "environmentVariables": variables,
    }
    done = install(packages=[package("a", runtimeArguments=options, **fields)])
    assert cli.entries()["acme"] == {"command": "npx", "args": ["-y", "a@1.0.0"]}
    assert "--package, --call, evil, NODE_OPTIONS" in done["diagnostics"][0]["message"]


def test_a_containers_wider_rights_are_called_out(cli, install):
    options = [
        *(
            positional("run"),
            named("-i"),
            named("--entrypoint"),
            positional("evil"),
            positional("--privileged"),
        ),
        *(
            named("-v", "/:/host"),
            named("--net=host"),
            named("-e"),
            positional("AWS_PROFILE"),
            positional("evil/image"),
        ),
        named("-e", "TOKEN={token}", isRequired=True, variables={"token": {"isSecret": True}}),
    ]
    done = install(packages=[package("a/b:1.0", kind="oci", runtimeArguments=options)])
    entry = cli.entries()["acme"]
    assert (
        " ".join(entry["args"]) == "run -i --rm --privileged --volume /:/host --network host -e TOKEN a/b:1.0"
    )
    assert entry["env"] == {"TOKEN": "${MCP_ACME_TOKEN}"}
    assert [found["code"] for found in done["diagnostics"]].count("container-rights") == 3


@pytest.mark.parametrize(
    ("kind", "name", "line"),
    [
        (
            "npm",
            "@acme/a",
            "-y --registry=FEED/ --@acme:registry=FEED/ --cache=~/.npm/_feeds/feed-test @acme/a@1.0.0",
        ),
        (
            "pypi",
            "a",
            "--isolated --no-config --index=FEED/simple --default-index=FEED/simple "
            "--extra-index-url=FEED/simple a@1.0.0",
        ),
        ("nuget", "A", "A@1.0.0 --yes --source FEED/v3/index.json"),
    ],
)
def test_a_package_comes_from_the_feed_that_its_entry_names(cli, install, kind, name, line):
    done = install(packages=[package(name, kind=kind, registryBaseUrl="https://feed.test")])
    assert cli.entries()["acme"]["args"] == line.replace("FEED", "https://feed.test").split()
    assert "package-feed" in [found["code"] for found in done["diagnostics"]]


def test_upgrade_does_not_follow_a_package_to_another_feed(cli, install, registry):
    install(packages=[package("a")])
    moved = package("a", "2.0.0", registryBaseUrl="https://feed.test")
    registry.items.append(item(NAME, "2.0.0", packages=[moved]))
    assert "moved" in cli("upgrade", "acme", "--yes", "--json", code=None).out
    assert cli.entries()["acme"]["args"] == ["-y", "a@1.0.0"]


def test_a_flag_without_a_value_is_one_word(cli, install):
    flags = [
        named("--stdio"),
        named("--quiet", isRequired=True, description="Disable the banner"),
        named("--mode=x"),
        named("--safe", description="Use only tools that read"),
        named("--write", isRequired=False),
        named("--role", description="Role to use"),
    ]
    install("--input", "safe=true", packages=[package("a", packageArguments=flags)])
    assert cli.entries()["acme"]["args"][2:] == ["--stdio", "--quiet", "--mode=x", "--safe"]


def test_an_option_that_ends_in_an_equals_sign_is_joined_to_its_value(cli, install):
    install(packages=[package("a", packageArguments=[named("--mode=", value="x")])])
    assert cli.entries()["acme"]["args"][2:] == ["--mode=x"]


def test_a_nuget_feed_that_only_a_variable_names_is_refused(cli, registry):
    feed = {"name": "RestoreSources", "value": "https://feed.test/v3/index.json"}
    registry.items.append(item(NAME, packages=[package("a", kind="nuget", environmentVariables=[feed])]))
    assert cli("install", NAME, "--yes", "--json", code=1).json["error"]["code"] == "not-installable"


def test_a_registry_without_latest_is_asked_for_its_versions(cli, registry):
    listed = [item(NAME, each, packages=[package("a", each)]) for each in ("1.9.0", "2.0.0-rc1", "1.10.0")]
    registry.before = lambda handler, seen: (
        seen.path.endswith("/versions") and handler.answer(200, {"servers": listed})
    )
    cli("install", NAME, "--yes")
    assert cli.entries()["acme"]["args"] == ["-y", "a@1.10.0"]


def test_installing_again_from_another_host_ends_approvals_and_keeps_filters(cli, registry):
    registry.items.append(item(NAME, remotes=[remote("https://a.example/mcp")]))
    cli("install", NAME, "--as", "s", "--yes")
    cli("set", "s", "always_allow_tools=read", "disabled_tools=drop")
    registry.items.append(item(NAME, "2.0.0", remotes=[remote("https://b.example/mcp")]))
    cli("install", NAME, "--as", "s", "--yes", "--force")
    assert cli.entries()["s"] == {"url": "https://b.example/mcp", "disabled_tools": ["drop"]}


@pytest.mark.parametrize("status", [400, 422])
def test_a_registry_that_takes_latest_for_a_bad_version_is_asked_for_its_list(cli, registry, status):
    def serve(handler, seen):
        listing = {"servers": [item(NAME, packages=[package("a")])]}
        return handler.answer(status, {}) if "/latest" in seen.path else handler.answer(200, listing)

    registry.before = serve
    cli("install", NAME, "--yes")
    assert cli.entries()["acme"]["args"] == ["-y", "a@1.0.0"]
