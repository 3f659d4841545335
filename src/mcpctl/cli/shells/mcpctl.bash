# Completion of mcpctl for bash. Source this file, or copy it to bash-completion's folder as `mcpctl`.
_mcpctl() {
    local current=${COMP_WORDS[COMP_CWORD]} value description
    COMPREPLY=()
    while IFS=$'\t' read -r value description; do
        printf -v value %q "$value"
        COMPREPLY+=("$value")
    done < <(mcpctl __complete "${COMP_WORDS[@]:1:COMP_CWORD-1}" "=$current" 2>/dev/null)
}
complete -o default -F _mcpctl mcpctl
