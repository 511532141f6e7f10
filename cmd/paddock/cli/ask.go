package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/plain"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

// askMissingSettings lets a person at a terminal give the values that a start needs.
func (a *app) askMissingSettings(ctx context.Context, name string) error {
	if !a.interactive() {
		return nil
	}
	p, err := a.state.Newest(ctx, name, project.Place{})
	if err != nil {
		return err
	}
	for _, setting := range p.MissingSettings() {
		if about := cmp.Or(setting.Description, setting.Title); about != "" {
			a.say("\n%s: %s", setting.Key, plain.Line(about))
		}
		if err := a.askSetting(ctx, name, setting); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) askSecretOf(ctx context.Context, name, key string) (string, error) {
	return a.askSecret(ctx, fmt.Sprintf("%s needs the secret %s (not shown as you type): ", name, key))
}

func (a *app) askSetting(ctx context.Context, name string, setting manifest.Setting) error {
	if setting.Type == manifest.TypeSecret {
		value, err := a.askSecretOf(ctx, name, setting.Key)
		if err != nil {
			return errNoAnswer
		}
		return ops.SetSecret(ctx, a.state, name, setting.Key, []byte(value), false)
	}
	for {
		value, err := a.askLine(ctx, fmt.Sprintf("%s needs the setting %s (%s): ", name, setting.Key, setting.Type))
		if err != nil {
			return err
		}
		if err = setting.Check(value); err == nil {
			return ops.Configure(ctx, a.state, name, project.Place{}, setting.Key, value)
		}
		a.warn("%v", err)
	}
}

// askHosts adds to granted the hosts that the person names, for a package whose format cannot.
func (a *app) askHosts(ctx context.Context, p *plugin.Plugin, given answers, granted capability.Set) (capability.Set, error) {
	if all := granted.With(p.Added...); len(all.Hosts()) > 0 || all.Has(capability.NetAny) {
		return granted, nil
	}
	if a.interactive() && !given.unattended() && !given.details {
		return granted, nil // a call that needs a host will ask for it
	}
	a.say("\n%s does not say which hosts it needs. It could send what it reads to any that you allow.", p.Name)
	if given.unattended() || !a.interactive() {
		a.say("  It gets no host. To add one: paddock grant %s net:HOST", p.Name)
		return granted, nil
	}
	for {
		line, err := a.askLine(ctx, `  Which may it reach? (names, or "any"; Enter for none) `)
		if err != nil {
			return nil, err
		}
		hosts := strings.Fields(strings.ReplaceAll(line, ",", " "))
		if len(hosts) == 1 && slices.Contains([]string{"n", "no", "none"}, strings.ToLower(hosts[0])) {
			return granted, nil
		}
		for i, host := range hosts {
			hosts[i] = "net:" + strings.TrimPrefix(host, "net:")
		}
		named, err := capabilities(hosts)
		if err == nil {
			return granted.With(named...), nil
		}
		a.warn("%v", err)
	}
}
