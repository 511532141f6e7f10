package broker

import (
	"path/filepath"
	"slices"
	"strings"

	"paddock/sandbox/fsrules"
	"paddock/sandbox/guard"
	"paddock/sandbox/refusal"
)

// refused reports a path, unless programs try it as a matter of course.
func (b *Broker) refused(access refusal.Access, path string) {
	if filepath.IsAbs(path) && !isProbe(path) && (access != refusal.Reading || !b.isSearchUpwards(path)) {
		b.reportPath(access, path)
	}
}

func (b *Broker) reportPath(access refusal.Access, path string) {
	b.Report(b.describe(access, path))
}

func (b *Broker) describe(access refusal.Access, path string) refusal.Refusal {
	right := fsrules.Read
	if access != refusal.Reading {
		right = fsrules.Write
	}
	r := refusal.Refusal{Access: access, Target: path, Protected: true}
	if b.Layout.Protected(right, path) {
		return r
	}
	if what := b.Layout.Guards(right, path); what != "" {
		r.Reason = guard.Why(what)
		return r
	}
	r.Protected = right == fsrules.Write && b.Layout.Granted(right, path) && b.Layout.Pinned(path)
	return r
}

// isProbe reports whether runtimes try the path as a matter of course, and do without it.
func isProbe(path string) bool {
	if path == "/dev/tty" || strings.Contains(path, "/__pycache__") || strings.HasSuffix(path, "/.git/index.lock") { // git status tries that
		return true
	}
	return slices.ContainsFunc([]string{
		"/proc/", "/sys/", "/memfd:",
		"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/dri/", "/dev/log",
		"/run/systemd/", "/run/udev/", "/run/nscd/", "/run/dbus/", "/run/avahi-daemon/", "/var/lib/sss/", "/var/lib/dbus/",
		"/tmp/hsperfdata_", "/tmp/.java_pid", "/var/cache/fontconfig", "/usr/share/fonts/", "/usr/local/share/fonts/", "/usr/lib/chromium/",
	}, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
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
