# List the recipes
default:
    @just --list --unsorted

# Run an example plugin's tests in the real sandbox
demo:
    go run ./cmd/paddock test examples/todos

# Run the tests; those that need a tool that is not on PATH are skipped
test *flags:
    go test ./... {{ flags }}

# Build bin/paddock, one static binary
build:
    CGO_ENABLED=0 go build -trimpath -o bin/paddock ./cmd/paddock

# Build archives, Debian packages and checksums in dist/, for amd64 and arm64 or those named
dist *architectures:
    .ci/dist {{ architectures }}

# Measure Paddock beside a direct connection, cat and the go-sdk baseline
bench *flags:
    go run ./cmd/bench {{ flags }}

# Time every command, MCP method, host call and route, at the usual size and at ten times it
bench-scale *flags:
    go test ./cmd/bench/scale -run '^$' -bench . {{ flags }}

# Measure a call to a module beside a shell tool, and beside interpreting it
bench-modules:
    go test ./supervisor/session -run '^$' -bench ModuleCall -benchtime 2s

# Import real servers and have each do its job, beside the same without Paddock
corpus *flags: build
    CGO_ENABLED=0 go run ./cmd/corpus {{ flags }}

# Write docs/commands.md from the commands' help
commands:
    go test ./cmd/paddock/acceptance -run CommandsAreTheirHelp -write-commands

# Install the pinned linters, servers and harnesses
tools:
    .ci/install

# Run every linter and type checker
lint: tools
    .ci/lint

# Run all that CI runs
ci:
    .ci/run
