package person

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"paddock/manifest/bounded"
	"paddock/sandbox/paths"
)

// gitKeys are the settings that decide what a commit holds and who made it. None is a credential, or names a helper for one.
const gitKeys = `^((user|author|committer)\.(name|email)|safe\.(directory|barerepository)|init\.defaultbranch|` +
	`core\.(autocrlf|eol|safecrlf|excludesfile|attributesfile)|pull\.(rebase|ff)|merge\.conflictstyle|filter\.lfs\.[a-z]+)$`

const (
	gitTimeout = 5 * time.Second
	maxGitFile = 1 << 20
)

// RememberGitFiles returns a [GitFiles] that asks git once for each folder.
func RememberGitFiles() func(dir string) map[string]string {
	var known sync.Map
	return func(dir string) map[string]string {
		files, _ := known.LoadOrStore(dir, sync.OnceValue(func() map[string]string { return GitFiles(dir) }))
		return files.(func() map[string]string)()
	}
}

// GitFiles returns git's configuration for a child that works in dir, as files by their names in its HOME.
// They lie under .config/git, so a .gitconfig of the child's own wins, as does a repository's configuration.
func GitFiles(dir string) map[string]string {
	folder := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")), "git")
	if os.Getenv("GIT_CONFIG_GLOBAL") == "" && len(paths.Existing([]string{folder, filepath.Join(os.Getenv("HOME"), ".gitconfig")})) == 0 {
		return nil
	}
	lists := map[string]string{"core.excludesfile": filepath.Join(folder, "ignore"), "core.attributesfile": filepath.Join(folder, "attributes")}
	var config strings.Builder
	for _, setting := range globalSettings(dir) {
		if _, isList := lists[setting.key]; isList {
			lists[setting.key] = expandHome(setting.value)
		} else {
			config.WriteString(setting.String())
		}
	}
	return map[string]string{
		".config/git/config":     config.String(),
		".config/git/ignore":     readList(lists["core.excludesfile"]),
		".config/git/attributes": readList(lists["core.attributesfile"]),
	}
}

type setting struct{ key, value string }

// String returns the setting as lines of a configuration file.
func (s setting) String() string {
	section, name, _ := strings.Cut(s.key, ".")
	if subsection, rest, ok := strings.Cut(name, "."); ok {
		section, name = fmt.Sprintf("%s %q", section, subsection), rest
	}
	if s.key == "safe.directory" {
		s.value = expandHome(s.value)
	}
	return fmt.Sprintf("[%s]\n\t%s = \"%s\"\n", section, name, strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(s.value))
}

// globalSettings asks git, since includes may depend on the folder. Without git there are none.
func globalSettings(dir string) (settings []setting) {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	// --global would read only one of the person's two files.
	cmd := exec.CommandContext(ctx, "git", "config", "--null", "--show-scope", "--get-regexp", gitKeys)
	cmd.Dir = cmp.Or(dir, "/")
	output, _ := cmd.Output()
	for fields := strings.Split(string(output), "\x00"); len(fields) >= 2; fields = fields[2:] {
		key, value, hasValue := strings.Cut(fields[1], "\n")
		if !hasValue {
			value = "true"
		}
		if fields[0] == "global" {
			settings = append(settings, setting{key, value})
		}
	}
	return settings
}

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	return path
}

// readList returns nothing for a file that cannot be read, as git does.
func readList(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || !filepath.IsAbs(path) {
		return ""
	}
	text, _ := bounded.ReadFile(path, maxGitFile)
	return string(text)
}
