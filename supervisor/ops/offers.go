package ops

import (
	"context"
	"io/fs"
	"reflect"
	"strings"
	"time"

	"paddock/capability"
	"paddock/mcpbridge"
	"paddock/supervisor/offer"
	"paddock/supervisor/policy"
	"paddock/supervisor/store"
)

// recorded is what one child is known to offer. Either part may be missing.
type recorded struct {
	accepted *store.Offer
	seen     *store.Offer // when it last ran in this workspace
}

func (r recorded) latest() *store.Offer {
	if r.seen != nil {
		return r.seen
	}
	return r.accepted
}

func (p *Plugin) loadOffers(tx *store.Tx) error { return loadOffers(tx, p.Workspace, p) }

// loadOffers reads the offers of plugins in one query.
func loadOffers(tx *store.Tx, workspace string, plugins ...*Plugin) error {
	versions, byName := map[string]string{}, map[string]*Plugin{}
	for _, p := range plugins {
		versions[p.Name], byName[p.Name], p.offers = p.Version.ID, p, map[string]recorded{}
	}
	offers, err := tx.Offers(workspace, versions)
	for _, o := range offers {
		p := byName[o.Plugin]
		child := p.offers[o.Child]
		if o.Workspace == store.Everywhere {
			child.accepted = &o
		} else {
			child.seen = &o
		}
		p.offers[o.Child] = child
	}
	return err
}

// definitionsPinned reports whether a child may offer only what was accepted.
func (p *Plugin) definitionsPinned(child policy.Child) bool {
	return !p.Version.Linked && !child.Dynamic
}

// offerOf returns what agents may see of a child, were all of it served. live is what it offers now, if it has run.
func (p *Plugin) offerOf(child policy.Child, live *mcpbridge.Offer) (o mcpbridge.Offer) {
	switch known, pinned := p.offers[child.Name], p.definitionsPinned(child); {
	case pinned && known.accepted == nil:
	case pinned && live != nil:
		o = offer.Pin(known.accepted.Offer, *live)
	case pinned:
		o = known.accepted.Offer
		o.Resources = known.latest().Offer.Resources
	case live != nil:
		o = *live
	case known.latest() != nil:
		o = known.latest().Offer
	}
	return p.declared(child, o)
}

// ModuleOffer returns all the tools of a module, which are those that the manifest leaves to main.
func (p *Plugin) ModuleOffer() mcpbridge.Offer {
	return offer.OfMain(mcpbridge.Offer{}, p.Manifest.Tools)
}

// LastOffer returns what a child offered when it last ran, unless it may be another program by now.
func (p *Plugin) LastOffer(child policy.Child) mcpbridge.Offer {
	switch known := p.offers[child.Name]; {
	case p.Version.Linked || known.latest() == nil:
		return mcpbridge.Offer{}
	case known.accepted != nil && known.accepted.Offer.Features.Initialize:
		return known.accepted.Offer // it speaks both eras, which a run in the older one does not show
	default:
		return known.latest().Offer
	}
}

// Held returns a child's definitions that wait for approval. live is what it offers now, if it has run.
func (p *Plugin) Held(child policy.Child, live *mcpbridge.Offer) []offer.Change {
	known := p.offers[child.Name]
	if live == nil && known.seen != nil {
		live = &known.seen.Offer
	}
	if live == nil || known.accepted == nil || !p.definitionsPinned(child) {
		return nil
	}
	return offer.Held(known.accepted.Offer, *live)
}

// Off says why nothing of a child is served, if that is so.
func (p *Plugin) Off(child policy.Child) string {
	needed, lacking := p.Lacks(child)
	switch {
	case child.Role == policy.Module && p.Untrusted != nil:
		return p.Untrusted.Error()
	case child.Role == policy.Module && len(p.Manifest.Tools) == 0: // it only handles events
		return ""
	case lacking:
		return "needs " + string(needed) + ", which is not granted"
	case !p.Grants.Has(capability.AgentsTools):
		return "needs " + string(capability.AgentsTools) + ", which is not granted"
	case p.definitionsPinned(child) && p.offers[child.Name].accepted == nil:
		return "did not answer at approval; `paddock approve " + p.Name + "` tries it again"
	}
	return ""
}

