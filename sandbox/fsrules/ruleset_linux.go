package fsrules

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"paddock/sandbox/paths"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	reading = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	writing = ll.AccessFSWriteFile | ll.AccessFSIoctlDev | ll.AccessFSRefer |
		ll.AccessFSRemoveDir | ll.AccessFSRemoveFile |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym
	// ofFiles are the rights that a rule for a single file may have.
	ofFiles = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSIoctlDev
)

// ABI returns the kernel's Landlock version.
func ABI() (int, error) { return ll.LandlockGetABIVersion() }

// Ruleset is a Landlock ruleset. Its rules are added by descriptor, because a
// rule added by name would follow a link that a child has planted.
type Ruleset struct {
	FD      int
	handled uint64
}

// NewRuleset returns a ruleset that refuses all that the ABI can. That includes
// every connection, since the broker makes them. Truncating is left to the filter
// and the broker: to rule it out, Landlock would walk up to the root at every open.
func NewRuleset(abi int) (*Ruleset, error) {
	attributes := ll.RulesetAttr{HandledAccessFS: ll.AccessFSRefer - 1}
	for since, more := range map[int]ll.RulesetAttr{
		2: {HandledAccessFS: ll.AccessFSRefer},
		4: {HandledAccessNet: ll.AccessNetBindTCP | ll.AccessNetConnectTCP},
		5: {HandledAccessFS: ll.AccessFSIoctlDev},
		6: {Scoped: ll.ScopeSignal | ll.ScopeAbstractUnixSocket},
		9: {HandledAccessFS: ll.AccessFSResolveUnix},
	} {
		if abi >= since {
			attributes.HandledAccessFS |= more.HandledAccessFS
			attributes.HandledAccessNet |= more.HandledAccessNet
			attributes.Scoped |= more.Scoped
		}
	}
	fd, err := ll.LandlockCreateRuleset(&attributes, 0)
	if err != nil {
		return nil, fmt.Errorf("create a Landlock ruleset: %w", err)
	}
	return &Ruleset{FD: fd, handled: attributes.HandledAccessFS}, nil
}

// Close releases the ruleset.
func (s *Ruleset) Close() { _ = unix.Close(s.FD) }

// Fill adds the layout's rules to the ruleset.
func (l *Layout) Fill(s *Ruleset) error {
	var errs []error
	grant := func(path string, access uint64) identity {
		ruled, err := s.grant(unix.AT_FDCWD, path, access, false)
		errs = append(errs, err)
		return ruled
	}
	for _, path := range machineFacts {
		grant(path, ll.AccessFSReadFile|ll.AccessFSReadDir)
	}
	for _, path := range sinks {
		grant(path, ll.AccessFSReadFile|ll.AccessFSWriteFile)
	}
	grant("/proc", ll.AccessFSReadDir) // a process lists its own descriptors and threads

	for right, access := range []uint64{Read: reading, Write: writing} {
		for _, r := range l.regions[right] {
			r.ruled = map[string]identity{}
			holes := r.holes
			if !r.own {
				holes = append(below(r.root, l.private.Paths), holes...)
			}
			switch {
			case access == writing && l.isBrokered(r):
			case !r.own && paths.WithinAny(r.root, l.private.Paths):
			case access == writing && !r.own && l.guard.Covers(r.root): // a single file
				r.ruled[r.root] = grant(r.root, access&ofFiles)
			case len(holes) == 0:
				r.ruled[r.root] = grant(r.root, access)
			default:
				if access == reading && l.listable(r) {
					grant(r.root, ll.AccessFSReadDir)
				}
				errs = append(errs, s.split(r, r.root, holes, access))
			}
		}
	}
	l.readable = map[identity]bool{}
	for _, r := range l.regions[Read] {
		for _, ruled := range r.ruled {
			l.readable[ruled] = true
		}
	}
	l.Review()
	return errors.Join(errs...)
}

// split grants the entries of a folder that are clear of the holes under it.
func (s *Ruleset) split(r *region, path string, holes []string, access uint64) error {
	fd, err := openPlain(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_DIRECTORY)
	if fd < 0 {
		return err
	}
	folder := os.NewFile(uintptr(fd), path)
	defer folder.Close()
	entries, err := folder.ReadDir(-1)
	for _, entry := range entries {
		inner := filepath.Join(path, entry.Name())
		switch deeper := below(inner, holes); {
		case err != nil:
			return err
		case entry.Type() == fs.ModeSymlink || paths.WithinAny(inner, holes):
		case len(deeper) > 0:
			err = s.split(r, inner, deeper, access)
		case access == writing && !entry.IsDir():
			// A rule stays with its file, which may be renamed over a protected one.
		default:
			r.ruled[inner], err = s.grant(fd, entry.Name(), access, r.public)
		}
	}
	return err
}

// grant adds a rule, unless the path is gone, is a link, or should be public and is not.
func (s *Ruleset) grant(folder int, path string, access uint64, public bool) (identity, error) {
	fd, err := openPlain(folder, path, unix.O_PATH)
	if fd < 0 {
		return identity{}, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || public && stat.Mode&unix.S_IROTH == 0 {
		return identity{}, err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR && access == writing&ofFiles { // it was a file a moment ago
		return identity{}, nil
	} else if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= ofFiles
	}
	rule := ll.PathBeneathAttr{AllowedAccess: access & s.handled, ParentFd: fd}
	if err := ll.LandlockAddPathBeneathRule(s.FD, &rule, 0); err != nil {
		return identity{}, fmt.Errorf("add a Landlock rule for %s: %w", path, err)
	}
	return identity{stat.Dev, stat.Ino}, nil
}

// openPlain opens a path that has no link in it. It returns -1 and no error if
// there is nothing there to grant.
func openPlain(folder int, path string, flags uint64) (int, error) {
	fd, err := unix.Openat2(folder, path, &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, unix.ENOSYS) { // inside another sandbox, whose limits hold whatever this opens
		fd, err = unix.Openat(folder, path, int(flags)|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
	}
	switch {
	case err == nil:
		return fd, nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENOTDIR):
		return -1, nil
	}
	return -1, &fs.PathError{Op: "open", Path: path, Err: err}
}

func identify(path string) identity {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return nothing
	}
	return identity{stat.Dev, stat.Ino}
}
