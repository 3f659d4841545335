#!/usr/bin/env bash
# Builds a Wine prefix with Windows Python, Node.js and mcpctl's dependencies, and prints its folder.
# It is built once, and shared by every checkout that has the same requirements. wine.sh calls this.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=scripts/wine-common.sh
source "$checkout/scripts/wine-common.sh"

PYTHON_VERSION=3.11
NODE_VERSION=20

install_programs() {
    local create=(micromamba create --quiet --yes --platform win-64 --override-channels --channel conda-forge)
    "${create[@]}" --prefix "$PWD/python" "python=$PYTHON_VERSION"
    "${create[@]}" --prefix "$PWD/nodejs" "nodejs=$NODE_VERSION"
    # micromamba lays pure-Python packages out for Linux, and Wine would take lib/ for Lib/.
    rm -rf python/lib python/bin
    # Wheels written in Rust import this one function from a DLL that Wine 8 lacks.
    printf '%s\n' 'LIBRARY bcryptprimitives.dll' EXPORTS 'ProcessPrng = advapi32.SystemFunction036' >random.def
    ld -m i386pep --shared --entry 0 --output python/bcryptprimitives.dll random.def
}

create_prefix() {
    local drive=$WINEPREFIX/drive_c
    wine wineboot --init
    wine winecfg -v win10
    # A crash must end its process, not wait for a debugger's dialog.
    wine reg add 'HKLM\Software\Microsoft\Windows NT\CurrentVersion\AeDebug' /v Debugger /d '' /f
    ln -s "$PWD/python" "$drive/py"
    ln -s "$PWD/nodejs" "$drive/Program Files/nodejs"
    wine 'C:\py\python.exe' -m venv 'C:\venv'
    # Only pip on Windows writes mcpctl.exe.
    wine 'C:\venv\Scripts\python.exe' -m pip install --quiet --no-index --no-deps --no-compile dist/*.whl
}

build() {
    local drive=$WINEPREFIX/drive_c packages=$WINEPREFIX/drive_c/venv/Lib/site-packages
    install_programs
    "${PYTHON:-python3}" -m venv tools
    tools/bin/python -m pip install --quiet --disable-pip-version-check uv
    tools/bin/uv build --quiet --wheel --out-dir dist "$checkout"
    in_wine bash -euc "$(declare -f create_prefix); create_prefix" </dev/null 2>&1 | cat
    # Unlike pip, uv can apply the markers of another platform.
    tools/bin/uv pip install --quiet --python tools --target "$packages" --only-binary :all: \
        --python-platform x86_64-pc-windows-msvc --python-version "$PYTHON_VERSION" \
        --requirements "$checkout/requirements/dev.txt"
    # Each run points C:\checkout at its own checkout.
    rm -r "$packages/mcpctl"
    echo 'C:\checkout\src' >"$packages/mcpctl.pth"
    # A run copies the prefix, so what is large moves out of it.
    mv "$drive/windows" "$drive/venv" .
    ln -s "$PWD/windows" "$PWD/venv" "$drive/"
    rm -rf tools dist random.def "$WINEPREFIX/wineserver"
}

key=$({ wine --version 2>/dev/null; cat "$0" "$checkout/requirements/dev.txt"; } | cksum | cut -d' ' -f1)
folder=${XDG_CACHE_HOME:-$HOME/.cache}/mcpctl-wine/$key
mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
if [[ ! -e $folder/.ready ]]; then
    need micromamba "micromamba"
    need ld "binutils"
    echo "Setting up Wine in $folder" >&2
    rm -rf "$folder"
    mkdir "$folder"
    cd "$folder"
    WINEPREFIX=$folder/prefix build >&2 9>&-
    touch .ready
fi
echo "$folder"
