package ops

import (
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/launcher"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
)

// absoluteAt expands the "~/" or "${project}" that a path starts with, and leaves any other as it is.
func absoluteAt(path string, at project.Place) string {
	if strings.HasPrefix(path, "~/") {
		return state.Absolute(path)
	}
	return project.Absolute(path, at.Checkout)
}

// mapGrant returns c with its path or program changed.
func mapGrant(c capability.Capability, change func(string) string) capability.Capability {
	if name, ok := c.Program(); ok {
		return capability.Exec(change(name))
	}
	if socket, ok := c.Socket(); ok {
		return capability.Socket(change(socket))
	}
	switch path, write, ok := c.Path(); {
	case write:
		return capability.WritePath(change(path))
	case ok:
		return capability.ReadPath(change(path))
	}
	return c
}

// AbsoluteGrant returns a capability with its path or program as it is in a place.
func AbsoluteGrant(c capability.Capability, at project.Place) capability.Capability {
	return mapGrant(c, func(path string) string { return absoluteAt(path, at) })
}

// relativeGrant makes a path in the plugin's project relative to that, unless the plugin knows it as it is.
func relativeGrant(p *plugin.Plugin, c capability.Capability) capability.Capability {
	if p.Manifest.Allow.Has(c) || p.Added.Has(c) {
		return c
	}
	return mapGrant(c, func(path string) string { return relativeAt(path, p.Place) })
}

// relativeAt returns a path in a place's checkout as a relative one, and any other as it is.
func relativeAt(path string, at project.Place) string {
	full := absoluteAt(path, at)
	if !filepath.IsAbs(full) {
		return path
	}
	for _, form := range []string{full, filepath.Join(project.RealPrefix(filepath.Dir(full)), filepath.Base(full))} {
		if relative := project.Relative(form, at.Checkout); relative != form {
			return relative
		}
	}
	return path
}

// InProject returns an added server's manifest with the files of a place's checkout named relative to it,
// so that it means the same in each checkout. What a launcher installs is built once, and so stays as it is.
func InProject(added *manifest.Plugin, at project.Place) *manifest.Plugin {
	m := plugin.CloneAdded(added)
	server := &m.Servers[0]
	relative := func(path string) string { return relativeAt(path, at) }
	own, command := server.Args, server.Command
	if launch, _ := launcher.Recognize(server.CommandLine()); launch != nil {
		own = server.Args[len(server.Args)-min(len(launch.Args), len(server.Args)):]
	} else {
		server.Command = relative(command)
	}
	server.Args = slices.Clone(server.Args[:len(server.Args)-len(own)])
	for _, arg := range own {
		if flag, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(arg, "-") {
			arg = flag + "=" + relative(value)
		}
		server.Args = append(server.Args, relative(arg))
	}
	for name, value := range server.Env {
		server.Env[name] = relative(value)
	}
	server.Dir, m.Allow = relative(server.Dir), nil
	for _, c := range added.Allow {
		if c != capability.Exec(command) || server.Command != command {
			c = mapGrant(c, relative)
		}
		m.Allow = m.Allow.With(c)
	}
	return m
}
