// Package remote measures a small call to a server over HTTP: directly, through Paddock and through mcp-remote.
//
//	go test ./cmd/bench/remote -bench . -benchtime 300x -exec 'bwrap --unshare-net --dev-bind / /'
//
// It gets a network of its own because server-everything listens on every address.
package remote
