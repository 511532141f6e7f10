package broker

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/sandbox/refusal"
)

// copiers would store a stand-in in place of the file, and must fail on it instead.
var copiers = []string{"git", "cp", "mv", "install", "tar", "bsdtar", "cpio", "zip", "7z", "rsync", "scp"}

// giveStandIn answers the read of a private file, so that a program that loads it still starts.
func (c *call) giveStandIn(file held, flags int) error {
	standIn, found := c.Layout.Guard().StandIn(file.path)
	program := c.program()
	found = found && (!slices.Contains(copiers, program) || program == "git" && standIn.ForGit)
	if !found || !standIn.Quiet {
		c.refused(refusal.Reading, file.path)
	}
	if !found {
		return unix.EACCES
	}
	return c.give(flags, func() (int, error) { return memoryFile(string(standIn.Content)) })
}

// program returns what the caller calls itself.
func (c *call) program() string {
	name, _ := os.ReadFile(c.proc("comm"))
	return strings.TrimSuffix(string(name), "\n")
}
