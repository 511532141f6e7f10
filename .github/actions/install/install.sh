#!/usr/bin/env bash
# Builds Paddock from this checkout, and puts it on the PATH of the job's later steps.
set -euo pipefail

bin=$RUNNER_TEMP/paddock-bin
cd "$(dirname "$0")/../../.."
CGO_ENABLED=0 GOWORK=off go build -trimpath -o "$bin/paddock" ./cmd/paddock
echo "$bin" >>"$GITHUB_PATH"
"$bin/paddock" version
