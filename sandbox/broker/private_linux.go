package broker

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/manifest/bounded"
	"paddock/sandbox/refusal"
)

// giveStandIn answers the read of a private file, so that a program that loads it still starts.
func (c *call) giveStandIn(file held, flags int) error {
	standIn, found := c.Layout.Guard().StandIn(file.path)
	if !standIn.Quiet {
		c.refused(refusal.Reading, file.path)
	}
	// git would commit a stand-in in place of a project's file.
	if !found || !standIn.ForGit && c.isGit() {
		return unix.EACCES
	}
	return c.give(flags, func() (int, error) { return memoryFile(string(standIn.Content)) })
}

func (c *call) isGit() bool {
	name, _ := os.ReadFile(c.proc("comm"))
	return string(name) == "git\n"
}

// excludesFile ends the path of the rules by which git ignores files in one repository.
const excludesFile = "/info/exclude"

// giveExcludes has git ignore the private files, since `git add -A` fails on one that it cannot read.
func (c *call) giveExcludes(file held, flags int) error {
	excludes := c.Layout.Guard().Excludes(filepath.Dir(filepath.Dir(file.path)))
	if len(excludes) == 0 || !c.isGit() || file.kind() != unix.S_IFREG {
		return c.reopen(file, flags)
	}
	return c.give(flags, func() (int, error) {
		content, err := bounded.ReadFile(file.handle(), 1<<20)
		if err != nil {
			return -1, err
		}
		return memoryFile(string(content) + "\n" + strings.Join(excludes, "\n") + "\n")
	})
}
