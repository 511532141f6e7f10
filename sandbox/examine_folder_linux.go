package sandbox

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/sandbox/trial"
)

// ExamineFolder tries a real folder, since Landlock does not work on every file system. A child must
// be able to read it with a grant, and not without. Nothing in it is changed. what names it for the person.
func ExamineFolder(ctx context.Context, what, folder string) Check {
	check := Check{Promise: fmt.Sprintf("grants hold in %s, %s", what, folder)}
	m, err := thisMachine()
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if err != nil {
		check.Detail = err.Error()
		return check
	}
	read := func(policy Policy) (failure string) {
		output, exit, err := m.runSelf(ctx, policy, nil, append(trial.Role(trial.Read), folder))
		if err != nil {
			return err.Error()
		} else if exit != (Exit{}) {
			return fmt.Sprintf("%s (%v)", strings.TrimSpace(string(output)), exit)
		}
		return ""
	}
	if err := trial.ReadFolder(folder); err != nil {
		check.Optional, check.Detail = true, "you cannot read it yourself: "+err.Error()
	} else if failure := read(Policy{Read: []string{folder}}); failure != "" {
		check.Optional, check.Detail, check.Remedy = true, "a child that was granted it could not read it: "+failure, fileSystemRemedy(folder)
	} else if read(Policy{Hidden: []string{folder}}) == "" {
		check.Detail, check.Remedy = "a child read it with no grant", fileSystemRemedy(folder)
	} else {
		check.Holds = true
	}
	return check
}

func fileSystemRemedy(folder string) string {
	var system unix.Statfs_t
	_ = unix.Statfs(folder, &system)
	name := map[int64]string{unix.V9FS_MAGIC: "9p, as Windows drives are under WSL2,", unix.ECRYPTFS_SUPER_MAGIC: "eCryptfs,"}[system.Type]
	if name != "" {
		return "it is on " + name + " where Landlock does not work well; move it to a file system such as ext4"
	}
	return "move it to a local file system such as ext4, and report this with the output of `paddock doctor`"
}
