# Uses the action as a plugin's author would.
name: action

on:
  pull_request:
    paths: [.github/**, go.mod]

permissions:
  contents: read

jobs:
  install:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/install
      - run: paddock test examples/todos
