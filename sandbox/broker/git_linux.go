package broker

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/manifest/bounded"
	"paddock/sandbox/fsrules"
	"paddock/sandbox/gitindex"
)

// git fails on a file that it cannot read, and stops halfway at one that it cannot write. So the
// broker tells it to leave guarded files alone. Nothing here is needed for safety: a program
// that only calls itself git gains no right.

const (
	excludesFile = "/info/exclude"
	indexFile    = "/index"
	maxIndex     = 64 << 20
)

// isGitList reports whether path may be one of the lists of files that git gets another version of.
func isGitList(path string) bool {
	return strings.HasSuffix(path, excludesFile) || strings.HasSuffix(path, indexFile)
}

// gitCommand returns a word such as "status" if the caller is git.
func (c *call) gitCommand() string {
	if c.program() != "git" {
		return ""
	}
	line, _ := os.ReadFile(c.proc("cmdline"))
	for args := bytes.Split(line, []byte{0})[1:]; len(args) > 0; args = args[1:] {
		switch arg := string(args[0]); {
		case len(args) > 1 && slices.Contains([]string{"-C", "-c", "--git-dir", "--work-tree", "--namespace"}, arg):
			args = args[1:]
		case !strings.HasPrefix(arg, "-"):
			return arg
		}
	}
	return ""
}

// checksOut reports whether a git command writes files from commits.
func checksOut(command string) bool {
	return slices.Contains([]string{
		"checkout", "switch", "restore", "reset", "merge", "pull", "rebase", "cherry-pick", "revert", "stash", "am", "bisect", "read-tree",
	}, command)
}

// giveGitList answers git's read of its excludes or its index. It is not done if the file itself will do.
func (c *call) giveGitList(file held, flags int) (result error, done bool) { //nolint:revive // the result is no failure of this function's
	command := c.gitCommand()
	if command == "" || !c.Layout.Guard().InGit(file.path) || !c.Layout.Allows(fsrules.Read, file.path) || file.kind() != unix.S_IFREG {
		return nil, false
	}
	var content []byte
	if strings.HasSuffix(file.path, excludesFile) {
		content = c.excludesFor(command, file)
	} else {
		content = c.indexFor(command, file)
	}
	if content == nil {
		return nil, false
	}
	return c.give(flags, func() (int, error) {
		var stat unix.Stat_t
		fd, err := memoryFile(string(content))
		if err == nil && unix.Fstat(file.fd, &stat) == nil { // git distrusts entries that are as new as the index
			_ = unix.UtimesNanoAt(fd, "", []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_EMPTY_PATH)
		}
		return fd, err
	}), true
}

// excludesFor has git ignore the untracked files that a command would fail to add or remove.
func (c *call) excludesFor(command string, file held) []byte {
	removes := command == "stash" || command == "clean"
	if checksOut(command) && !removes { // it would try to replace what it ignores
		return nil
	}
	excludes := c.Layout.Guard().Excludes(filepath.Dir(filepath.Dir(file.path)), removes)
	content, err := bounded.ReadFile(file.handle(), 1<<20)
	if err != nil || len(excludes) == 0 || !c.Layout.Allows(fsrules.Write, file.path) {
		return nil
	}
	return append(content, "\n"+strings.Join(excludes, "\n")+"\n"...)
}

// indexFor marks the tracked files that a command is to skip, and must refuse to replace.
func (c *call) indexFor(command string, file held) []byte {
	worktree, err := c.folderPath(unix.AT_FDCWD) // git moves to its top
	private := c.Layout.Guard().Found().Paths
	replaces := checksOut(command)
	if err != nil || !replaces && len(private) == 0 {
		return nil
	}
	index, marked := readIndex(file.handle()), false
	for i := range index.Entries {
		e := &index.Entries[i]
		path := worktree + "/" + string(e.Path)
		_, isPrivate := slices.BinarySearch(private, path)
		if isPrivate || replaces && c.Layout.Guard().MayForbid(path) && c.Layout.Guards(fsrules.Write, path) != "" {
			e.Mark()
			marked = true
		}
	}
	if !marked {
		return nil
	}
	c.madeMemfd.Store(true) // copies of a large index count against the memory cap
	return index.Bytes()
}

// readIndex returns an empty index for any file that it cannot read as one.
func readIndex(path string) *gitindex.Index {
	content, _ := bounded.ReadFile(path, maxIndex)
	index, err := gitindex.Parse(content)
	if err != nil {
		return &gitindex.Index{}
	}
	return index
}

// unmarkIndex takes the marks of indexFor out of a new index, before it replaces the one that the person's git reads.
func (c *call) unmarkIndex(from, to entry) error {
	if "/"+to.name != indexFile || !c.inGit(to) || c.program() != "git" {
		return nil
	}
	worktree, err := c.folderPath(unix.AT_FDCWD)
	if err != nil {
		return err
	}
	next, file := c.holdIndex(from)
	defer file.close()
	if !slices.ContainsFunc(next.Entries, func(e gitindex.Entry) bool { return e.Skip }) {
		return nil
	}
	current, currentFile := c.holdIndex(to)
	defer currentFile.close()
	var stat unix.Stat_t
	_ = unix.Fstat(currentFile.fd, &stat) // without it, the files only seem changed
	marked := false
	for i, e := range next.Entries {
		if !e.Skip {
			continue
		}
		if was := current.Find(e.Path); was != nil && c.Layout.Guard().MayForbid(worktree+"/"+string(e.Path)) {
			next.Entries[i].Unmark(was, stat.Mtim.Sec)
			marked = true
		}
	}
	if !marked {
		return nil
	}
	return os.WriteFile(file.handle(), next.Bytes(), 0)
}

// holdIndex reads an entry as an index, if it is a plain file.
func (c *call) holdIndex(e entry) (*gitindex.Index, held) {
	file := e.hold()
	if file.kind() != unix.S_IFREG {
		return &gitindex.Index{}, file
	}
	return readIndex(file.handle()), file
}

// keptFromGit returns the files that git says it would not replace, which may be due to indexFor.
func keptFromGit(complaint string) (paths []string) {
	listing := false
	for line := range strings.Lines(complaint) {
		_, quoted, _ := strings.Cut(line, "Entry '")
		if path, _, found := strings.Cut(quoted, "' not uptodate"); found {
			paths = append(paths, path)
		} else if listing && (line[0] == '\t' || line[0] == ' ') {
			paths = append(paths, strings.TrimSpace(line))
		} else {
			listing = strings.Contains(line, "would be overwritten by") || strings.Contains(line, "would be removed by")
		}
	}
	return paths[:min(len(paths), mostPaths)]
}
