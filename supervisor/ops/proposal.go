package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest/bounded"
	"paddock/manifest/needs"
	"paddock/sandbox/paths"
	"paddock/sandbox/program"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
)

// maxLogin bounds the copy of a login. A larger file in its folder is a cache or a log, and is left out.
const maxLogin = 1 << 20

// A Proposal is something that a server seems to need, by its own code or conduct. Only a person may accept one.
type Proposal struct {
	plugin.Question        // it has no capability if it is for a login or a secret
	Secret, Host    string // the key of a secret to bind, and to what
	Login           string // the path, within the home folder, of which the server would get a copy
	// Required means that the server's words name the login, so that it cannot work without.
	Required bool
}

// Proposals returns what an added server is likely to need beyond what it asks for. Only its first approval has any.
func (r *Review) Proposals() (proposals []Proposal) {
	p := r.Plugin
	if !p.Version.IsAdded() || r.record.Approved != nil || len(p.Remotes()) > 0 {
		return nil
	}
	words, topics, roots := wordsOf(p.Manifest, p.Settings), topicsOf(p.Manifest), codeOf(p)
	named, guessed := loginsOf(p.Manifest, words)
	logins := slices.Clone(named)
	for _, login := range guessed {
		granted := slices.ContainsFunc(slices.Collect(maps.Values(p.Targets)), func(path string) bool { return paths.Within(path, state.Absolute("~/"+login.Path)) })
		if !granted && login.InCode(roots, topics) {
			logins = append(logins, login.Path)
		}
	}
	var inLogins capability.Set
	for _, login := range logins {
		sentence := fmt.Sprintf("gets a private copy of ~/%s, and can act as you with it", login)
		proposals = append(proposals, Proposal{Question: plugin.Question{Sentence: sentence}, Login: login, Required: slices.Contains(named, login)})
		text, _ := bounded.ReadFile(state.Absolute("~/"+login), maxLogin) // a folder names no host
		inLogins = inLogins.With(needs.ClusterHost(text)...)
	}
	proposals = append(proposals, r.propose(inLogins, "that login names it")...)
	proposals = append(proposals, r.propose(needs.Hosts(words), "its settings name it")...)
	doubtful := false
	if len(p.Manifest.Allow.Hosts())+len(proposals) == 0 && !p.Manifest.Allow.Has(capability.NetAny) && !p.Manifest.Recipe {
		guess := needs.HostInCode(roots, topics)
		proposals = r.propose(guess, "its code names it")
		doubtful = slices.ContainsFunc(guess.Hosts(), func(host string) bool { return !strings.HasPrefix(host, "api.") })
	}
	proposals = append(proposals, r.propose(ownPrograms(needs.ProgramsInCode(roots, topics)), "its code runs it")...)
	if doubtful { // a wrong host costs one more question, but a token that is bound to it fails every call
		return proposals
	}
	return append(proposals, r.proposeBindings(r.Plugin.Grants, proposals)...)
}

// proposeBindings offers to bind each token, if some grants and proposals would let the server reach just one host.
// Where a recipe gave the hosts, it also knows whether binding works.
func (r *Review) proposeBindings(grants capability.Set, others []Proposal) (proposals []Proposal) {
	p := r.Plugin
	if !p.Version.IsAdded() || len(p.Remotes()) > 0 {
		return nil
	} else if recipe := (Addition{Server: p.Manifest.Servers[0]}).Recipe(); p.Manifest.Recipe && recipe != nil && len(recipe.Hosts) > 0 {
		return nil
	}
	for _, other := range others {
		if other.Capability != "" {
			grants = grants.With(other.Capability)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(p.SecretValues)) {
		host := p.EvidentHost(key, grants)
		if host != "" && len(r.record.Secrets[key].Hosts) == 0 && needs.IsTokenOf(key, append(topicsOf(p.Manifest), needs.Topics(host)...)) {
			sentence := fmt.Sprintf("never holds its secret %s; Paddock fills it in for %s", key, host)
			proposals = append(proposals, Proposal{Question: plugin.Question{Sentence: sentence}, Secret: key, Host: host})
		}
	}
	return proposals
}

// ownPrograms asks for those of some programs that the person has, and that a child would not find on the system's PATH.
func ownPrograms(names []string) (asked capability.Set) {
	for _, name := range names {
		if found, err := newFinder().Find(name); err == nil && program.IsPlain(found.Path) && !program.IsSystem(found.Path) {
			asked = asked.With(capability.Exec(name))
		}
	}
	return asked
}

func (r *Review) propose(wanted capability.Set, because string) (proposals []Proposal) {
	for _, c := range wanted.Without(r.Plugin.Manifest.Allow.With(r.Plugin.Added...)...) {
		q := r.question(r.Plugin, c, false)
		q.Details = append([]string{because}, q.Details...)
		proposals = append(proposals, Proposal{Question: q})
	}
	return proposals
}

// codeOf returns the files and folders that hold an added server's own code, without its runtime's.
func codeOf(p *plugin.Plugin) []string {
	if p.Dir != "" {
		return []string{p.Dir}
	}
	server := p.Manifest.Servers[0]
	path := p.Programs[server.Command].Path
	if script := needs.Script(server.Args); script != "" {
		path = p.Absolute(script)
	}
	path = project.RealPrefix(path)
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) == "node_modules" {
			return []string{dir}
		}
	}
	return []string{path}
}

