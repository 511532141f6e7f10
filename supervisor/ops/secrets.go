package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/capability/endpoint"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"

	"github.com/google/renameio/v2"
)

// MaxSecret is the size of the largest secret, in bytes.
const MaxSecret = 1 << 20

// maxVariable is near the most that the kernel passes to a program in one variable.
const maxVariable = 100 << 10

// SetSecret stores a secret, and leaves its binding as it is. If asFile, the child is given the path of a
// private copy instead of the value. An added server that has no such secret gets it as a new variable.
func SetSecret(ctx context.Context, s *state.State, name, key string, value []byte, asFile bool) error {
	_, err := ChangeSecret(ctx, s, name, key, plugin.SecretChange{Value: string(value), File: asFile})
	return err
}

// ChangeSecret is [SetSecret] that can also bind or unbind the secret, with or without a new value. It grants
// the hosts about which nothing was decided yet, and returns those grants. Follow it with [Reprobe].
func ChangeSecret(ctx context.Context, s *state.State, name, key string, c plugin.SecretChange) (granted []plugin.Question, err error) {
	if c.Hosts, err = checkSecret(key, c); err != nil {
		return nil, err
	}
	err = change(ctx, s, name, func(e *edit) error {
		path, rebinds := s.SecretPath(e.ID, key), c.Held || len(c.Hosts) > 0
		var old []byte
		if _, set := e.Secrets[key]; set {
			old, _ = os.ReadFile(path) // one that is lost is being replaced
		}
		if c.Value == "" && (!rebinds || len(old) == 0) {
			return fmt.Errorf("the secret %s is empty, so nothing has changed; give it a value, or unset it", key)
		}
		if err := cmp.Or(e.ChangeSecret(key, string(old), c), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
			return err
		}
		if c.Held {
			e.audit(project.Everywhere, "secret unbound", key)
		} else if rebinds {
			e.audit(project.Everywhere, "secret bound", key+" to "+strings.Join(c.Hosts, ", "))
		}
		if granted, err = e.grantHosts(s, c.Hosts); err != nil || c.Value == "" {
			return err
		}
		e.audit(project.Everywhere, "secret set", key)
		return renameio.WriteFile(path, []byte(c.Value), 0o600, renameio.WithTempDir(filepath.Dir(path)))
	})
	return granted, err
}

// checkSecret returns the change's hosts in canonical form.
func checkSecret(key string, c plugin.SecretChange) (hosts []string, _ error) {
	switch {
	case len(c.Value) > MaxSecret:
		return nil, fmt.Errorf("the secret %s is larger than %d MiB; grant the plugin its path instead", key, MaxSecret>>20)
	case len(c.Value) > maxVariable && !c.File:
		return nil, fmt.Errorf("the secret %s is too long for a variable; pass it with --file", key)
	case c.Held && len(c.Hosts) > 0:
		return nil, fmt.Errorf("the secret %s cannot be both bound and held; choose one", key)
	}
	for _, text := range c.Hosts {
		host, err := endpoint.Parse(text)
		if err == nil && host.Port == endpoint.HTTP && !host.IsLocal() {
			err = errors.New("a secret is never sent to another machine over plain HTTP; name its HTTPS port")
		}
		if err != nil {
			return nil, fmt.Errorf("host %q: %w", text, err)
		}
		hosts = append(hosts, host.String())
	}
	return hosts, nil
}

func (e *edit) grantHosts(s *state.State, hosts []string) (granted []plugin.Question, _ error) {
	for _, host := range hosts {
		p, c := s.Resolve(e.Record, e.Current(), project.Place{}), capability.Net(host)
		if p.Grants.OpensHost(host) || slices.ContainsFunc(e.Decisions, func(d *plugin.Decisions) bool { return d.Grants[c].Decision != "" }) {
			continue
		}
		g, err := prepareGrant(s, p, c)
		if err != nil {
			return nil, err
		}
		e.Decide(project.Everywhere, c, g)
		e.auditGrant(project.Everywhere, c, g)
		granted = append(granted, Question(p, c))
	}
	return granted, nil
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
