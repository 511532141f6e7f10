// Package scaffold writes a new plugin that works, for its author to change.
//
// Start with [Write], which copies a starter from templates, or [Wrap], which writes a manifest for an existing server.
package scaffold

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability/host/client"
	"paddock/manifest"
	"paddock/manifest/bounded"
)

//go:embed templates
var templates embed.FS

// A starter is some folders of templates, and a client. Files of one name in several of the folders are joined.
type starter struct {
	folders []string
	client  string
}

func starters() map[string]starter {
	return map[string]starter{
		"go":         {[]string{"common", "go", "go-program", "served"}, "go"},
		"wasm":       {[]string{"common", "go", "go-module", "served"}, "go"},
		"node":       {[]string{"common", "node", "served"}, "node"},
		"typescript": {[]string{"common", "typescript", "served"}, "node"},
		"python":     {[]string{"common", "python", "served"}, "python"},
		"shell":      {[]string{"common", "shell"}, "shell"},
	}
}

// Languages returns those that [Write] has a plugin in.
func Languages() []string { return slices.Sorted(maps.Keys(starters())) }

func starterIn(language string) (starter, error) {
	if s, known := starters()[language]; known {
		return s, nil
	}
	return starter{}, fmt.Errorf("there is no plugin in %q to start from; choose one of %s", language, strings.Join(Languages(), ", "))
}

// Write makes a plugin in dir and returns the names of its files. It writes nothing if one of them exists.
func Write(dir, name, language string) ([]string, error) {
	s, err := starterIn(language)
	if err != nil {
		return nil, err
	} else if err := manifest.CheckName(name); err != nil {
		return nil, err
	}
	files, err := client.Files(s.client)
	if err != nil {
		return nil, err
	}
	for _, folder := range s.folders {
		if err := render(files, "templates/"+folder, name); err != nil {
			return nil, err
		}
	}
	return writeAll(dir, files, "name a new folder")
}

// render drops the suffix that keeps a language's tools from taking a template for part of this project.
func render(files map[string]string, root, name string) error {
	return fs.WalkDir(templates, root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := templates.ReadFile(path)
		files[strings.TrimSuffix(path[len(root)+1:], ".tmpl")] += strings.ReplaceAll(string(text), "PLUGIN_NAME", name)
		return err
	})
}

// WriteClients brings the clients in dir up to date, or with a language writes that one's. It returns the names of their files.
func WriteClients(dir, language string) ([]string, error) {
	languages := client.In(os.DirFS(dir))
	if language != "" {
		s, err := starterIn(language)
		if err != nil {
			return nil, err
		}
		languages = []string{s.client}
	} else if len(languages) == 0 {
		return nil, fmt.Errorf("%s has no client to bring up to date; pass --lang to write one", dir)
	}
	files := map[string]string{}
	for _, language := range languages {
		more, err := client.Files(language)
		if err != nil {
			return nil, err
		}
		maps.Copy(files, more)
	}
	return writeAll(dir, files, "move it, since it is not Paddock's")
}

// writeAll replaces only generated files. It writes nothing if another is in the way.
func writeAll(dir string, files map[string]string, remedy string) ([]string, error) {
	names := slices.Sorted(maps.Keys(files))
	for _, file := range names {
		path := filepath.Join(dir, file)
		if info, err := os.Lstat(path); err == nil && (!info.Mode().IsRegular() || !client.IsGenerated(readSmall(path))) {
			return nil, fmt.Errorf("%s exists, and would be overwritten; %s", path, remedy)
		}
	}
	for _, file := range names {
		path := filepath.Join(dir, file)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return nil, err
		}
		if err := os.WriteFile(path, []byte(files[file]), 0o666); err != nil {
			return nil, err
		}
	}
	return names, nil
}

// readSmall returns nothing for a file that is large or cannot be read.
func readSmall(path string) []byte {
	text, err := bounded.ReadFile(path, manifest.MaxSize)
	if err != nil {
		return nil
	}
	return text
}
