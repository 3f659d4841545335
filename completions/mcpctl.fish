# Completion of mcpctl for fish. Put this file in ~/.config/fish/completions.
function __mcpctl_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -e words[1]
    set -l current (commandline --current-token --cut-at-cursor)
    set -l offers (mcpctl __complete $words "=$current" 2>/dev/null)
    if set -q offers[1]
        printf '%s\n' $offers
    else
        __fish_complete_path "$current"
    end
end
complete --command mcpctl --no-files --arguments '(__mcpctl_complete)'
