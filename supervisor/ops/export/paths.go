package export

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/sandbox/paths"
	"paddock/supervisor/state"
)

// In a file, these stand for what differs from one machine to the next.
const (
	workspaceMark = "{{workspace}}" // the top of the checkout
	homeMark      = "{{home}}"
	programMark   = "{{program}}" // before the path that it had, for which one of the same name on PATH will do
)

// top returns the folder that workspaceMark stands for. In format 1 that was the workspace of the export, which
// may be a subfolder: it is taken to be the nearest folder, from this workspace up, that has the paths that the file names.
func (s *Set) top() string {
	exist := func(dir string) bool {
		named := regexp.MustCompile(regexp.QuoteMeta(workspaceMark)+`(/[^"]*)`).FindAllStringSubmatch(encode(s.Plugins), -1)
		return len(named) > 0 && !slices.ContainsFunc(named, func(match []string) bool { _, err := os.Lstat(dir + match[1]); return err != nil })
	}
	for dir := s.here.Workspace; s.Format == 1 && dir != s.here.Checkout; dir = filepath.Dir(dir) {
		if exist(dir) {
			return dir
		}
	}
	return s.here.Checkout
}

// rewrite returns a copy with each of its texts changed.
func (t Terms) rewrite(change func(string) string) (changed Terms, err error) {
	var tree any
	encoded, err := json.Marshal(t)
	if err = errors.Join(err, json.Unmarshal(encoded, &tree)); err != nil {
		return t, err
	}
	encoded, err = json.Marshal(rewriteTree(tree, change))
	return changed, errors.Join(err, json.Unmarshal(encoded, &changed))
}

func rewriteTree(tree any, change func(string) string) any {
	switch tree := tree.(type) {
	case string:
		return change(tree)
	case []any:
		for i, item := range tree {
			tree[i] = rewriteTree(item, change)
		}
	case map[string]any:
		for key, value := range tree {
			tree[key] = rewriteTree(value, change)
		}
	}
	return tree
}

// portable returns what takes this machine's paths out of a text.
func portable(t Terms, workspace string) func(string) string {
	marker := func(folder, mark string) func(string) string {
		whole := regexp.MustCompile(`(^|[=:,\n])` + regexp.QuoteMeta(folder) + `(/|$)`)
		return func(text string) string {
			if folder == "" {
				return text
			}
			return whole.ReplaceAllString(text, "${1}"+mark+"${2}")
		}
	}
	markWorkspace, markHome := marker(workspace, workspaceMark), marker(state.UserHome(), homeMark)
	programs := t.Grants.Programs()
	return func(text string) string {
		path := strings.TrimPrefix(text, "exec:")
		if filepath.IsAbs(path) && slices.Contains(programs, path) && (workspace == "" || !paths.Within(path, workspace)) {
			return strings.TrimSuffix(text, path) + programMark + markHome(path)
		}
		return markHome(markWorkspace(text))
	}
}

func (t Terms) localize(workspace string) (Terms, error) {
	folders := strings.NewReplacer(workspaceMark, workspace, homeMark, state.UserHome())
	var missing error
	local, err := t.rewrite(func(text string) string {
		if workspace == "" && strings.Contains(text, workspaceMark) {
			missing = errors.New("it names files of its workspace; run this there, or pass --workspace")
		}
		before, path, isProgram := strings.Cut(folders.Replace(text), programMark)
		if !isProgram {
			return before
		}
		for _, name := range []string{path, filepath.Base(path)} {
			if found, err := exec.LookPath(name); err == nil {
				return before + found
			}
		}
		missing = fmt.Errorf("its program %s is not on PATH; install that", filepath.Base(path))
		return text
	})
	if err = errors.Join(missing, err); err != nil {
		return t, err
	}
	for i, c := range local.Grants {
		if local.Grants[i], err = capability.Parse(string(c)); err != nil {
			return t, err
		}
	}
	return local, nil
}
