#!/usr/bin/env bash
# Install the last commit as users do, from a wheel and from a git URL, and do the main job outside the checkout.
# Usage: check-install.sh PYTHON...
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone --quiet "$checkout" "$scratch/clone"
cd "$scratch"

main_job() (
    bin=$1
    cd "$(mktemp -d "$scratch/work.XXXX")"
    mkdir home
    echo "a needle" >notes.txt
    mcpctl() { env -i PATH="$PATH" HOME="$PWD/home" "$bin/mcpctl" "$@"; }
    mcpctl init
    mcpctl add-self
    mcpctl validate --all --strict
    [[ $(mcpctl tools) == *mcp_codewhale_search* ]]
    [[ $(mcpctl call codewhale file_read path=notes.txt) == *"a needle"* ]]
    [[ $(mcpctl run - <<<'return (await tools.call("search", {pattern: "needle"})).content.total_matches') == 1 ]]
)

for python in "$@"; do
    for source in wheel git; do
        venv=$(mktemp -d "$scratch/venv.XXXX")
        "$python" -m venv "$venv"
        if [[ $source == wheel ]]; then
            "$venv/bin/pip" wheel --quiet --no-deps --wheel-dir "$venv" ./clone
            "$venv/bin/pip" install --quiet "$venv"/mcpctl-*.whl
        else
            "$venv/bin/pip" install --quiet "git+file://$scratch/clone"
        fi
        main_job "$venv/bin"
        echo "The $source install works on $("$python" --version)."
    done
done
