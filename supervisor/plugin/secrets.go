package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/capability/endpoint"
	"paddock/manifest"
	"paddock/sandbox/gateway/secrets"
	"paddock/supervisor/nilmap"
)

// A Secret describes a secret, whose value is kept outside the record.
type Secret struct {
	File bool `json:"file,omitzero"` // the child is given a path, not the value
	// Hosts are those that it is bound to. They come before its setting's, so that no update can change or drop them.
	Hosts []string `json:"hosts,omitempty"`
	// Held means that the operator gives children the value, although its setting lists hosts.
	Held bool `json:"held,omitzero"`
	// StandIn is that of an earlier value, which running children still have.
	StandIn string `json:"stand_in,omitempty"`
}

// A SecretChange is what the operator says of a secret. What it leaves out stays as it was.
type SecretChange struct {
	Value string
	File  bool     // with a Value
	Hosts []string // to bind it to
	Held  bool     // to unbind it
}

// ChangeSecret notes a secret's new value or binding. old is the value that it has, if any.
func (r *Record) ChangeSecret(key, old string, change SecretChange) error {
	before := r.Secrets[key]
	value, secret := cmp.Or(change.Value, old), Secret{File: before.File, Hosts: before.Hosts, Held: before.Held}
	if change.Value != "" {
		secret.File = change.File
	}
	if change.Held || len(change.Hosts) > 0 {
		secret.Hosts, secret.Held = change.Hosts, change.Held
	}
	unfit := checkBindable(value, secret.File)
	if len(secret.Hosts) > 0 && unfit != nil {
		return fmt.Errorf("the secret %s cannot be bound to a host: %w; to let the server hold it, store it with --held", key, unfit)
	}
	if standIn := r.standIn(key, old); old != value && standIn != "" && secrets.Fits(standIn, value) {
		secret.StandIn = standIn
	} else if old == value {
		secret.StandIn = before.StandIn
	}
	if setting, _ := r.Current().Manifest.Setting(key); len(secret.Hosts) == 0 && !secret.Held && unfit == nil {
		secret.Hosts = setting.Hosts
	}
	setting, err := r.SetSecret(key, secret)
	if err == nil && !secret.File {
		err = setting.Check(value)
	}
	return err
}

// TrimToken returns a change's value without the spaces around it, if it is a token for a host.
// A space that was pasted with it would otherwise keep it from being bound.
func (r *Record) TrimToken(key string, change SecretChange) string {
	setting, _ := r.Current().Manifest.Setting(key)
	before, token := r.Secrets[key], strings.TrimSpace(change.Value)
	staysBound := !change.Held && !before.Held && len(before.Hosts)+len(setting.Hosts) > 0
	if (staysBound || len(change.Hosts) > 0) && checkBindable(token, change.File) == nil {
		return token
	}
	return change.Value
}

func checkBindable(value string, isFile bool) error {
	if isFile {
		return errors.New("it is a file")
	}
	return secrets.Check(value)
}

// standIn returns what children get in place of a value, or nothing if that cannot be bound.
func (r *Record) standIn(key, value string) string {
	if checkBindable(value, r.Secrets[key].File) != nil {
		return ""
	} else if kept := r.Secrets[key].StandIn; kept != "" {
		return kept
	}
	return secrets.StandIn(value, r.ID+"/"+key)
}

// bindSecrets puts a stand-in in the place of each bound secret's value.
func (p *Plugin) bindSecrets() {
	for key, value := range p.SecretValues {
		if setting := p.Setting(key); len(setting.Hosts) > 0 && !p.Record.Secrets[key].Held {
			if standIn := p.Record.standIn(key, value.Text); standIn != "" {
				p.Settings[key] = standIn
				nilmap.Set(&p.Bound, key, standIn)
			}
		}
	}
}

// StoredSettings returns the settings with each bound secret's own value. No child may be given these.
func (p *Plugin) StoredSettings() map[string]string {
	stored := maps.Clone(p.Settings)
	for key := range p.Bound {
		stored[key] = p.SecretValues[key].Text
	}
	return stored
}

// Setting returns a setting with the hosts that count for it, or the zero value.
func (p *Plugin) Setting(key string) manifest.Setting {
	setting, declared := p.Manifest.Setting(key)
	if hosts := p.Record.Secrets[key].Hosts; declared && len(hosts) > 0 {
		setting.Hosts = hosts
	}
	return setting
}

// BoundSecrets returns the secrets whose stand-ins a child is given.
func (p *Plugin) BoundSecrets(child Child) (bound []secrets.Secret) {
	used := manifest.SettingsUsed(child.Texts()...)
	for _, setting := range p.Manifest.Settings {
		if key := setting.Key; p.Bound[key] != "" && (child.SettingsInInitialize || slices.Contains(used, key)) {
			bound = append(bound, secrets.Secret{Name: key, Value: p.SecretValues[key].Text, StandIn: p.Bound[key], Hosts: p.Setting(key).Hosts})
		}
	}
	return bound
}

// Custody says whether the plugin holds a secret that has a value.
func (p *Plugin) Custody(key string) string {
	switch command := p.BindCommand(key); {
	case p.Bound[key] != "":
		return "the plugin never holds it; Paddock fills it in for " + strings.Join(p.Setting(key).Hosts, ", ")
	case !p.givesChildren(key) && p.sendsRemotely(key):
		return "Paddock sends it to the remote server"
	case !p.givesChildren(key):
		return "the plugin never holds it, since none of its commands names it"
	case command != "":
		return "the plugin holds it; to give it a stand-in instead: " + command
	}
	return "the plugin holds it"
}

func (p *Plugin) givesChildren(key string) bool {
	children := slices.DeleteFunc(slices.Clone(p.Children), Child.IsRemote)
	for _, tool := range p.Manifest.Tools {
		if len(tool.Run) > 0 {
			children = append(children, RunChild(tool))
		}
	}
	for _, s := range p.Manifest.On {
		if len(s.Run) > 0 {
			children = append(children, RunChild(s.Tool()))
		}
	}
	return slices.ContainsFunc(children, func(child Child) bool {
		return child.SettingsInInitialize || slices.Contains(manifest.SettingsUsed(child.Texts()...), key)
	})
}

// BindCommand returns the command that would bind a secret, if its host is evident.
func (p *Plugin) BindCommand(key string) string {
	if host := p.EvidentHost(key, p.Grants); host != "" {
		return ShellLine("paddock", "secret", p.Name, key, "--host", host)
	}
	return ""
}

// EvidentHost returns the host to bind a secret to, if it looks like an API's token and some grants open just one such host.
func (p *Plugin) EvidentHost(key string, grants capability.Set) string {
	hosts, secret := grants.Hosts(), p.Record.Secrets[key]
	if len(hosts) != 1 || p.sendsRemotely(key) || grants.Has(capability.NetAny) || secret.Held || p.Bound[key] != "" || checkBindable(p.SecretValues[key].Text, secret.File) != nil {
		return ""
	}
	// Such secrets sign, or travel in a body or in another protocol.
	for _, word := range []string{"SECRET", "PRIVATE", "SIGN", "PASS", "REFRESH", "WEBHOOK", "ACCESS_KEY"} {
		if strings.Contains(strings.ToUpper(key), word) {
			return ""
		}
	}
	if host, _ := endpoint.Parse(hosts[0]); host.OrHTTPS().Port != endpoint.HTTPS {
		return ""
	}
	return hosts[0]
}
