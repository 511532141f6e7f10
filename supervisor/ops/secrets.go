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

// SetSecret is [Adjust] for one secret, ahead of an approval. If asFile, the child is given the path of a private copy.
func SetSecret(ctx context.Context, s *state.State, name, key string, value []byte, asFile bool) error {
	secrets := map[string]*plugin.SecretChange{key: {Value: string(value), File: asFile}}
	_, err := Adjust(ctx, s, name, Adjustment{Secrets: secrets, BeforeApproval: true})
	return err
}

// changeSecret notes a secret's new value or binding, or for nil that it has none. It
// grants the hosts about which nothing was decided yet, and returns those grants.
func (e *edit) changeSecret(s *state.State, key string, wanted *plugin.SecretChange) (granted []plugin.Question, err error) {
	if wanted == nil {
		e.audit(project.Everywhere, "secret unset", key)
		return nil, e.UnsetSecret(key)
	}
	wanted.Value = e.TrimToken(key, *wanted)
	c := *wanted
	if c.Hosts, err = checkSecret(key, c); err != nil {
		return nil, err
	}
	var old []byte
	if _, set := e.Secrets[key]; set {
		old, _ = os.ReadFile(s.SecretPath(e.ID, key)) // one that is lost is being replaced
	}
	rebinds := c.Held || len(c.Hosts) > 0
	if keeps := c.Value == "" && rebinds && len(old) > 0; !keeps && strings.TrimSpace(c.Value) == "" {
		return nil, fmt.Errorf("the secret %s is empty, so nothing has changed; give it a value, or unset it", key)
	} else if err := e.ChangeSecret(key, string(old), c); err != nil {
		return nil, err
	}
	if c.Held {
		e.audit(project.Everywhere, "secret unbound", key)
	} else if rebinds {
		e.audit(project.Everywhere, "secret bound", key+" to "+strings.Join(c.Hosts, ", "))
	}
	if granted, err = e.grantHosts(s, c.Hosts); c.Value != "" {
		e.audit(project.Everywhere, "secret set", key)
	}
	return granted, err
}

// writeSecrets stores the new values. It returns the files of the secrets that were unset, to remove once that is saved.
func (e *edit) writeSecrets(s *state.State, changes map[string]*plugin.SecretChange) (unset []string, err error) {
	for key, c := range changes {
		if path := s.SecretPath(e.ID, key); c == nil {
			unset = append(unset, path)
		} else if c.Value != "" {
			err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700),
				renameio.WriteFile(path, []byte(c.Value), 0o600, renameio.WithTempDir(filepath.Dir(path))))
		}
	}
	return unset, err
}

func removeFiles(paths []string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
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
