package plugin

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/capability"
	"paddock/manifest"
	"paddock/sandbox/program"
	"paddock/supervisor/project"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line gives another
	m.Run()
}

var (
	alpha  = project.Scope{Root: "/src/alpha", ID: "1", Git: true}
	nested = project.Scope{Root: "/src/alpha/vendor/lib", ID: "2", Git: true}
	beta   = project.Scope{Root: "/src/beta\xff", ID: "3", Git: true}
	scopes = []project.Scope{project.Everywhere, alpha, nested, beta}

	places = map[string]project.Place{
		"nowhere":   {},
		"alpha":     placeIn(alpha, "/src/alpha", "/src/alpha"),
		"subfolder": placeIn(alpha, "/src/alpha", "/src/alpha/backend"),
		"worktree":  placeIn(alpha, "/trees/alpha", "/trees/alpha"),
		"renamed":   placeIn(project.Scope{Root: "/src/omega", ID: "1", Git: true}, "/src/omega", "/src/omega"),
		"nested":    placeIn(nested, string(nested.Root), string(nested.Root), alpha),
		"beta":      placeIn(beta, string(beta.Root), string(beta.Root)),
	}

	optional = capability.Set{"net:example.com", "fs:read:/link", "fs:write:/link", "fs:write:${project}/out", "exec:git", capability.WriteWorkspace}
)

func placeIn(scope project.Scope, checkout, workspace string, around ...project.Scope) project.Place {
	p := project.Place{Workspace: workspace, Checkout: checkout, Project: scope}
	for _, outer := range around {
		p.Folders = append(p.Folders, project.Folder{Scope: outer})
	}
	p.Folders = append(p.Folders, project.Folder{Scope: scope, Top: checkout})
	return p
}

// access lists all that a plugin can do in a place. Each entry starts with the name by which a step would give it.
func access(r *Record, place project.Place) (all []string) {
	if r.Approved == nil {
		return nil
	}
	facts := Facts{Place: place, Trial: true, SecretValues: map[string]SecretValue{}}
	for key := range r.Secrets {
		facts.SecretValues[key] = SecretValue{Text: "made-up"}
	}
	p := Resolve(r, r.Approved, facts)
	if (p.Off == "") != r.Serves(place) {
		panic("Serves and Resolve disagree")
	} else if p.Off != "" {
		return nil
	}
	all = append(all, "served")
	for _, c := range p.Grants {
		name, _ := c.Program()
		all = append(all, fmt.Sprint(c, " -> ", project.Relative(p.Targets[c], place.Checkout), p.Programs[name].Path))
	}
	if child := p.Children[0]; child.Off == "" && !child.NoWorkspace {
		all = append(all, "workspace")
	}
	if p.Settings["TOKEN"] != "" && strings.Contains(p.Children[0].Env["TOKEN"], "settings.") {
		all = append(all, "TOKEN")
	}
	if !p.DisabledTools["drop"] {
		all = append(all, "drop")
	}
	return all
}

// A step says what an operator has named.
type step struct {
	scope project.Scope
	// names may be gained in that scope. "served" stands for all that was granted before as well.
	names []string
	// version means that it changes the version, which all projects share.
	version bool
}

type machine struct {
	record *Record
	serial int
	policy Policy
	// What the operator last said for everywhere, and no project has said otherwise since.
	blind, secret bool
}

func (m *machine) manifest(t *rapid.T) *manifest.Plugin {
	return &manifest.Plugin{
		Name:    "db",
		Allow:   capability.Set{capability.AgentsTools, "exec:db"}.With(rapid.SliceOfN(rapid.SampledFrom(optional), 0, 3).Draw(t, "allow")...),
		Servers: []manifest.Server{{Name: "server", Command: "db", Args: []string{rapid.SampledFrom([]string{"a", "b"}).Draw(t, "arg")}, NoWorkspace: rapid.Bool().Draw(t, "blind")}},
	}
}

// answer grants c as an operation would, when links and PATH lead to somewhere new each time.
func (m *machine) answer(v *Version, c capability.Capability) Grant {
	m.serial++
	g := Grant{Decision: Added}
	if v.Manifest.Allow.Has(c) {
		g.Decision = Granted
	}
	if file, _, ok := c.Path(); ok {
		g.Target = project.Path(path.Join(file, fmt.Sprint(m.serial)))
	} else if _, ok := c.Program(); ok {
		g.Program, g.NoWorkspace = &program.Program{Path: fmt.Sprint("/opt/", m.serial)}, !v.SeesWorkspace()
	}
	return g
}