// Unrecorded reports whether a child must be started to learn what it offers.
func (p *Plugin) Unrecorded(child policy.Child) bool {
	if p.definitionsPinned(child) || p.Off(child) != "" {
		return false
	}
	latest := p.offers[child.Name].latest()
	// With nothing on offer, no call would ever start it.
	if latest == nil || len(latest.Offer.Tools)+len(latest.Offer.Prompts)+len(latest.Offer.Templates)+len(latest.Offer.Resources) == 0 {
		return true
	}
	return p.Version.Linked && editedSince(p.Files, latest.Recorded)
}

// editedSince reports whether an author has changed a folder. It gives up
// quickly on a large one, whose offer is then renewed at its first call.
func editedSince(folder fs.FS, since time.Time) (edited bool) {
	budget := 2000
	_ = fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if budget--; err != nil || budget < 0 {
			return fs.SkipAll
		}
		if name := entry.Name(); entry.IsDir() && path != "." && (strings.HasPrefix(name, ".") || name == "node_modules") {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && info.ModTime().After(since) {
			edited = true
			return fs.SkipAll
		}
		return nil
	})
	return edited
}

// RecordSeen remembers what a running child offers, for the next session in its workspace.
func (s *State) RecordSeen(ctx context.Context, p *Plugin, child policy.Child, live mcpbridge.Offer) error {
	if p.Workspace == store.Everywhere {
		return nil // with no workspace to file it under, it would pass for accepted
	}
	return s.Store.Note(ctx, func(tx *store.Tx) error {
		current := *p
		if err := current.loadOffers(tx); err != nil {
			return err
		}
		if latest := current.offers[child.Name].latest(); latest != nil && !p.Version.Linked && reflect.DeepEqual(latest.Offer, live) {
			return nil
		}
		return tx.PutOffer(store.Offer{
			Plugin: p.Name, Version: p.Version.ID, Child: child.Name, Workspace: p.Workspace, Recorded: time.Now(), Offer: live,
		})
	})
}

// SameRecord reports whether another snapshot has the very same accepted offer for a child.
func (p *Plugin) SameRecord(other *Plugin, child policy.Child) bool {
	a, b := p.offers[child.Name].accepted, other.offers[child.Name].accepted
	return a == b || a != nil && b != nil && a.Recorded.Equal(b.Recorded)
}

func (p *Plugin) acceptedOffer(child policy.Child) mcpbridge.Offer {
	var listed mcpbridge.Offer
	if accepted := p.offers[child.Name].accepted; accepted != nil {
		listed = accepted.Offer
	}
	return p.declared(child, listed)
}

// declared completes what a child listed with what the manifest says of it.
func (p *Plugin) declared(child policy.Child, listed mcpbridge.Offer) mcpbridge.Offer {
	switch child.Role {
	case policy.Run:
		return offer.OfRunTools(p.RunTools())
	case policy.Module:
		return p.ModuleOffer()
	case policy.Main:
		return offer.OfMain(listed, p.Manifest.Tools)
	}
	return listed
}

// Records reports whether what a child offers is recorded at approval and held to that.
func (p *Plugin) Records(child policy.Child) bool {
	return child.Role != policy.Run && p.definitionsPinned(child)
}

// AcceptedOffers returns, by child, the definitions that the plugin is served with and held to.
func (p *Plugin) AcceptedOffers() (offers map[string]mcpbridge.Offer) {
	for _, child := range p.Children() {
		if p.Records(child) && p.Off(child) == "" {
			o := p.offers[child.Name].accepted.Offer
			store.Set(&offers, child.Name, mcpbridge.Offer{Tools: o.Tools, Prompts: o.Prompts, Templates: o.Templates, Instructions: o.Instructions})
		}
	}
	return offers
}
