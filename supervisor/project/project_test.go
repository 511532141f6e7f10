package project

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// tree makes files in a new folder; a name that ends in a slash is a folder.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	top, _ := filepath.EvalSymlinks(t.TempDir())
	t.Setenv("HOME", filepath.Join(top, "home"))
	for name, text := range files {
		path := top + "/" + name
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err == nil && name[len(name)-1] != '/' {
			err = os.WriteFile(path, []byte(os.Expand(text, func(string) string { return top })), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return top
}

func TestFind(t *testing.T) {
	top := tree(t, map[string]string{
		"repo/.git/objects/": "", "repo/backend/api/": "", "repo/vendor/lib/.git/": "",
		"repo/.git/worktrees/fix/gitdir": "$TOP/fix/.git\n", "fix/.git": "gitdir: $TOP/repo/.git/worktrees/fix\n", "fix/src/": "",
		"repo/.git/worktrees/rel/gitdir": "../../../../rel/.git\n", "rel/.git": "gitdir: ../repo/.git/worktrees/rel\r\n",
		"bare.git/objects/": "", "bare.git/worktrees/one/gitdir": "$TOP/one/.git\n", "one/.git": "gitdir: $TOP/bare.git/worktrees/one\n",
		"copy/.git":     "gitdir: $TOP/repo/.git/worktrees/fix\n",
		"pretends/.git": "gitdir: $TOP/repo/.git\n",
		"forged/.git":   "gitdir: own/worktrees/w\n", "forged/own/worktrees/w/gitdir": "$TOP/forged/.git\n", "forged/own/worktrees/w/commondir": "$TOP/repo/.git\n",
		"home/.git/": "", "home/notes/": "", "plain/inner/": "",
	})
	for workspace, want := range map[string][2]string{ // its project and its checkout
		"repo": {"repo", "repo"}, "repo/backend/api": {"repo", "repo"}, "repo/vendor/lib": {"repo/vendor/lib", "repo/vendor/lib"},
		"fix/src": {"repo", "fix"}, "rel": {"repo", "rel"}, "one": {"bare.git", "one"},
		"copy": {"copy", "copy"}, "pretends": {"pretends", "pretends"}, "forged": {"forged", "forged"},
		"home/notes": {"home/notes", "home/notes"}, "plain/inner": {"plain/inner", "plain/inner"},
	} {
		p := Find(filepath.Join(top, workspace))
		if p.Project.String() != filepath.Join(top, want[0]) || p.Checkout != filepath.Join(top, want[1]) {
			t.Errorf("%s is in the project %s and the checkout %s, want %q", workspace, p.Project, p.Checkout, want)
		}
	}
	inherits := func(workspace, from string) bool {
		return slices.ContainsFunc(Find(filepath.Join(top, workspace)).Folders, func(f Folder) bool { return f.String() == filepath.Join(top, from) && f.Top != "" })
	}
	if !inherits("plain/inner", "plain") || !inherits("fix/src", "repo") || inherits("repo/vendor/lib", "repo") || inherits("copy", "repo") {
		t.Error("grants must pass to subfolders and worktrees, and to no other repository")
	}
}

func TestAnIdentityFollowsARename(t *testing.T) {
	top := tree(t, map[string]string{"old/": ""})
	before := Find(top + "/old").Project
	if err := os.Rename(top+"/old", top+"/new"); err != nil {
		t.Fatal(err)
	} else if err := os.Mkdir(top+"/old", 0o700); err != nil {
		t.Fatal(err)
	}
	if renamed, other := Find(top+"/new").Project, Find(top+"/old").Project; renamed.ID != before.ID || other.ID != "" && other.ID == before.ID {
		t.Errorf("it was %q, and is %q; another folder is %q", before.ID, renamed.ID, other.ID)
	}
}

func FuzzPathInJSON(f *testing.F) {
	f.Add("/src/caf\xe9/100%/a b")
	f.Fuzz(func(t *testing.T, name string) {
		var read Path
		text, _ := json.Marshal(Path(name))
		if err := json.Unmarshal(text, &read); err != nil || string(read) != name {
			t.Errorf("%q was stored as %s, and read as %q: %v", name, text, read, err)
		}
	})
}
