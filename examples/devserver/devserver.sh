#!/bin/sh
# Answers the tools in plugin.toml. The terminal's id is kept in HOME, which is this workspace's own.
set -eu
# shellcheck source=examples/devserver/paddock.sh
. "$(dirname "$0")/paddock.sh"
terminal=$HOME/terminal

stop() {
	[ -f "$terminal" ] || return 1
	# The person may have closed it already.
	paddock_terminal_close "$(cat "$terminal")" >/dev/null || [ $? = 2 ] || exit 1
	rm "$terminal"
}

case $1 in
start)
	stop || true
	opened=$(paddock_terminal_open "{\"title\":\"server\",\"command\":$(paddock_quote "$2")}")
	printf '%s' "$opened" >"$terminal"
	echo "Started."
	;;
show)
	[ -f "$terminal" ] || { echo "The server has not been started." >&2 && exit 1; }
	paddock_terminal_show "$(cat "$terminal")" >/dev/null
	echo "Shown."
	;;
stop)
	if stop; then echo "Stopped."; else echo "It was not running."; fi
	;;
check)
	response=$(paddock_net_fetch "{\"method\":\"HEAD\",\"url\":\"http://localhost:$2/\"}")
	response=${response#*\"status\":}
	echo "It answers on port $2 with status ${response%%,*}."
	;;
esac
