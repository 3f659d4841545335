# shellcheck shell=bash
# What wine.sh and wine-setup.sh share.

fail() {
    echo "error: $*" >&2
    exit 1
}

need() {
    command -v "$1" >/dev/null || fail "$1 is missing; install $2"
}

PATH=$PATH:/usr/sbin:/sbin
[[ $(uname -sm) == "Linux x86_64" ]] || fail "Wine runs the Windows tests only on Linux for x86_64"
need wine "Wine 8 or later (Debian: apt-get install wine wine64)"
need ip "iproute2"
need unshare "util-linux"

# A network namespace has nothing but loopback. Whoever is not root needs a user namespace to make one.
isolated=(unshare --net)
"${isolated[@]}" true 2>/dev/null || isolated+=(--map-current-user --keep-caps)
"${isolated[@]}" true || fail "no network namespace can be made; run as root, or allow user namespaces"

# Runs a Linux command that uses Wine, with only loopback, a scratch home and none of the caller's secrets.
# Then it ends the wineserver of $WINEPREFIX, and with it that prefix's processes and no others.
in_wine() {
    mkdir -p "$WINEPREFIX" "$WINEPREFIX.home"
    # shellcheck disable=SC2016  # for the inner shell
    env -i PATH="$PATH" HOME="$WINEPREFIX.home" TMPDIR="$WINEPREFIX.home" USER=user LANG=C.UTF-8 \
        CI="${CI-}" STRESS="${STRESS-}" WINEPREFIX="$WINEPREFIX" WINEARCH=win64 WINEDEBUG="${WINEDEBUG:--all}" \
        WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe=' \
        WINEPATH='C:\venv\Scripts;C:\Program Files\nodejs;C:\py;C:\py\Library\bin' \
        "${isolated[@]}" bash -c '
            trap "wineserver --kill; wineserver --wait" EXIT
            ip link set lo up && wineserver --persistent && "$@"' - "$@"
}
