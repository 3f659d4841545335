# Completion of mcpctl for bash. Source this file, or copy it to bash-completion's folder as `mcpctl`.
_mcpctl() {
    local offer
    COMPREPLY=()
    while IFS= read -r offer; do
        COMPREPLY+=("$offer")
    done < <(mcpctl __complete --bash-line "${COMP_LINE:0:COMP_POINT}" "=$2" 2>/dev/null)
    # A value or a name follows "url=" and "env." at once. The bash of macOS has no compopt.
    if [[ ${COMPREPLY[0]-} == *[=.] ]]; then
        compopt -o nospace 2>/dev/null
    fi
    return 0
}
complete -o default -F _mcpctl mcpctl
