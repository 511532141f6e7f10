name: Install Paddock
description: Builds Paddock from the commit that holds this action, and puts it on PATH. Needs a Linux runner.

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v5
      with:
        go-version-file: ${{ github.action_path }}/../../../go.mod
        cache: false
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/install.sh"
