//go:build linux

package main

import (
	_ "embed" // the servers
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

//go:embed servers.toml
var source string

// A server is one entry of servers.toml, whose head describes the keys.
type server struct {
	Name    string
	NPM     string
	Conda   []string
	Command string
	Env     map[string]string
	Setup   string
	Mocks   map[string]string
	Calls   []string
	Want    string
	Check   string
	Pause   bool
	Unseen  bool

	Shell string `toml:"-"` // what runs before its setup
}

type corpus struct {
	Shell  string
	Server []server
}

func readCorpus() (c corpus, err error) {
	err = toml.NewDecoder(strings.NewReader(source)).DisallowUnknownFields().Decode(&c)
	return c, err
}

// chooseServers returns the named servers, or all of them.
func chooseServers(names []string) ([]server, error) {
	c, err := readCorpus()
	if err != nil {
		return nil, fmt.Errorf("servers.toml: %w", err)
	}
	for i := range c.Server {
		c.Server[i].Shell = c.Shell
	}
	for _, name := range names {
		if !slices.ContainsFunc(c.Server, func(s server) bool { return s.Name == name }) {
			return nil, fmt.Errorf("servers.toml has no server %q", name)
		}
	}
	return slices.DeleteFunc(c.Server, func(s server) bool { return len(names) > 0 && !slices.Contains(names, s.Name) }), nil
}
