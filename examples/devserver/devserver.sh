#!/bin/sh
# Answers the tools in plugin.toml. The terminal's id is kept in HOME, which is this workspace's own.
set -eu
terminal=$HOME/terminal

# call METHOD PARAMS is the whole client of the host API. It leaves the answer in $reply.
call() {
	printf '{"jsonrpc":"2.0","id":1,"method":"%s","params":%s}\n' "$1" "$2" >&3
	read -r reply <&3
	case $reply in '{"jsonrpc":"2.0","id":1,"error"'*) return 1 ;; esac
}

fail() { printf '%s\n' "$1" >&2 && exit 1; }

stop() {
	[ -f "$terminal" ] || return 1
	# The person may have closed it already.
	call terminal.close "$(cat "$terminal")" || case $reply in *'"code":-32002'*) ;; *) fail "$reply" ;; esac
	rm "$terminal"
}

case $1 in
start)
	stop || true
	# As a JSON string, which holds no bare quote, tab or line break.
	command=$(printf '%s\n' "$2" | tr -d '\r' | sed -e 's/["\\]/\\&/g' -e "s/$(printf '\t')/\\\\t/g" -e 's/$/\\n/' | tr -d '\n')
	call terminal.open "{\"title\":\"server\",\"command\":\"$command\"}" || fail "$reply"
	reply=${reply#*\"result\":}
	printf '%s' "${reply%\}}" >"$terminal"
	echo "Started."
	;;
show)
	[ -f "$terminal" ] || fail "The server has not been started."
	call terminal.show "$(cat "$terminal")" || fail "$reply"
	echo "Shown."
	;;
stop)
	if stop; then echo "Stopped."; else echo "It was not running."; fi
	;;
check)
	call net.fetch "{\"method\":\"HEAD\",\"url\":\"http://localhost:$2/\"}" || fail "$reply"
	reply=${reply#*\"status\":}
	echo "It answers on port $2 with status ${reply%%,*}."
	;;
esac
