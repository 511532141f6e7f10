package broker

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/sandbox/fsrules"
	"paddock/sandbox/guard"
	"paddock/sandbox/refusal"
)

// refuse answers an act on a path that is not granted. If a person may allow it, it is
// held meanwhile, and then judged again. Otherwise it is reported, and gets the answer given.
func (c *call) refuse(access refusal.Access, path string, answer error) error {
	if c.isRoutine(access, path) {
		return answer
	}
	r := c.describe(access, path)
	if r.Protected || !c.Asker.CanAsk() || slices.Contains(c.allowed, r) || !c.couldGrant(access, path) {
		c.Report(r)
		return answer
	}
	allowed := append(slices.Clip(c.allowed), r) // a rename may need two answers
	return c.hold(r, func(c *call) error {
		if c.allowed = allowed; len(allowed) > 2 {
			return unix.EACCES
		}
		return c.dispatch()
	})
}

// refused reports a path, and asks nobody.
func (c *call) refused(access refusal.Access, path string) {
	if !c.isRoutine(access, path) {
		c.Report(c.describe(access, path))
	}
}

func rightFor(access refusal.Access) fsrules.Right {
	if access == refusal.Reading {
		return fsrules.Read
	}
	return fsrules.Write
}

func (b *Broker) describe(access refusal.Access, path string) refusal.Refusal {
	r, right := refusal.Refusal{Access: access, Target: path, Protected: true}, rightFor(access)
	if b.Layout.Protected(right, path) {
		return r
	}
	what := b.Layout.Guards(right, path)
	if what == "" && !b.Layout.Granted(right, path) { // it would be guarded once its folder was granted
		what = b.Layout.Guard().WouldForbid(path, right == fsrules.Write)
	}
	if what != "" {
		r.Reason = guard.Why(what)
		return r
	}
	r.Protected = right == fsrules.Write && b.Layout.Granted(right, path) && b.Layout.Pinned(path)
	return r
}

// couldGrant reports whether path is a person's plain file or folder, which this user may use so.
func (b *Broker) couldGrant(access refusal.Access, path string) bool {
	if b.Layout.InSystem(path) || strings.HasPrefix(path, "/dev/") {
		return false
	}
	info, err := os.Lstat(path)
	switch {
	case access == refusal.Reading:
		return err == nil && (info.Mode().IsRegular() || info.IsDir()) && unix.Access(path, unix.R_OK) == nil
	case err != nil || access == refusal.Removing:
		path = filepath.Dir(path)
	}
	return unix.Access(path, unix.W_OK) == nil
}

// isRoutine reports whether programs try an act as a matter of course, and do without it.
func (c *call) isRoutine(access refusal.Access, path string) bool {
	return !filepath.IsAbs(path) || isProbe(path) || access == refusal.Reading && (c.isSearchUpwards(path) || c.isOnPath(path)) ||
		strings.HasSuffix(path, "/index.lock") && slices.Contains([]string{"status", "diff", "describe"}, c.gitCommand()) || // to save later ones some work
		access == refusal.Removing && strings.HasSuffix(path, "/.git") && checksOut(c.gitCommand()) // it removes folders upwards until one fails
}

// isProbe reports whether runtimes try the path as a matter of course, and do without it.
func isProbe(path string) bool {
	if path == "/dev/tty" || strings.Contains(path, "/__pycache__") {
		return true
	}
	return slices.ContainsFunc([]string{
		"/proc/", "/sys/", "/memfd:",
		"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/dri/", "/dev/log",
		"/run/systemd/", "/run/udev/", "/run/nscd/", "/run/dbus/", "/run/avahi-daemon/", "/var/lib/sss/", "/var/lib/dbus/",
		"/tmp/hsperfdata_", "/tmp/.java_pid", "/var/cache/fontconfig", "/usr/share/fonts/", "/usr/local/share/fonts/", "/usr/lib/chromium/",
	}, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

// isOnPath reports whether a folder is on the caller's PATH, which programs such as kubectl list to find their plugins.
func (c *call) isOnPath(folder string) bool {
	environ, _ := os.ReadFile(c.proc("environ"))
	_, rest, _ := strings.Cut("\x00"+string(environ), "\x00PATH=")
	list, _, _ := strings.Cut(rest, "\x00")
	return slices.Contains(filepath.SplitList(list), folder)
}

// isSearchUpwards reports whether path is where a tool looks for project files
// on its way from a granted folder to the root.
func (b *Broker) isSearchUpwards(path string) bool {
	return b.Layout.Above(path) || slices.ContainsFunc([]string{
		"/package.json", "/tsconfig.json", "/.npmrc", "/.editorconfig", "/pyproject.toml", "/go.mod", "/go.work",
		"/.gitignore", "/.ignore", "/.rgignore", "/.git/info/exclude",
	}, func(suffix string) bool {
		folder, found := strings.CutSuffix(path, suffix)
		return found && b.Layout.Above(filepath.Join("/", folder))
	})
}
