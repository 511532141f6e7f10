package importer

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/launcher"
	"paddock/manifest/needs"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

// name gives each server its plugin: the one made of the same entry before, or else a free name.
func (p *Plan) name(ctx context.Context) error {
	installed, err := ops.List(ctx, p.state, project.Place{})
	if err != nil {
		return err
	}
	taken, known := map[string]bool{}, map[string][]*plugin.Plugin{}
	for _, summary := range installed {
		other, err := p.state.Newest(ctx, summary.Name, project.Place{})
		if err != nil {
			return err
		}
		taken[other.Name], known[other.Record.Imported] = true, append(known[other.Record.Imported], other)
	}
	planned := map[string]string{}
	for _, s := range p.Servers {
		if s.Verdict != Ready {
			continue
		}
		digest, given := s.draft.digest(), map[string]string{}
		if i := slices.IndexFunc(known[digest], s.draft.agreesWith); i >= 0 {
			s.Plugin, given = known[digest][i].Name, known[digest][i].StoredSettings()
			s.manifest = known[digest][i].Manifest
		} else {
			// Two harnesses often list the same server.
			same := digest + fmt.Sprint(s.draft.values)
			s.Plugin = cmp.Or(planned[same], freeName(s.baseName(), taken))
			planned[same], taken[s.Plugin] = s.Plugin, true
		}
		s.draft.Name = s.Plugin
		s.Gets = s.manifest.Allow.Without(capability.AgentsTools, s.manifest.Servers[0].Needs())
		s.need(s.draft.missing(given))
	}
	return nil
}

// maxShortName leaves 22 of a served name's 50 characters to the tool.
const maxShortName = 20

// shortName makes a plugin's name of an entry's, which may be as long as io.github.ChromeDevTools/chrome-devtools-mcp.
func shortName(entry string) string {
	parts := strings.Split(entry, "/")
	for i, part := range slices.Backward(parts) {
		if i < len(parts)-1 || len(part) > maxShortName { // what stands before a dot is a domain or an owner
			part = part[strings.LastIndexByte(part, '.')+1:]
		}
		words := slices.DeleteFunc(strings.Split(manifest.NormalName(part), "-"), func(word string) bool { return word == "mcp" || word == "server" })
		for len(words) > 1 && len(strings.Join(words, "-")) > maxShortName {
			words = words[:len(words)-1]
		}
		if name := strings.Join(words, "-"); name != "" {
			return name[:min(len(name), maxShortName)]
		}
	}
	return "server"
}

// baseName is the entry's name or, if that says nothing, the name of its host, package, script or program.
func (s *Server) baseName() string {
	server := s.draft.Server
	candidates := []string{s.Entry}
	if labels := strings.Split(s.Host(), "."); len(labels) > 1 && strings.Trim(labels[len(labels)-2], "0123456789") != "" {
		candidates = append(candidates, labels[len(labels)-2])
	} else if launch, _ := launcher.Recognize(server.CommandLine()); launch != nil && len(launch.Packages) > 0 {
		_, name, _ := strings.Cut(plugin.Unversioned(string(launch.Ecosystem)+":"+launch.Packages[0]), ":")
		candidates = append(candidates, name)
	} else if path := cmp.Or(needs.Script(server.Args), server.Command); path != "" {
		candidates = append(candidates, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	}
	for _, candidate := range candidates {
		if name := shortName(candidate); !slices.Contains(strings.Fields("server my local remote default stdio http sse index main"), name) {
			return name
		}
	}
	return shortName(s.Entry)
}

func freeName(base string, taken map[string]bool) string {
	name := base
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}