func (m *machine) install(t *rapid.T, scope project.Scope) (step, error) {
	m.serial++
	v := &Version{ID: fmt.Sprint(m.serial), Manifest: m.manifest(t), Source: rapid.SampledFrom([]string{"", "npm:db"}).Draw(t, "source")}
	s := step{scope: scope}
	if scope != project.Everywhere {
		s.names = []string{"served"} // it is enabled there
	}
	return s, m.record.Install(scope, v, false)
}

func (m *machine) approve(t *rapid.T, scope project.Scope) (step, error) {
	v := m.record.Newest()
	if v.InProject() && scope == project.Everywhere {
		return step{}, fmt.Errorf("it needs a project")
	}
	s := step{scope: scope, version: m.record.Pending != nil, names: []string{"served"}}
	answers := map[capability.Capability]Grant{}
	for _, c := range v.Manifest.Allow {
		if answers[c] = (Grant{Decision: Refused}); rapid.IntRange(0, 4).Draw(t, string(c)) > 0 {
			answers[c] = m.answer(v, c)
		}
	}
	m.record.Approve(scope, v, answers)
	return s, nil
}

func (m *machine) actions() map[string]func(*rapid.T, project.Scope) (step, error) {
	configure := func(scope project.Scope, key string, values ...string) error {
		return m.record.Configure(Resolve(m.record, m.record.Newest(), Facts{}), scope, key, values...)
	}
	return map[string]func(*rapid.T, project.Scope) (step, error){
		"add or update": m.install,
		"approve":       m.approve,
		"apply": func(t *rapid.T, scope project.Scope) (step, error) {
			if _, err := m.install(t, scope); err != nil {
				return step{}, err
			}
			m.record.ResetServer(scope)
			m.blind, m.secret = false, false
			return m.approve(t, scope)
		},
		"prune": func(_ *rapid.T, scope project.Scope) (step, error) {
			m.record.Withdraw(scope)
			return step{scope: scope}, nil
		},
		"grant": func(t *rapid.T, scope project.Scope) (step, error) {
			c := rapid.SampledFrom(optional).Draw(t, "capability")
			if c.InProject() && scope == project.Everywhere {
				return step{}, fmt.Errorf("it needs a project")
			}
			m.record.Decide(scope, c, m.answer(m.record.Current(), c))
			return step{scope: scope, names: []string{string(c)}}, nil
		},
		"revoke": func(t *rapid.T, scope project.Scope) (step, error) {
			c := rapid.SampledFrom(optional).Draw(t, "capability")
			m.record.Decide(scope, c, Grant{Decision: Refused})
			for name, place := range places {
				if covers(scope, place, true) && Resolve(m.record, m.record.Current(), Facts{Place: place}).Grants.Has(c) {
					t.Fatalf("%s is still granted in %s", c, name)
				}
			}
			return step{scope: scope}, nil
		},
		"config": func(t *rapid.T, _ project.Scope) (step, error) {
			if m.blind = rapid.Bool().Draw(t, "blind"); m.blind {
				return step{}, configure(project.Everywhere, "workspace", "false")
			}
			return step{names: []string{"workspace"}}, configure(project.Everywhere, "workspace", "true")
		},
		"config args": func(t *rapid.T, _ project.Scope) (step, error) {
			m.serial++
			next := CloneAdded(m.record.Newest().Manifest)
			next.Servers[0].Args, next.Allow = []string{"c"}, next.Allow.With(rapid.SampledFrom(optional).Draw(t, "path"))
			_, err := m.record.Revise(fmt.Sprint(m.serial), next, false)
			return step{}, err
		},
		"secret": func(*rapid.T, project.Scope) (step, error) {
			m.secret = true
			_, err := m.record.SetSecret("TOKEN", Secret{})
			return step{names: []string{"TOKEN"}}, err
		},
		"set a policy": func(t *rapid.T, _ project.Scope) (step, error) {
			m.policy = drawPolicy(t)
			return step{}, nil
		},
		"rollback": func(*rapid.T, project.Scope) (step, error) {
			return step{version: m.record.Pending == nil}, m.record.Rollback()
		},
		"enable": func(t *rapid.T, scope project.Scope) (step, error) {
			m.record.SetEnabled(scope, true)
			return step{scope: scope, names: []string{"served"}}, nil
		},
		"disable": func(t *rapid.T, scope project.Scope) (step, error) {
			m.record.SetEnabled(scope, false)
			for name, place := range places {
				if covers(scope, place, true) && m.record.Serves(place) {
					t.Fatalf("it is still served in %s", name)
				}
			}
			return step{scope: scope}, nil
		},
		"switch a tool": func(t *rapid.T, scope project.Scope) (step, error) {
			on := rapid.Bool().Draw(t, "on")
			if m.record.SetToolEnabled(scope, "drop", on); on {
				return step{scope: scope, names: []string{"drop"}}, nil
			}
			return step{scope: scope}, nil
		},
	}
}

