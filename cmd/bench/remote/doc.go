// Package remote measures a small call to a server over HTTP: directly, through Paddock and through mcp-remote.
//
//	go test ./cmd/bench/remote -bench . -benchtime 3000x
package remote
