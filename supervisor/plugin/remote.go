package plugin

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"paddock/manifest"
)

// Remotes returns the plugin's remote servers.
func (p *Plugin) Remotes() []Child {
	return slices.DeleteFunc(slices.Clone(p.Children), func(child Child) bool { return !child.IsRemote() })
}

// Address returns a remote server's URL and headers, with the plugin's settings and secrets filled in.
func (p *Plugin) Address(child Child) (*url.URL, http.Header, error) {
	host, _ := child.Needs.Host()
	for _, key := range manifest.SettingsUsed(child.Texts()...) {
		if p.SecretFiles[key] {
			return nil, nil, fmt.Errorf("its secret %s is a file, which a remote server cannot read; give it as text with `paddock secret %s %[1]s`", key, p.Name)
		} else if setting := p.Setting(key); len(setting.Hosts) > 0 && !setting.Lists(host) {
			return nil, nil, fmt.Errorf("its secret %s is bound to other hosts than %s; see `paddock show %s`", key, host, p.Name)
		}
	}
	return manifest.Variables{Settings: p.StoredSettings(), Declared: p.Manifest.Settings}.ExpandRemote(child.Server)
}

func (p *Plugin) sendsRemotely(key string) bool {
	return slices.ContainsFunc(p.Remotes(), func(child Child) bool { return slices.Contains(manifest.SettingsUsed(child.Texts()...), key) })
}

// remoteNote says where calls go, as a sentence to follow the plugin's name.
func (p *Plugin) remoteNote(server manifest.Server) string {
	note := "sends your calls, with all that is in them, to " + server.URL
	for _, key := range manifest.SettingsUsed(server.Texts()...) {
		if setting, _ := p.Manifest.Setting(key); setting.Type == manifest.TypeSecret {
			note += ", with its secret " + key
		}
	}
	return note
}
