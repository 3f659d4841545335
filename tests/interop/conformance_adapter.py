"""The client that the official conformance suite runs. It only types mcpctl commands, as a user would."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

MCPCTL, URL = sys.argv[1], sys.argv[-1]
SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
MAX_LOGINS = 3

# The suite's providers approve at once, so the browser only has to follow redirects.
os.environ["BROWSER"] = shlex.join(
    [sys.executable, "-c", "import sys, urllib.request as r; r.urlopen(sys.argv[1])"]
)


def mcpctl(*args):
    done = subprocess.run(
        [MCPCTL, "--json", *args], stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, text=True
    )
    print("mcpctl", *args, "->", done.stdout, file=sys.stderr)
    return done.returncode, json.loads(done.stdout)


def run(*args):
    """Run a command, and whenever it says to log in, type the line that it gives."""
    for _ in range(MAX_LOGINS):
        code, answer = mcpctl(*args)
        if code == 0:
            return answer
        error = answer.get("error") or answer.get("servers", [{}])[0].get("error") or {}
        if "run `mcpctl login" not in error.get("message", ""):
            break
        if mcpctl(*shlex.split(error["message"].split("`")[1])[1:], "--timeout", "20")[0]:
            break
    return sys.exit(1)


def client_flags():
    flags = ["--oauth-client-id", CONTEXT["client_id"]] if "client_id" in CONTEXT else []
    if "client_secret" in CONTEXT:
        os.environ["CLIENT_SECRET"] = CONTEXT["client_secret"]
        flags += ["--oauth-client-secret-env-var", "CLIENT_SECRET"]
    if "private_key_pem" in CONTEXT:
        Path("key.pem").write_text(CONTEXT["private_key_pem"], "utf-8")
        flags += ["--oauth-private-key-file", "key.pem"]
    if "valid_jwt" in CONTEXT:
        os.environ["IDENTITY_TOKEN"] = CONTEXT["valid_jwt"]
        flags += ["--oauth-grant", "jwt_bearer", "--oauth-assertion-env-var", "IDENTITY_TOKEN"]
    if "idp_id_token" in CONTEXT:
        # This identity provider has no login page: the scenario hands over the ID token.
        os.environ["ID_TOKEN"] = CONTEXT["idp_id_token"]
        flags += ["--oauth-grant", "jwt_bearer", "--oauth-assertion-env-var", "ID_TOKEN"]
        flags += [
            "--oauth-idp-issuer",
            CONTEXT["idp_issuer"],
            "--oauth-idp-client-id",
            CONTEXT["idp_client_id"],
        ]
    if SCENARIO.startswith("auth/client-credentials"):
        flags += ["--oauth-grant", "client_credentials"]
    if SCENARIO == "auth/basic-cimd":
        # The scenario fixes this name. Nobody fetches it.
        flags += ["--oauth-client-metadata-url", "https://conformance-test.local/client-metadata.json"]
    return flags


def planned_calls(tools):
    """What the scenario's description asks a client to call. By default, every tool."""
    if "toolCalls" in CONTEXT:
        return [(call["name"], call["arguments"]) for call in CONTEXT["toolCalls"]]
    if SCENARIO == "json-schema-2020-12-preservation":
        return [("json_schema_echo", {"schema": tools["json_schema_2020_12_tool"]["inputSchema"]})]
    if SCENARIO == "json-schema-ref-no-deref":
        return []  # its server can only list
    samples = {"string": "x", "number": 2, "integer": 2, "boolean": True}
    schemas = {name: tool["inputSchema"] for name, tool in tools.items()}
    return [
        (
            name,
            {
                key: samples.get(schema["properties"][key].get("type"), "x")
                for key in schema.get("required", [])
            },
        )
        for name, schema in schemas.items()
    ]


run("add", "s", "--url", URL, *client_flags())
tools = {tool["tool"]: tool for tool in run("tools", "s")["tools"]}
# One scenario dictates a null where its own schema wants a boolean.
unchecked = ["--no-check"] if "toolCalls" in CONTEXT else []
for name, arguments in planned_calls(tools):
    run("call", "s", name, "--accept-defaults", *unchecked, "--args", json.dumps(arguments))
if SCENARIO == "http-standard-headers":
    for resource in run("resources", "s")["resources"]:
        run("read", "s", resource["uri"])
    for prompt in run("prompts", "s")["prompts"]:
        run("prompt", "s", prompt["name"])
