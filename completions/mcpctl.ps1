# Completion of mcpctl for PowerShell. Dot-source this file in $PROFILE.
Register-ArgumentCompleter -Native -CommandName mcpctl -ScriptBlock {
    param($current, $commandAst, $cursor)
    $words = @($commandAst.CommandElements | Select-Object -Skip 1 |
        Where-Object { $_.Extent.EndOffset -lt $cursor } |
        ForEach-Object { if ($_.Value -is [string]) { $_.Value } else { $_.Extent.Text } })
    mcpctl __complete @words "=$current" 2>$null | ForEach-Object {
        $value, $description = $_ -split "`t", 2
        $typed = $value
        if ($value -notmatch '^[\w.-]+$') {
            $escaped = [System.Management.Automation.Language.CodeGeneration]::EscapeSingleQuotedStringContent($value)
            $typed = "'$escaped'"
        }
        if (-not $description) { $description = $value }
        [System.Management.Automation.CompletionResult]::new($typed, $value, 'ParameterValue', $description)
    }
}
