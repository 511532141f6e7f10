package fsrules

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"paddock/sandbox/paths"

	"golang.org/x/sys/unix"
)

// system is what every child may read of this machine.
type system struct {
	folders []string
	private []string // what is not world-readable where an administrator keeps files
	seen    time.Time
}

var lastSystem struct {
	sync.Mutex
	system
}

// currentSystem looks again after a while, since looking costs more than a launch.
func currentSystem() system {
	lastSystem.Lock()
	defer lastSystem.Unlock()
	if time.Since(lastSystem.seen) > time.Minute {
		lastSystem.system = surveySystem()
	}
	return lastSystem.system
}

func surveySystem() system {
	s := system{seen: time.Now()}
	for _, folder := range paths.Existing([]string{
		"/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store",
		"/var/cache/fontconfig", "/var/lib/ca-certificates", "/etc/resolv.conf", "/etc/localtime",
	}) {
		if !paths.WithinAny(folder, s.folders) {
			s.folders = append(s.folders, folder)
		}
	}
	for _, folder := range paths.Existing([]string{"/etc", "/usr/etc", "/usr/local/etc"}) {
		s.private = append(s.private, privateIn(folder, math.MaxInt)...)
	}
	// An administrator's own scripts lie near the top. Below are whole toolchains, which take seconds to search.
	s.private = append(s.private, privateIn("/usr/local", 2)...)
	return s
}

// privateIn lists what this user can read down to depth levels under folder, and the world cannot.
// Root without capabilities still owns those files.
func privateIn(folder string, depth int) (private []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			continue
		}
		path := folder + "/" + entry.Name()
		if info, err := entry.Info(); err != nil || !isPublic(info.Mode()) {
			if unix.Access(path, unix.R_OK) == nil || unix.Access(path, unix.X_OK) == nil {
				private = append(private, path)
			}
		} else if entry.IsDir() && depth > 1 {
			private = append(private, privateIn(path, depth-1)...)
		}
	}
	return private
}

func isPublic(mode fs.FileMode) bool {
	return mode&0o004 != 0 && (!mode.IsDir() || mode&0o001 != 0)
}

// worldReadable reports whether anybody could read path, coming from root.
func worldReadable(path, root string) bool {
	for ; len(path) > len(root); path = filepath.Dir(path) {
		if info, err := os.Lstat(path); err != nil || !isPublic(info.Mode()) {
			return false
		}
	}
	return true
}

// machineFacts describe the hardware and kernel, and nobody's processes.
var machineFacts = []string{
	"/dev/random", "/dev/urandom",
	"/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/uptime", "/proc/version", "/proc/filesystems",
	"/proc/sys/vm/overcommit_memory", "/proc/sys/kernel/osrelease", "/proc/sys/kernel/random/uuid", "/proc/sys/fs/inotify",
	"/sys/devices/system/cpu", "/sys/kernel/mm/transparent_hugepage",
}

// Universal reports whether every child may read path, whatever its grants.
func Universal(path string) bool {
	return slices.Contains(sinks, path) || paths.WithinAny(path, machineFacts)
}

// sinks may be read and written by every child.
var sinks = []string{"/dev/null", "/dev/zero", "/dev/full"}
