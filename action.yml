name: Validate MCP configs
description: Runs `mcpctl validate`, and shows its findings on the lines of a pull request.
inputs:
  files:
    description: The server files, one a line.
    default: .codewhale/mcp.json
  args:
    description: More options, such as --strict. With --all or --locked, the files' commands are run.
    default: ""
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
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
        mcpctl=$(PATH="$RUNNER_TEMP/mcpctl/bin:$RUNNER_TEMP/mcpctl/Scripts" command -v mcpctl)
        set -f
        "$mcpctl" validate --format github $ARGS -- "${files[@]}"
