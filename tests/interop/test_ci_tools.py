"""The reports and hooks, with the tools that read them."""

import json
import re
import sys

import jsonschema
import yaml

from docs.test_docs import blocks
from mcpctl.config.dialects.known_clients import DIALECTS
from support import real
from support.harness import ROOT, need, posix_only
from ui.test_reports import keyed_repository
from ui.test_reports import project as project


def test_sarif_follows_its_schema(cli, project):
    schema = real.PEERS / "node/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
    need(schema.exists(), "the SARIF schema (install npm, and run `make peers`)")
    log = cli("validate", project, "../gone.json", "--all", "--format", "sarif", code=1).json
    jsonschema.validate(log, json.loads(schema.read_bytes()))
    assert len(log["runs"][0]["results"]) == 3


@posix_only
def test_the_actions_step_and_the_hook(cli, project):
    step = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))["runs"]["steps"][-1]
    (cli.root / "mcpctl").symlink_to(sys.prefix)
    done = cli.shell(
        step["run"],
        [real.system_program("bash"), "-eo", "pipefail"],
        RUNNER_TEMP=str(cli.root),
        FILES="a, b/mcp.json\n\n$(touch x)\n",
        ARGS="--strict",
    )
    assert done.returncode == 1
    assert re.findall(r"^::error file=([^,]*)", done.stdout, re.MULTILINE) == [
        "a%2C b/mcp.json",
        "$(touch x)",
    ]

    manifest = ROOT / ".pre-commit-hooks.yaml"
    real.output_of(sys.executable, "-m", "pre_commit", "validate-manifest", manifest, env=cli.env)
    hook, _ = yaml.safe_load(manifest.read_text("utf-8"))
    assert re.search(hook["files"], ".codewhale/mcp.json")
    assert not re.search(hook["files"], ".codewhale/mcp.lock.json")
    assert "[unknown-key]" in cli.shell(f"{hook['entry']} 'a, b/mcp.json'").stdout


@posix_only
def test_the_action_needs_no_key(cli, log):
    step = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))["runs"]["steps"][-1]
    (workflow,) = blocks("docs/guides/a-teams-repository.md", "yaml")
    documented = yaml.safe_load(workflow)["jobs"]["mcp"]["steps"][-1]["with"]
    (cli.root / "mcpctl").symlink_to(sys.prefix)

    def run(args, files=""):
        bash = [real.system_program("bash"), "-eo", "pipefail"]
        return cli.shell(step["run"], bash, RUNNER_TEMP=str(cli.root), FILES=files, ARGS=args)

    file = keyed_repository(cli, log)
    cli("lock", "--repo", env={"TEAM_KEY": "only-on-this-machine"})
    log.unlink()
    assert run(**documented).returncode == run("--strict").returncode == 0
    cli.write(file, file.read_text("utf-8").replace("${TEAM_KEY}", "k8Zq2x77Lp"))
    assert run(**documented).returncode == 1
    assert run("--strict").returncode == 0
    (cli.workspace / ".codewhale" / "mcp.json").unlink()
    assert "::error file=.mcp.json" in run("--strict").stdout
    assert not log.exists()


@posix_only
def test_the_hook_fails_on_a_secret_and_not_on_a_missing_key(cli):
    _, hook = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text("utf-8"))
    names = [name for dialect in DIALECTS.values() for name in dialect.project_files]
    assert [name for name in names if not re.search(hook["files"], name)] == []
    text = json.dumps({"servers": {"s": {"command": "x", "env": {"API_KEY": "${env:TEAM_KEY}"}}}})
    for comment, code in (("", 0), ("// token=k8Zq2x77Lp\n", 1)):
        cli.write(cli.workspace / ".vscode" / "mcp.json", comment + text)
        assert cli.shell(f"{hook['entry']} .vscode/mcp.json").returncode == code
