#!/usr/bin/env bash
# Runs a Windows program under Wine, on this checkout's source as it is now:
#   scripts/wine.sh python -m pytest tests/windows
#   scripts/wine.sh mcpctl --version
# Each run has a scratch prefix, with a registry, a credential store and a drive D: of its own.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=scripts/wine-common.sh
source "$checkout/scripts/wine-common.sh"

shared=$("$checkout/scripts/wine-setup.sh")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

WINEPREFIX=$scratch/prefix
cp -a "$shared/prefix" "$WINEPREFIX"
ln -s "$checkout" "$WINEPREFIX/drive_c/checkout"
mkdir "$scratch/drive_d"
ln -sfn "$scratch/drive_d" "$WINEPREFIX/dosdevices/d:"

# pytest's bytecode holds file names, so Windows keeps its own. Windows Python needs pipes, not Linux files.
in_wine env PYTHONPYCACHEPREFIX="Z:$shared/bytecode" MCPCTL_TEST_SCRATCH_MACHINE=1 wine "$@" < <(:) 2>&1 | cat
