package ops

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/launcher"
	"paddock/manifest/needs"
	"paddock/manifest/secret"
	"paddock/supervisor/plugin"
	"paddock/supervisor/state"
)

// wordsOf returns a server's own arguments and variables, with the values of its settings as far as they are known.
func wordsOf(m *manifest.Plugin, values map[string]string) (words []needs.Word) {
	server := m.Servers[0]
	if launch, _ := launcher.Recognize(server.CommandLine()); launch != nil {
		server.Args = launch.Args // the others say where its code is
	}
	variables := manifest.Variables{Workspace: "${workspace}", Data: "${data}", Settings: values, Declared: m.Settings}
	for _, arg := range secret.Arguments(variables.ExpandAll(server.Args)) {
		if strings.Contains(arg.Value, "=") && !strings.HasPrefix(arg.Prefix, "-") {
			arg.Value = arg.Prefix + arg.Value // a connection string
		}
		words = append(words, needs.Word{Label: arg.Label, Value: arg.Value})
	}
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		words = append(words, needs.Word{Label: name, Value: variables.Expand(server.Env[name])})
	}
	return words
}

// named returns the hosts and database files that an addition's words name.
func (a Addition) named(s *state.State, words []needs.Word) capability.Set {
	named := needs.Hosts(words)
	for _, word := range words {
		path := a.database(word.Value)
		c := capability.WritePath(path)
		if needs.ReadOnly(words) {
			c = capability.ReadPath(path)
		}
		if _, err := capability.Parse(string(c)); path != "" && err == nil && checkGrantable(s, c, a.For) == nil {
			named = named.With(c)
		}
	}
	return named
}

// database returns the one database file that a value means, if it does. The file need not exist, but its folder must.
func (a Addition) database(value string) (found string) {
	for _, path := range needs.Database(value) {
		if path = strings.Replace(path, "${workspace}", ".", 1); !filepath.IsAbs(path) && !strings.HasPrefix(path, "~/") && a.For.Workspace == "" {
			continue // it is another file in each workspace
		}
		if path = state.AbsoluteFrom(state.FinderIn(a.From).Dir, path); existing(path) != "" {
			return path
		} else if found == "" && existing(filepath.Dir(path)) != "" {
			found = path
		}
	}
	return found
}

// isService reports whether a server seems to talk only to a service: it has a credential or an address, and none of its
// words leads into the workspace.
func isService(m *manifest.Plugin, words []needs.Word, dir string) bool {
	inWorkspace := func(w needs.Word) bool {
		relative := w.Value != "" && !filepath.IsAbs(w.Value) && (strings.ContainsAny(w.Value, "./") || w.Value == "..")
		database := needs.Database(w.Value)
		return strings.Contains(w.Value, "${workspace}") || relative && existing(filepath.Join(dir, w.Value)) != "" ||
			len(database) == 1 && !filepath.IsAbs(database[0])
	}
	if m.Servers[0].Dir != "" || (&plugin.Version{Manifest: m}).InProject() || slices.ContainsFunc(words, inWorkspace) {
		return false
	}
	return hasSecret(m, words) || len(needs.Hosts(words)) > 0 || len(needs.Logins(state.UserHome(), topicsOf(m))) > 0
}

func hasSecret(m *manifest.Plugin, words []needs.Word) bool {
	return slices.ContainsFunc(m.Settings, func(s manifest.Setting) bool { return s.Type == manifest.TypeSecret && s.Required }) ||
		slices.ContainsFunc(words, func(w needs.Word) bool { return secret.In(w.Label, w.Value) })
}

// askForWorkspace makes the workspace a capability of an added server, and asks for it if the server is likely to need it.
func askForWorkspace(m *manifest.Plugin, likely bool) {
	m.Servers[0].NoWorkspace, m.Servers[0].WorkspaceByGrant = false, true
	if likely || m.Allow.Has(capability.WriteWorkspace) {
		m.Allow = m.Allow.With(capability.ReadWorkspace)
	}
}

// topicsOf returns the words that say what an added server is for.
func topicsOf(m *manifest.Plugin) []string {
	server := m.Servers[0]
	names := []string{m.Name, filepath.Base(server.Command)}
	if launch, _ := launcher.Recognize(server.CommandLine()); launch != nil && len(launch.Packages) > 0 {
		names[1] = strings.TrimPrefix(plugin.Unversioned(string(launch.Ecosystem)+":"+launch.Packages[0]), string(launch.Ecosystem))
	}
	for _, word := range server.CommandLine() {
		if _, inPackage, ok := strings.Cut(word, "/node_modules/"); ok {
			names = append(names, filepath.Dir(inPackage))
		}
	}
	return needs.Topics(names...)
}

// LoginPath returns where a path lies within the home folder, if it is a login of which a server may have a copy.
func LoginPath(path string) (string, bool) {
	if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~/") {
		return "", false
	}
	within, ok := strings.CutPrefix(state.Absolute(path), state.UserHome()+string(os.PathSeparator))
	return within, ok && needs.IsLogin(within)
}

// pointAtCopies makes a server's words that name a login name the place of its copy instead.
func pointAtCopies(server *manifest.Server) {
	copied := func(value string) string {
		if within, ok := LoginPath(value); ok {
			return "${data}/" + within
		}
		return value
	}
	server.Args, server.Env = slices.Clone(server.Args), maps.Clone(server.Env)
	for i, arg := range secret.Arguments(server.Args) {
		server.Args[i] = arg.Prefix + copied(arg.Value)
	}
	for name, value := range server.Env {
		server.Env[name] = copied(value)
	}
}

// loginsOf returns the logins that an added server's words name or, if it has no other credential, that it may look for.
func loginsOf(m *manifest.Plugin, words []needs.Word) (named []string, guessed []needs.Login) {
	for _, word := range words {
		if within, ok := strings.CutPrefix(word.Value, "${data}/"); ok && needs.IsLogin(within) && !slices.Contains(named, within) {
			named = append(named, within)
		}
	}
	if len(named) > 0 || hasSecret(m, words) {
		return named, nil
	}
	return nil, needs.Logins(state.UserHome(), topicsOf(m))
}
