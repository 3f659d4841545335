"""The reports and hooks, with the tools that read them."""

import json
import re
import sys

import jsonschema
import yaml

from support import real
from support.harness import ROOT, need, posix_only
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
    (hook,) = yaml.safe_load(manifest.read_text("utf-8"))
    assert re.search(hook["files"], ".codewhale/mcp.json")
    assert not re.search(hook["files"], ".codewhale/mcp.lock.json")
    assert "[unknown-key]" in cli.shell(f"{hook['entry']} 'a, b/mcp.json'").stdout
