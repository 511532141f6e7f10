package ops

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"paddock/manifest"
	"paddock/sandbox/program"
)

// resolveNpx turns "npx -y PACKAGE ..." into the program of the copy that is
// installed now. In a private HOME and another workspace npx would not find
// it, and would wait for a registry that it cannot reach.
func resolveNpx(finder program.Finder, server *manifest.Server) error {
	plain := []string{"-y", "--yes", "-q", "--quiet", "--no", "--no-install", "--"}
	i := slices.IndexFunc(server.Args, func(arg string) bool { return !slices.Contains(plain, arg) })
	if filepath.Base(server.Command) != "npx" || i < 0 || strings.HasPrefix(server.Args[i], "-") {
		return nil
	}
	spec := server.Args[i]
	if path, installed := finder.NpmProgram(spec); installed {
		server.Command, server.Args = path, server.Args[i+1:]
		return nil
	}
	if !server.Network.Any && len(server.Network.Hosts) == 0 {
		return fmt.Errorf("the npm package %s is not installed, and npx has no network to download it; "+
			"run `npm install -g %[1]s`, then add it again", spec)
	}
	// If the registry is not among its hosts, it fails at once and the refusal is explained.
	server.Args = slices.Concat([]string{"--fetch-retries=0"}, server.Args)
	return nil
}
