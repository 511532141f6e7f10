//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// fetch downloads what the servers need, and runs none of it.
func fetch(ctx context.Context, dir string, servers []server) error {
	var group errgroup.Group
	group.SetLimit(4)
	group.Go(func() error { // in turn, since servers share environments
		var err error
		for _, s := range servers {
			err = errors.Join(err, fetchConda(ctx, dir, s))
		}
		return err
	})
	for _, s := range servers {
		group.Go(func() error { return fetchNPM(ctx, dir, s) })
	}
	return group.Wait()
}

// fetchNPM keeps a package's lock file and npm's cache, from which a [mirror] serves it.
func fetchNPM(ctx context.Context, dir string, s server) error {
	if _, err := os.Stat(lockFile(dir, s)); s.NPM == "" || err == nil {
		return nil
	}
	folder := filepath.Dir(lockFile(dir, s))
	err := download(ctx, s.NPM, "npm", "install", "--prefix", folder, "--cache", filepath.Join(dir, "cache"), "--ignore-scripts", "--no-audit", s.NPM)
	return cmp.Or(err, os.RemoveAll(filepath.Join(folder, "node_modules")))
}

func fetchConda(ctx context.Context, dir string, s server) error {
	if _, err := os.Stat(condaPrefix(dir, s)); len(s.Conda) == 0 || err == nil {
		return nil
	}
	create := []string{"micromamba", "create", "--yes", "--prefix", condaPrefix(dir, s), "--override-channels", "--channel", "conda-forge"}
	return download(ctx, s.Conda[0], slices.Concat(create, s.Conda)...)
}

func download(ctx context.Context, what string, command ...string) error {
	fmt.Fprintln(os.Stderr, "fetching", what)
	if output, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("fetching %s: %w\n%s", what, err, output)
	}
	return nil
}

func lockFile(dir string, s server) string {
	return filepath.Join(dir, "npm", strings.ReplaceAll(s.NPM, "/", "+"), "package-lock.json")
}

func condaPrefix(dir string, s server) string {
	return filepath.Join(dir, "conda", strings.Join(s.Conda, "+"))
}

const mirrorAddress = "localhost:4873"

// A mirror is an npm registry that holds just the packages of one lock file.
type mirror struct {
	cache    string
	packages map[string]*packument
}

type packument struct {
	Name     string                    `json:"name"`
	Tags     map[string]string         `json:"dist-tags"`
	Versions map[string]map[string]any `json:"versions"`
}

func newMirror(dir string, s server) (*mirror, error) {
	m := &mirror{cache: filepath.Join(dir, "cache"), packages: map[string]*packument{}}
	if s.NPM == "" {
		return m, nil
	}
	var lock struct{ Packages map[string]map[string]any }
	text, err := os.ReadFile(lockFile(dir, s))
	if err = cmp.Or(err, json.Unmarshal(text, &lock)); err != nil {
		return nil, err
	}
	for folder, manifest := range lock.Packages {
		integrity, _ := manifest["integrity"].(string)
		algorithm, digest, _ := strings.Cut(integrity, "-")
		sum, err := base64.StdEncoding.DecodeString(digest)
		if integrity == "" || err != nil {
			continue // the top, or a package that another bundles
		}
		alias, _ := manifest["name"].(string)
		name := cmp.Or(alias, folder[strings.LastIndex(folder, "node_modules/")+len("node_modules/"):])
		version, _ := manifest["version"].(string)
		manifest["name"], manifest["_hasShrinkwrap"] = name, manifest["hasShrinkwrap"]
		manifest["dist"] = map[string]string{"integrity": integrity, "tarball": fmt.Sprintf("http://%s/-/%s/%s", mirrorAddress, algorithm, hex.EncodeToString(sum))}
		if m.packages[name] == nil {
			m.packages[name] = &packument{name, map[string]string{"latest": version}, map[string]map[string]any{}}
		}
		if m.packages[name].Versions[version] = manifest; folder == "node_modules/"+name {
			m.packages[name].Tags["latest"] = version
		}
	}
	return m, nil
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if algorithm, sum := path.Split(r.URL.Path); strings.HasPrefix(algorithm, "/-/") && len(sum) > 4 {
		http.ServeFile(w, r, filepath.Join(m.cache, "_cacache/content-v2", path.Base(algorithm), sum[:2], sum[2:4], sum[4:]))
	} else if found := m.packages[r.URL.Path[1:]]; found != nil {
		_ = json.NewEncoder(w).Encode(found)
	} else {
		http.NotFound(w, r)
	}
}
