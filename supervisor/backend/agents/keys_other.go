//go:build !linux

package agents

func readsKeys(string) bool { return false }
