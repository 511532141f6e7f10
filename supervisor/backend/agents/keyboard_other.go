//go:build !linux

package agents

type keyboard string

func (keyboard) isRaw() bool     { return false }
func (keyboard) hasUnread() bool { return false }
func (keyboard) discard()        {}
