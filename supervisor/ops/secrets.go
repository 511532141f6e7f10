package ops

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"

	"github.com/google/renameio/v2"
)

// MaxSecret is the size of the largest secret, in bytes.
const MaxSecret = 1 << 20

// maxVariable is near the most that the kernel passes to a program in one variable.
const maxVariable = 100 << 10

// SetSecret stores a secret. If asFile, the child is given the path of a
// private copy instead of the value. An added server that has no such secret
// gets it as a new variable. Follow it with [Reprobe].
func SetSecret(ctx context.Context, s *state.State, name, key string, value []byte, asFile bool) error {
	switch {
	case len(value) == 0:
		return fmt.Errorf("the secret %s is empty, so nothing has changed; give it a value, or unset it", key)
	case len(value) > MaxSecret:
		return fmt.Errorf("the secret %s is larger than %d MiB; grant the plugin its path instead", key, MaxSecret>>20)
	case len(value) > maxVariable && !asFile:
		return fmt.Errorf("the secret %s is too long for a variable; pass it with --file", key)
	}
	return change(ctx, s, name, func(e *edit) error {
		setting, err := e.SetSecret(key, plugin.Secret{File: asFile})
		if err == nil && !asFile {
			err = setting.Check(string(value))
		}
		path := s.SecretPath(e.ID, key)
		if err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
			return err
		}
		e.audit(project.Everywhere, "secret set", key)
		return renameio.WriteFile(path, value, 0o600, renameio.WithTempDir(filepath.Dir(path)))
	})
}

// UnsetSecret deletes a secret.
func UnsetSecret(ctx context.Context, s *state.State, name, key string) error {
	var path string
	err := change(ctx, s, name, func(e *edit) error {
		path = s.SecretPath(e.ID, key)
		e.audit(project.Everywhere, "secret unset", key)
		return e.UnsetSecret(key)
	})
	if err != nil {
		return err
	}
	return os.RemoveAll(path)
}