// Accept adds a proposal to what the approval gives.
func (r *Review) Accept(ctx context.Context, proposal Proposal) error {
	if proposal.Secret != "" {
		return r.bind(ctx, proposal.Secret, proposal.Host)
	} else if proposal.Login == "" {
		r.Granted = r.Granted.With(proposal.Capability)
		return nil
	}
	p := r.resolve(r.grants, r.For)
	home, _ := p.Home(p.Children[0])
	r.hasLogin = true
	if err := copyLogin(state.Absolute("~/"+proposal.Login), home, proposal.Login); err != nil {
		return fmt.Errorf("~/%s could not be copied for %s: %w", proposal.Login, r.Name, err)
	}
	return nil
}

// bind binds a secret, unless the person has refused its host. Unlike [ChangeSecret], it grants nothing.
func (r *Review) bind(ctx context.Context, key, host string) error {
	if !r.Granted.OpensHost(host) {
		return nil
	}
	value, binding := r.Plugin.SecretValues[key].Text, plugin.SecretChange{Hosts: []string{host}}
	return change(ctx, r.state, r.Name, func(e *edit) error {
		e.audit(project.Everywhere, "secret bound", key+" to "+host)
		return errors.Join(e.ChangeSecret(key, value, binding), r.record.ChangeSecret(key, value, binding))
	})
}

// copyLogin copies a file or folder to a name within a HOME, which may hold links that a server has made.
func copyLogin(from, home, name string) error {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer root.Close()
	from = project.RealPrefix(from)
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if entry.IsDir() && path != from && slices.Contains([]string{"cliextensions", "logs", "virtenv"}, entry.Name()) {
			return fs.SkipDir
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxLogin && path != from {
			return nil
		}
		data, err := bounded.ReadFile(path, maxLogin)
		to := name + path[len(from):]
		return cmp.Or(err, errors.Join(root.MkdirAll(filepath.Dir(to), 0o700), root.WriteFile(to, data, 0o600)))
	})
}

// Proposals returns what the sandbox refused to the children that did not start, as far as a grant could allow it.
func (t *Trial) Proposals() (proposals []Proposal) {
	var wanted capability.Set
	for _, listing := range t.Listings {
		for _, refusal := range listing.Refusals {
			c := refusal.Needs
			_, answered := t.answers[c]
			if listing.Err != nil && c != "" && refusal.Why == "" && !answered && c != capability.NetAny && c.Sensitive() == "" {
				wanted = wanted.With(c)
			}
		}
	}
	// A program looks for many files that it can do without, so a host is the likelier cause.
	if hosts := slices.DeleteFunc(slices.Clone(wanted), func(c capability.Capability) bool { return !c.IsNetwork() }); len(hosts) > 0 {
		wanted = hosts
	}
	const most = 4
	proposals = t.review.propose(wanted[:min(len(wanted), most)], "it was refused that, and did not start")
	if len(t.review.Granted.Hosts()) > 0 { // binding was offered with those
		return proposals
	}
	return append(proposals, t.review.proposeBindings(nil, proposals)...)
}

// Retry starts the plugin again with some of the trial's proposals.
func (t *Trial) Retry(ctx context.Context, accepted []Proposal) error {
	for _, proposal := range accepted {
		if err := t.review.Accept(ctx, proposal); err != nil {
			return err
		}
	}
	next, err := t.review.Next(ctx)
	if err == nil {
		*t = *next.(*Trial)
	}
	return err
}

// IsChange reports whether the trial is of a plugin that is approved already, whose changes a person should read.
func (t *Trial) IsChange() bool { return t.review.Before != nil }
