package plugin

import (
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/launcher"
	"paddock/sandbox/program"
)

// MapGrant returns c with its path or program changed.
func MapGrant(c capability.Capability, change func(string) string) capability.Capability {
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

// MapPaths returns an added server's manifest with the paths that it names changed.
// What a launcher installs is built once, and so stays as it is.
func MapPaths(added *manifest.Plugin, change func(string) string) *manifest.Plugin {
	m := CloneAdded(added)
	server := &m.Servers[0]
	own, command := server.Args, server.Command
	if launch, _ := launcher.Recognize(server.CommandLine()); launch != nil {
		own = server.Args[len(server.Args)-min(len(launch.Args), len(server.Args)):]
		if launch.Script != "" {
			own = own[1:] // its build reads it, and knows no project
		}
	} else {
		server.Command = change(command)
	}
	server.Args = slices.Clone(server.Args[:len(server.Args)-len(own)])
	for _, arg := range own {
		if flag, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(arg, "-") {
			arg = flag + "=" + change(value)
		}
		server.Args = append(server.Args, change(arg))
	}
	for name, value := range server.Env {
		server.Env[name] = change(value)
	}
	server.Dir, m.Allow = change(server.Dir), nil
	for _, c := range added.Allow {
		if c != capability.Exec(command) || server.Command != command {
			c = MapGrant(c, change)
		}
		m.Allow = m.Allow.With(c)
	}
	return m
}

// MapProgram returns a program with each of its paths changed.
func MapProgram(found program.Program, move func(string) string) program.Program {
	found.Path, found.Trees, found.PathDirs = move(found.Path), each(found.Trees, move), each(found.PathDirs, move)
	return found
}

func each(texts []string, change func(string) string) (changed []string) {
	for _, text := range texts {
		changed = append(changed, change(text))
	}
	return changed
}
