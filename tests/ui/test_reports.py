import json
import re
from xml.etree import ElementTree

import jsonschema
import pytest

from support.fakes import fake
from support.guides import steps_of
from support.harness import ROOT, posix_only

HOSTILE = (
    "x\n::error::forged\n ::stop-commands::t\r##[error]forged ]]></failure><a \x00\x1b\uffff %0A s3cret-value"
)


@pytest.fixture
def project(cli):
    options = cli.write(cli.root / "options.json", json.dumps({"stderr": HOSTILE, "exit": 1}))
    crash = fake({"env": {"TOKEN": "${MY_TOKEN}"}})
    crash["args"][1] = str(options)
    cli.env["MY_TOKEN"] = "s3cret-value"
    servers = {"crash": crash, "good": fake({"evn": {}}), "off": fake({"disabled": True})}
    return cli.write(cli.workspace / "a, b" / "mcp.json", json.dumps({"servers": servers}, indent=2))


@pytest.mark.parametrize("form", ["text", "json", "github", "sarif", "junit"])
def test_every_format_has_the_same_exit_code_and_obeys_no_server(cli, project, form):
    cli("validate", project, "--format", form)
    cli("validate", project, "--format", form, "--strict", code=1)
    cli("validate", "gone.json", "--format", form, code=1)
    shown = cli("validate", project, "--format", form, "--all", code=1).text
    commands = [line for line in shown.splitlines() if line.lstrip().startswith("::")]
    assert len(commands) == (2 if form == "github" else 0)
    assert "forged" in shown
    assert "##[" not in shown
    assert "s3cret" not in shown


def test_github_annotations(cli, project):
    warning, error = cli("validate", project, "--all", "--format", "github", code=1).out.splitlines()
    assert re.match(
        r"::warning file=a%2C b/mcp.json,line=\d+,col=7,title=unknown-key::server .good.: unknown key .*%0Adid",
        warning,
    )
    assert error.startswith('::error file=a%2C b/mcp.json,line=3,col=5,title=exited::server "crash" failed')
    assert "%250A" in error


def test_sarif_gives_each_finding_its_rule_level_and_place(cli, project):
    log = cli("validate", project, "../gone.json", "--all", "--format", "sarif", code=1).json
    results = log["runs"][0]["results"]
    assert [(r["ruleId"], r["level"]) for r in results] == [
        ("unknown-key", "warning"),
        ("missing-file", "error"),
        ("exited", "error"),
    ]
    assert results[2]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%2C%20b/mcp.json"},
        "region": {"startLine": 3, "startColumn": 5},
    }


def test_junit_has_a_case_for_each_server(cli, project):
    (suite,) = ElementTree.fromstring(cli("validate", project, "--all", "--format", "junit", code=1).out)
    assert {case.get("name"): [part.tag for part in case] for case in suite} == {
        "file": [],
        "server crash": ["failure"],
        "server good": ["system-out"],
        "server off": ["skipped"],
    }
    assert (suite.get("tests"), suite.get("failures")) == ("4", "1")


def test_the_editor_schema_accepts_what_we_write_and_rejects_what_codewhale_does(cli):
    validator = jsonschema.Draft7Validator(json.loads((ROOT / "mcp.schema.json").read_text("utf-8")))
    validator.check_schema(validator.schema)
    cli("init")
    cli(
        "add",
        "b",
        "--url",
        "https://mcp.test",
        "--oauth-client-id",
        "c",
        "--callback-port",
        1,
        "--scope",
        "a",
    )
    validator.validate(json.loads(cli.config.read_text("utf-8")))
    for entry in ({}, {"command": "x", "url": "y"}, {"command": "x", "env": {"PORT": 1}}):
        assert not validator.is_valid({"servers": {"a": entry}})


def keyed_repository(cli, log):
    """Two clients' files, whose servers need TEAM_KEY. Returns Claude Code's."""
    servers = {"s": fake({"env": {"API_KEY": "${TEAM_KEY}"}}, log=log)}
    cli.write(cli.workspace / ".codewhale" / "mcp.json", json.dumps({"servers": servers}))
    return cli.write(cli.workspace / ".mcp.json", json.dumps({"mcpServers": servers}))


@posix_only
def test_the_ci_recipe_of_the_docs_needs_no_key(cli, log):
    steps = steps_of(ROOT / "docs/guides/a-teams-repository.md")
    (recipe,) = [step.line for step in steps if "mcp-report.xml" in getattr(step, "line", "")]
    file = keyed_repository(cli, log)
    assert cli.shell(recipe).returncode == 1
    cli("lock", "--repo", env={"TEAM_KEY": "only-on-this-machine"})
    log.unlink()
    done = cli.shell(recipe)
    assert done.returncode == 0, done.stdout + done.stderr
    assert ElementTree.parse(cli.workspace / "mcp-report.xml").find("testsuite").get("failures") == "0"
    cli.write(file, file.read_text("utf-8").replace("TEAM_KEY", "OTHER_KEY"))
    assert cli.shell(recipe).returncode == 1
    assert "server-drift" in (cli.workspace / "mcp-report.xml").read_text("utf-8")
    assert not log.exists()