// covers reports whether a decision for a scope bears on a place.
func covers(scope project.Scope, place project.Place, restriction bool) bool {
	return scope == project.Everywhere || slices.ContainsFunc(place.Folders, func(f project.Folder) bool {
		return f.ID == scope.ID && (restriction || f.Top != "")
	})
}

// everGranted reports whether a person has granted an access in a scope that covers a place, with this very target.
func everGranted(r *Record, place project.Place, entry string) bool {
	name, target, _ := strings.Cut(entry, " -> ")
	return slices.ContainsFunc(r.Decisions, func(d *Decisions) bool {
		g := d.Grants[capability.Capability(name)]
		if g.Program != nil {
			g.Target = project.Path(g.Program.Path)
		}
		return covers(d.Scope, place, false) && g.Decision != "" && g.Decision != Refused && string(g.Target) == target
	})
}

func (m *machine) check(t *rapid.T, before *Record, s step) {
	for _, name := range slices.Sorted(maps.Keys(places)) {
		place := places[name]
		was, is := access(before, place), access(m.record, place)
		if m.policy.File != "" {
			checkPolicy(t, m.record, m.policy, place)
		}
		// Lifting a restriction also lifts it from the repositories that only inherited it.
		if !s.version && !covers(s.scope, place, true) && !slices.Equal(was, is) {
			t.Fatalf("a step for %q changed %s:\n%q\n%q", s.scope, name, was, is)
		}
		for _, entry := range is {
			kind, _, isGrant := strings.Cut(entry, " -> ")
			named := covers(s.scope, place, true) && (slices.Contains(s.names, kind) || slices.Contains(s.names, "served"))
			switch {
			case isGrant && !everGranted(m.record, place, entry):
				t.Fatalf("%s has %s, which was never granted there", name, entry)
			case slices.Contains(was, entry) || named:
			case Resolve(m.record, m.record.Approved, Facts{Place: place}).Answer(capability.Capability(kind)).NoWorkspace && !slices.Contains(is, "workspace"):
				// A program that was granted without the workspace holds again, since the workspace was taken away.
			case s.version && (was == nil || isGrant || kind == "workspace" && programGrantedWithWorkspace(m.record, place)):
				// Another version brings back only what was granted there for one like it.
			default:
				t.Fatalf("%s gained %s, and the step named %q for %q", name, entry, s.names, s.scope)
			}
		}
		if m.blind && slices.Contains(is, "workspace") || m.secret && is != nil && !slices.Contains(is, "TOKEN") {
			t.Fatalf("an override was lost in %s: %q", name, is)
		}
	}
	for _, twin := range []string{"subfolder", "worktree", "renamed"} {
		if a, b := access(m.record, places["alpha"]), access(m.record, places[twin]); !slices.Equal(a, b) {
			t.Fatalf("the project has %q, and its %s %q", a, twin, b)
		}
	}
}

func programGrantedWithWorkspace(r *Record, place project.Place) bool {
	p := Resolve(r, r.Approved, Facts{Place: place})
	return !p.Answer("exec:db").NoWorkspace || p.Overrides.Server["workspace"] != nil
}

func TestNoStepWidensWhatItDidNotName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := rapid.SampledFrom(scopes).Draw(t, "first")
		m := &machine{record: New("db", "db-1", first)}
		if _, err := m.install(t, first); err != nil {
			t.Fatal(err)
		}
		steps := map[string]func(*rapid.T){}
		for name, act := range m.actions() {
			steps[name] = func(t *rapid.T) {
				before, was := m.record.Clone(), *m
				versions, _ := json.Marshal(before.Versions())
				s, err := act(t, rapid.SampledFrom(scopes).Draw(t, "scope"))
				if after, _ := json.Marshal(before.Versions()); string(after) != string(versions) {
					t.Fatalf("a version was changed in place:\n%s\n%s", versions, after)
				}
				if err != nil { // as its transaction would
					*m = was
					m.record = before
					return
				}
				m.check(t, before, s)
			}
		}
		steps[""] = func(t *rapid.T) {
			var stored Record
			text, _ := json.Marshal(m.record)
			if err := json.Unmarshal(text, &stored); err != nil || !reflect.DeepEqual(access(&stored, places["beta"]), access(m.record, places["beta"])) {
				t.Fatalf("the record is another once it is stored: %v\n%s", err, text)
			}
		}
		t.Repeat(steps)
	})
}
