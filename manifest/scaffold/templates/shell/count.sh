#!/bin/sh
set -eu
# To call Paddock, load its client: . "$(dirname "$0")/paddock.sh"

# The tool's schema keeps quotes and escapes out of the path. For richer arguments, use jq and add it to exec.
path=$(tr -d '\n' | sed -n 's/.*"path" *: *"\([^"]*\)".*/\1/p')
words=$(wc -w <"$path")
printf '{"words": %d}\n' "$words"
