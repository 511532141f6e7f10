// Package scale times every command, MCP method, host call and route, in a world of the usual size and in one
// ten times as large. It fails if a job grows faster than its work.
//
//	go test ./cmd/bench/scale -run '^$' -bench . [-rounds N] [-only REGEXP]
//
// Start with jobs.txt. The desktop's host calls need tmux and Neovim, of which it starts its own.
package scale
