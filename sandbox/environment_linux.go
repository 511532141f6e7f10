package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// environment gives each name once, with its last value. A declared HOME or
// TMPDIR wins, though it grants nothing.
func environment(declared []string, home, tmp string) (env []string) {
	// The JVM reads neither HOME nor TMPDIR, and any child may start one.
	const java = "JAVA_TOOL_OPTIONS="
	folders := java + javaProperty("user.home", home) + " " + javaProperty("java.io.tmpdir", tmp)
	// Chromium's own sandbox needs namespaces, which a child cannot make. It ends at once unless told to do without.
	const chromium = "CHROME_EXTRA_FLAGS=--no-sandbox"
	for _, entry := range slices.Concat([]string{"HOME=" + home, "TMPDIR=" + tmp, folders, chromium}, declared) {
		if options, ok := strings.CutPrefix(entry, java); ok && entry != folders {
			entry = folders + " " + options
		}
		name, _, _ := strings.Cut(entry, "=")
		env = append(slices.DeleteFunc(env, func(earlier string) bool { return strings.HasPrefix(earlier, name+"=") }), entry)
	}
	return env
}

// javaProperty quotes as the JVM reads its options: quotes join, and nothing escapes.
func javaProperty(name, value string) string {
	return "-D" + name + `="` + strings.ReplaceAll(value, `"`, `"'"'"`) + `"`
}

// writeDotfiles puts files in a child's HOME. The child may have left anything
// in their way, and then does without them.
func writeDotfiles(home string, files map[string]string) {
	if len(files) == 0 {
		return
	}
	root, err := os.OpenRoot(home)
	if err != nil {
		return
	}
	defer root.Close()
	for name, text := range files {
		if holdsText(root, name, text) {
			continue
		}
		// Another session may be starting a child in the same HOME.
		draft := name + "." + rand.Text()
		if root.MkdirAll(filepath.Dir(name), 0o700) != nil || root.WriteFile(draft, []byte(text), 0o600) != nil || root.Rename(draft, name) != nil {
			_ = root.Remove(draft)
		}
	}
}

func holdsText(root *os.Root, name, text string) bool {
	file, err := root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	found := make([]byte, len(text)+1)
	n, _ := file.ReadAt(found, 0) // it fails at once on a FIFO
	return string(found[:n]) == text
}

// accountFiles stand in for /etc/passwd and /etc/group where those lack this
// user. Such an account comes from a directory service, which no child may ask.
var accountFiles = sync.OnceValue(func() map[string]string {
	uid, gid, name := strconv.Itoa(os.Geteuid()), strconv.Itoa(os.Getegid()), cmp.Or(os.Getenv("USER"), "user")
	files := map[string]string{}
	for _, database := range [][3]string{
		{"passwd", uid, fmt.Sprintf("%s:x:%s:%s::%s:/bin/sh", name, uid, gid, os.Getenv("HOME"))},
		{"group", gid, fmt.Sprintf("%s:x:%s:", name, gid)},
	} {
		path, id, guess := "/etc/"+database[0], database[1], database[2]
		if text, _ := os.ReadFile(path); !listsID(string(text), id) {
			files[path] = cmp.Or(getent(database[0], id), guess) + "\n" + string(text)
		}
	}
	return files
})

func listsID(database, id string) bool {
	for line := range strings.Lines(database) {
		if fields := strings.SplitN(line, ":", 4); len(fields) == 4 && fields[2] == id {
			return true
		}
	}
	return false
}

// getent asks the C library, since a static binary cannot load its modules.
func getent(database, id string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	entry, _ := exec.CommandContext(ctx, "getent", database, id).Output()
	return strings.TrimSpace(string(entry))
}
