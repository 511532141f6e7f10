package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"paddock/manifest"
)

// A shelf is a folder with one JSON file for each name. It is made when it is first written.
type shelf[T any] struct{ dir, noun string }

func (s shelf[T]) all() ([]T, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	items := []T{}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".json") {
			continue
		}
		var item T
		file := filepath.Join(s.dir, entry.Name())
		text, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(text, &item)
		}
		if err != nil {
			return nil, fmt.Errorf("the %s in %s cannot be read (%w); delete that file and add it again", s.noun, file, err)
		}
		items = append(items, item)
	}
	return items, nil
}

func (s shelf[T]) put(name string, item T) error {
	if err := manifest.CheckNameOf(s.noun, name); err != nil {
		return err
	}
	text, err := json.Marshal(item)
	if err = errors.Join(err, os.MkdirAll(s.dir, 0o700)); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(s.dir, name+".json"), text, 0o600, renameio.WithTempDir(s.dir))
}

func (s shelf[T]) remove(name string) error {
	err := os.Remove(filepath.Join(s.dir, filepath.Base(name)+".json"))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no %s named %q", s.noun, name)
	}
	return err
}
