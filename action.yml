name: Validate MCP configs
description: Runs `mcpctl validate`, and shows its findings on the lines of a pull request.
inputs:
  files:
    description: >-
      The server files, one a line. Without any, .codewhale/mcp.json is checked.
      If there is none, or with --repo or --locked in args, every client's project file is.
    default: ""
  args:
    description: More options, such as --strict. With --all, or --locked without --offline, the files' commands are run.
    default: ""
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false
    - name: Install mcpctl
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv --clear "$RUNNER_TEMP/mcpctl"
        PATH="$RUNNER_TEMP/mcpctl/bin:$RUNNER_TEMP/mcpctl/Scripts:$PATH"
        python -I -m pip install --quiet "$GITHUB_ACTION_PATH"
    - name: Validate
      shell: bash
      # Through variables, so that an input is never part of the script's text.
      env:
        FILES: ${{ inputs.files }}
        ARGS: ${{ inputs.args }}
      run: |
        files=()
        while IFS= read -r file; do [[ -z $file ]] || files+=("$file"); done <<<"$FILES"
        if [[ ${#files[@]} == 0 && $ARGS != *--repo* ]]; then
          if [[ -e .codewhale/mcp.json && $ARGS != *--locked* ]]; then files=(.codewhale/mcp.json); else ARGS+=" --repo"; fi
        fi
        # A runner has none of the keys. A server that is started without its key still fails.
        [[ $ARGS == *unset-variable* ]] || ARGS+=" --ignore unset-variable"
        mcpctl=$(PATH="$RUNNER_TEMP/mcpctl/bin:$RUNNER_TEMP/mcpctl/Scripts" command -v mcpctl)
        set -f
        "$mcpctl" validate --format github $ARGS -- "${files[@]}"
