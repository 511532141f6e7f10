#!/bin/sh
# Usage: todos.sh list|count, in the workspace, with the arguments on stdin.
set -eu

# Paddock has checked the arguments against the schema, so a match is enough.
case $(cat) in
*'"TODO"'*) markers=TODO ;;
*'"FIXME"'*) markers=FIXME ;;
*'"HACK"'*) markers=HACK ;;
*'"XXX"'*) markers=XXX ;;
*) markers='TODO|FIXME|HACK|XXX' ;;
esac

# Searches the project's own text files. /dev/null makes grep name each file.
search() {
	find . -type d \( -name '.?*' ! -name .github -o -name node_modules -o -name vendor -o -name target \) -prune \
		-o -type f -exec grep -swIE "$@" -e "$markers" /dev/null {} + | cut -c 3-
}

list() {
	search -n | sort -t : -k 1,1 -k 2,2n |
		awk -v markers="$markers" '{
			match($0, /:[0-9]+:/)
			place = substr($0, 1, RSTART + RLENGTH - 1)
			text = substr($0, RSTART + RLENGTH)
			sub(/\r$/, "", text)
			print place, substr(text, match(text, markers), 200)
		}'
}

count() {
	search -c | sed -n 's/^\(.*\):\([1-9][0-9]*\)$/\2 \1/p' | sort -k 1,1nr -k 2
}

# Keeps the answer small enough for an agent to read.
shorten() {
	awk -v most=200 '
		NR <= most
		END {
			if (NR == 0) print "Nothing found."
			if (NR > most) print "... and " NR - most " more."
		}'
}

case $1 in
list) list ;;
count) count ;;
esac | shorten
