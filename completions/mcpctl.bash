# Completion of mcpctl for bash. Source this file, or copy it to bash-completion's folder as `mcpctl`.
_mcpctl() {
    local offer
    COMPREPLY=()
    while IFS= read -r offer; do
        COMPREPLY+=("$offer")
    done < <(mcpctl __complete --bash-line "${COMP_LINE:0:COMP_POINT}" "=$2" 2>/dev/null)
}
complete -o default -F _mcpctl mcpctl
