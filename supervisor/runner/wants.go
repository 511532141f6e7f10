package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/capability"
	"paddock/capability/host"
	"paddock/mcpbridge"
	"paddock/sandbox"
	"paddock/supervisor/ask"
	"paddock/supervisor/plugin"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// hold hears from the sandbox of an act that is not granted, while the child waits. It reports whether the act may go on.
func (j *journal) hold(ctx context.Context, child plugin.Child, raw sandbox.Refusal) bool {
	p := j.group.Plugin()
	r := j.group.env.State.Explain(p, child, raw)
	if p.Session.Covers(r.Needs) && p.Grants.Covers(r.Needs) { // the answer came just as this act was judged
		return true
	}
	return !ask.Incidental(raw, p.Workspace, j.starting.Load() > 0) && j.allows(ctx, r)
}

// holdCall is hold for a host call.
func (j *journal) holdCall(ctx context.Context, refused *host.Refusal) bool {
	return j.allows(ctx, j.group.env.State.ExplainCall(j.group.Plugin(), j.child, refused))
}

func (j *journal) allows(ctx context.Context, r store.Refusal) bool {
	need := j.ask(r)
	return need != nil && need.Wait(ctx).Allows()
}

// ask puts the question about a need, if one may be put. It notes the need for the call either way.
func (j *journal) ask(r store.Refusal) *ask.Need {
	if r.Why != "" || j.group.env.Refused != nil || !j.group.Plugin().MayAsk(r.Needs) { // a test never asks
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	r.Needs = j.widen(r.Needs)
	need, duringCall := j.group.asker.Ask(j.child, r.Needs)
	if r.Last = time.Now(); duringCall {
		j.wants = slices.DeleteFunc(j.wants, func(w store.Refusal) bool { return r.Needs.Covers(w.Needs) })
		j.wants = append(j.wants[max(0, len(j.wants)-refusalsKept):], r)
	}
	return need
}

// widen returns the folder in place of a path, if the child has wanted another in that folder. So the person
// is not asked for each of its files. The caller holds j.mu.
func (j *journal) widen(c capability.Capability) capability.Capability {
	path, write, isPath := c.Path()
	if !isPath {
		return c
	}
	p, parent := j.group.Plugin(), filepath.Dir(path)
	folder := capability.ReadPath(parent)
	if write {
		folder = capability.WritePath(parent)
	}
	another := slices.ContainsFunc(j.wants, func(w store.Refusal) bool {
		other, writes, _ := w.Needs.Path()
		return writes == write && other != path && (other == parent || filepath.Dir(other) == parent)
	})
	if !another || slices.ContainsFunc(j.group.asker.Denied(), folder.Covers) || !p.MayAsk(folder) || !j.group.env.State.MayOffer(p, folder) {
		return c
	}
	return j.widen(folder)
}

// failing hears of a call that is about to fail. It asks about the acts that could not be held, if they are why.
func (j *journal) failing(call mcpbridge.Call) {
	j.diagnose(call)
	j.mu.Lock()
	explained := j.wantedSince(call.Began)
	recent := slices.DeleteFunc(slices.Clone(j.refusals), func(r refusal) bool { return r.Last.Before(call.Began) })
	j.mu.Unlock()
	if explained {
		return
	}
	causes := j.missedInWorkspace(call.Complaint)
	for _, r := range recent {
		// The gate's refusals are the plugin's own requests. A closed port of this machine is only part of a scan.
		if address, _ := r.Needs.Host(); r.raw.Access == state.Calling || !strings.HasPrefix(address, "localhost:") && ask.Blames(call.Complaint, r.raw) {
			causes = append(causes, r.Refusal)
		}
	}
	for _, r := range causes {
		if need := j.ask(r); need != nil && !call.FromHarness {
			need.Wait(j.group.env.Context) // a terminal's dialog does not hold the result back
		}
	}
}

// missedInWorkspace finds a file of the workspace that a server says is missing. One without
// the workspace runs in its HOME and looks for relative paths there, so the sandbox refuses it nothing.
func (j *journal) missedInWorkspace(complaint string) []store.Refusal {
	p := j.group.Plugin()
	child := p.Child(j.child)
	if !child.WorkspaceByGrant || !child.NoWorkspace || p.Workspace == "" {
		return nil
	}
	home, _ := p.Home(child)
	for _, name := range ask.Missing(complaint) {
		if name = strings.TrimPrefix(name, home+"/"); filepath.IsLocal(name) && filepath.Clean(name) != "." {
			raw := sandbox.Refusal{Access: sandbox.Reading, Target: filepath.Join(p.Workspace, name)}
			if _, err := os.Lstat(raw.Target); err == nil {
				return []store.Refusal{j.group.env.State.Explain(p, child, raw)}
			}
		}
	}
	return nil
}

// wantedSince reports whether a need has come up since a moment. The caller holds j.mu.
func (j *journal) wantedSince(began time.Time) bool {
	return len(j.wants) > 0 && !j.wants[len(j.wants)-1].Last.Before(began)
}

// settleWants says what came of a call's needs, and makes requests of those that nobody has answered.
// A server may report a failure as a success, so the note does not depend on that. The caller holds j.mu.
func (j *journal) settleWants(call mcpbridge.Call) (note string) {
	p, asker := j.group.Plugin(), j.group.asker
	defer asker.CallEnded()
	var allowed, refused []string
	waits := false
	for _, w := range j.wants {
		switch {
		case w.Last.Before(call.Began):
		case p.Grants.Covers(w.Needs):
			allowed = append(allowed, string(w.Needs))
		case asker.Denied().Covers(w.Needs):
			refused = append(refused, fmt.Sprintf("Paddock refused %s %s: the person denied it.", w.Act, w.Target))
		default:
			waits, refused = true, append(refused, "Paddock refused "+w.Cause()+".")
			j.waiting = append(j.waiting, store.Request{Plugin: p.Name, Child: j.child, Workspace: p.Workspace, Capability: w.Needs, Time: w.Last})
		}
	}
	if len(refused) == 0 && call.Failed {
		note = fmt.Sprintf("Paddock: the person has now allowed %s. The call can be repeated.", strings.Join(allowed, " and "))
		if !call.FromHarness { // a terminal's session ends with its call
			note += " If you are asked again, answer always."
		}
		return note
	}
	if refused = refused[:min(len(refused), refusalsInNote)]; waits {
		refused = append(refused, fmt.Sprintf("The request waits for the person, who can answer it with `paddock approve %s`.", p.Name))
	}
	return strings.Join(refused, "\n")
}

// takeWaiting returns the requests that the store has yet to hear, less those that have been answered since. The caller holds j.mu.
func (j *journal) takeWaiting() []store.Request {
	waiting := slices.DeleteFunc(j.waiting, func(r store.Request) bool {
		return j.group.Granted().Covers(r.Capability) || j.group.asker.Denied().Has(r.Capability)
	})
	j.waiting = nil
	return waiting
}
