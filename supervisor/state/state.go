// Package state is Paddock's state folder: the store, packages, secrets, logs and work folders.
//
// Start with [Open]. [State.Plugin] and [State.Served] load plugins, resolved for a place. What changes them is in ops.
package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/sandbox"
	"paddock/supervisor/person"
	"paddock/supervisor/pluginlog"
	"paddock/supervisor/policy"
	"paddock/supervisor/project"
	"paddock/supervisor/store"
)

// The files within the state.
const (
	databaseFile = "paddock.db"
	// KeyFile is the person's signing key, which may be made before the rest.
	KeyFile = "signing.key"
)

// The folders within the state.
const (
	packagesDir = "packages" // code, by content hash
	dataDir     = "data"     // children's HOMEs, by plugin id
	secretsDir  = "secrets"  // one file a secret, by plugin id
	logsDir     = "logs"
	eventsDir   = "events" // the locks of those who handle them
	workDir     = "work"   // folders that last as long as the process that holds them
	blankDir    = "blank"  // always empty: the workspace of a child that has none
)

// The folders within the state that are made when they are first needed.
const (
	catalogsDir = "catalogs"
	compiledDir = "compiled" // modules' native code, by plugin id; only that plugin's workers reach it
	trustedDir  = "trusted"
	droppedDir  = "plugins" // folders that an author drops there to try them
)

// A State is an open state folder. It is safe for concurrent use.
type State struct {
	Dir   string // a real path
	Store *store.Store
	// Throwaway marks the state of a test, where a module from a folder needs no signature. Set it before anything else is called.
	Throwaway bool
	// Real is then the person's own state folder, if they have one. Its catalogs and trusted keys count, and children cannot see it.
	Real string
	// Mock then answers for the hosts that the test has answers for.
	Mock *sandbox.Mock

	site func() policy.Site
	logs sync.Map // by plugin name
}

// Dir returns where the state is kept. named is the person's choice, if they made one.
func Dir(named string) (string, error) {
	if dir := cmp.Or(named, os.Getenv("PADDOCK_HOME")); dir != "" {
		return Absolute(dir), nil // no shell expands a "~" in a harness's configuration
	}
	if data := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(data) {
		return filepath.Join(data, "paddock"), nil
	}
	if home := UserHome(); home != "" {
		return filepath.Join(home, ".local", "share", "paddock"), nil
	}
	return "", errors.New("there is no home folder to keep the state in; pass --home DIR or set PADDOCK_HOME")
}

// Open opens the state in dir, making it if need be.
func Open(ctx context.Context, dir string) (*State, error) {
	if err := Check(dir); err != nil {
		return nil, err
	}
	dir, err := prepare(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot use the state folder: %w; to use another folder, pass --home", err)
	}
	db, err := store.Open(ctx, filepath.Join(dir, databaseFile), func() error { return checkEmpty(dir) })
	if err != nil {
		return nil, err
	}
	s := &State{Dir: dir, Store: db}
	s.site = sync.OnceValue(s.describeMachine)
	return s, nil
}

// Check refuses a state that a newer Paddock has written, or that is another user's, for those who use its files without [Open].
func Check(dir string) error {
	if err := cmp.Or(checkOwner(dir), store.CheckFormat(filepath.Join(dir, databaseFile))); err != nil {
		return fmt.Errorf("cannot use %s: %w", dir, err)
	}
	return nil
}

func prepare(dir string) (string, error) {
	folders := []string{packagesDir, dataDir, secretsDir, logsDir, workDir, blankDir}
	if err := checkOwn(dir, append(folders, droppedDir, catalogsDir, trustedDir, KeyFile, KeyFile+".pub", "lost+found")); err != nil {
		return "", err
	}
	for _, folder := range folders {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			return "", err
		}
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return "", err
	}
	return RealPath(dir)
}

// checkOwn keeps a new state out of a folder that has another use, which would lose its mode and be swept.
func checkOwn(dir string, expected []string) error {
	if info, err := os.Stat(filepath.Join(dir, databaseFile)); err == nil && info.Size() > 0 {
		return nil
	}
	// SQLite deletes the log of an empty database, which may be all that is left of it.
	if err := checkEmpty(dir); err != nil {
		if info, lost := os.Stat(filepath.Join(dir, databaseFile)); lost != nil || info.Size() == 0 { // or another process has just made it
			return err
		}
		return nil
	}
	entries, _ := os.ReadDir(dir) // making it says what is wrong with it
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains(expected, name) && !strings.HasPrefix(name, databaseFile) {
			return fmt.Errorf("%s holds other files, such as %s, and the state needs a folder to itself", dir, name)
		}
	}
	return nil
}

// checkEmpty refuses to make a new database in a state that has been used. That would sweep away the packages, and orphan the data and secrets.
func checkEmpty(dir string) error {
	for _, folder := range []string{packagesDir, dataDir, secretsDir} {
		entries, _ := os.ReadDir(filepath.Join(dir, folder))
		if _, err := os.Stat(filepath.Join(dir, blankDir)); err == nil && len(entries) > 0 {
			return fmt.Errorf("%s holds plugins, but its %s is missing or empty; restore that file from a backup", dir, databaseFile)
		}
	}
	return nil
}

// checkOwner keeps root, as under sudo, from leaving files in a user's state that the user cannot change.
func checkOwner(dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	var stat unix.Stat_t
	existing := dir
	for unix.Stat(existing, &stat) != nil && existing != filepath.Dir(existing) {
		existing = filepath.Dir(existing)
	}
	_, isState := os.Stat(filepath.Join(dir, databaseFile))
	if owner := strconv.Itoa(int(stat.Uid)); stat.Uid != 0 && (isState == nil || owner == os.Getenv("SUDO_UID")) {
		return fmt.Errorf("it is the state of user %s, who could not use what root leaves in it; run Paddock as that user, or name another folder with --home", owner)
	}
	return nil
}

// Close closes the state.
func (s *State) Close() error { return s.Store.Close() }

// LogPath returns where a plugin's log is.
func (s *State) LogPath(name string) string { return s.path(logsDir, name+".log") }

// Log returns the writer of a plugin's log. All users of a State share it, and so its masks.
func (s *State) Log(name string) *pluginlog.Log {
	log, _ := s.logs.LoadOrStore(name, pluginlog.New(s.LogPath(name)))
	return log.(*pluginlog.Log)
}

func (s *State) path(names ...string) string { return filepath.Join(s.Dir, filepath.Join(names...)) }

// Site describes this machine, with a workspace, to the policy.
func (s *State) Site(workspace string) policy.Site {
	site := s.site()
	site.Workspace = workspace
	return site
}

func (s *State) describeMachine() policy.Site {
	binary, _ := os.Executable() // without /proc nothing can be launched either
	protected := policy.Protect(project.Homes(), os.Getenv, s.Dir, binary)
	protected.Frozen = append(protected.Frozen, filepath.Dir(PolicyFile))
	if s.Real != "" {
		protected.Hidden = append(protected.Hidden, Absolute(s.Real))
	}
	return policy.Site{
		Binary:    binary,
		Blank:     s.path(blankDir),
		Home:      UserHome(),
		Protected: protected,
		Env:       person.Environment(),
		GitFiles:  person.RememberGitFiles(),
	}
}
