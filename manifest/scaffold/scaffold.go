// Package scaffold writes a new plugin that works, for its author to change.
//
// Start with [Write]. The files are in templates: those of common, and those of one language.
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

	"paddock/manifest"
)

//go:embed templates
var templates embed.FS

// Languages returns those that [Write] has a plugin in.
func Languages() []string { return []string{"go", "node", "python", "shell"} }

// Write makes a plugin in dir and returns the names of its files. It writes nothing if one of them exists.
func Write(dir, name, language string) ([]string, error) {
	if !slices.Contains(Languages(), language) {
		return nil, fmt.Errorf("there is no plugin in %q to start from; choose one of %s", language, strings.Join(Languages(), ", "))
	}
	if err := manifest.CheckName(name); err != nil {
		return nil, err
	}
	files, err := render(name, "common", language)
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(files))
	for _, file := range names {
		if _, err := os.Lstat(filepath.Join(dir, file)); err == nil {
			return nil, fmt.Errorf("%s exists, and would be overwritten; name a new folder", filepath.Join(dir, file))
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

// render drops the suffix that keeps Go's tools from taking a template for part of this module.
func render(name string, folders ...string) (map[string]string, error) {
	files := map[string]string{}
	for _, folder := range folders {
		root := "templates/" + folder
		err := fs.WalkDir(templates, root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := templates.ReadFile(path)
			files[strings.TrimSuffix(path[len(root)+1:], ".tmpl")] = strings.ReplaceAll(string(text), "PLUGIN_NAME", name)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
