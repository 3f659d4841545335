"""The official client conformance suite, one scenario at a time. docs/reference/tested.md gives the misses."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from support import real
from support.harness import DEADLINE, ROOT, posix_only

PASSING = """
auth/metadata-default auth/metadata-var1 auth/metadata-var2 auth/metadata-var3 auth/basic-cimd
auth/scope-from-www-authenticate auth/scope-from-scopes-supported auth/scope-omitted-when-undefined
auth/scope-retry-limit auth/token-endpoint-auth-basic auth/token-endpoint-auth-post
auth/token-endpoint-auth-none auth/pre-registration auth/2025-03-26-oauth-metadata-backcompat
auth/2025-03-26-oauth-endpoint-fallback auth/resource-mismatch auth/offline-access-scope
auth/offline-access-not-supported auth/authorization-server-migration auth/iss-supported
auth/iss-not-advertised auth/iss-supported-missing auth/iss-wrong-issuer auth/iss-unexpected
auth/iss-normalized auth/metadata-issuer-mismatch auth/client-credentials-jwt auth/client-credentials-basic
auth/wif-jwt-bearer auth/scope-step-up auth/enterprise-managed-authorization
initialize tools_call elicitation-sep1034-client-defaults sse-retry request-metadata
sep-2322-client-request-state http-standard-headers http-custom-headers http-invalid-tool-headers
json-schema-ref-no-deref json-schema-2020-12-preservation
""".split()  # noqa: SIM905

pytestmark = posix_only


def suite(cli, *args):
    command = [*real.node_peer("conformance", oldest=22), *args]
    options = {"env": cli.env, "cwd": cli.workspace, "timeout": 2 * DEADLINE}
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


@pytest.mark.parametrize("scenario", PASSING)
def test_scenario(cli, scenario):
    cli.env["NODE_OPTIONS"] = (
        f"--require {json.dumps(str(ROOT / 'tests' / 'interop' / 'peers' / 'loopback.cjs'))}"
    )
    adapter = shlex.join(
        [sys.executable, str(ROOT / "tests" / "interop" / "conformance_adapter.py"), cli.program]
    )
    done = suite(cli, "client", "--command", adapter, "--scenario", scenario, "--timeout", f"{DEADLINE}000")
    assert done.returncode == 0, done.stdout
    # A scenario also "passes" when the client did nothing that it could check.
    assert re.search(r"Passed: [1-9]\d*/\d+, 0 failed, 0 warnings", done.stdout), done.stdout
