package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/supervisor/filemark"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

// recordOfFormat1 had decisions by workspace, and one set of settings, limits and paths for all of them.
type recordOfFormat1 struct {
	plugin.Record
	Settings map[string]string `json:"settings"`
	Limits   manifest.Limits   `json:"limits"`
	Paths    map[string]string `json:"paths"`
	Scopes   map[string]struct {
		Approved bool                                      `json:"approved"`
		Enabled  *bool                                     `json:"enabled"`
		Grants   map[capability.Capability]plugin.Decision `json:"grants"`
		Tools    map[string]bool                           `json:"tools"`
		Disables int                                       `json:"disables"`
	} `json:"scopes"`
}

func toFormat2(t *Tx) error {
	records, err := selectAll(t, asDocument[recordOfFormat1], `SELECT record FROM plugins`)
	for _, old := range records {
		configured, failure := selectAll(t, asValue[string], `SELECT subject FROM audit WHERE plugin = ? AND outcome = 'configured'`, old.Name)
		err = cmp.Or(err, failure, t.Put(old.upgrade(configured)))
	}
	return cmp.Or(err, packFileMarks(t))
}

// packFileMarks puts in buckets the marks of which format 1 had a row for each file.
func packFileMarks(t *Tx) error {
	const ofFiles = ` FROM event_marks WHERE feed GLOB 'file events for *' AND name != '/'`
	type place struct {
		queue  int64
		feed   string
		bucket int
	}
	type row struct {
		place
		file, mark string
	}
	rows, err := selectAll(t, func(r *row) []any { return []any{&r.queue, &r.feed, &r.file, &r.mark} }, `SELECT *`+ofFiles)
	buckets := map[place]map[string]string{}
	for _, r := range rows {
		var size, modified, changed int64
		_, _ = fmt.Sscanf(r.mark, "%x %x %x", &size, &modified, &changed) // a damaged mark costs one event
		r.bucket = filemark.BucketOf(r.file)
		marks := buckets[r.place]
		nilmap.Set(&marks, r.file, filemark.Of(size, modified, changed))
		buckets[r.place] = marks
	}
	err = cmp.Or(err, t.exec(`DELETE`+ofFiles))
	for at, marks := range buckets {
		err = cmp.Or(err, t.Queue(at.queue).Mark(at.feed, Marks{strconv.Itoa(at.bucket): filemark.Pack(marks)}))
	}
	return err
}

// upgrade gives each workspace's decisions to its project. Where two of one project disagree, the restriction holds.
// configured are the keys that the operator has set.
func (old recordOfFormat1) upgrade(configured []string) *plugin.Record {
	r, current := &old.Record, old.Current()
	blind := !current.SeesWorkspace() && (r.Previous == nil || current.IsAdded() || !r.Previous.SeesWorkspace())
	r.Decisions = []*plugin.Decisions{{Overrides: plugin.Overrides{Settings: old.Settings, Limits: old.Limits}}}
	for _, workspace := range slices.Sorted(maps.Keys(old.Scopes)) {
		was, scope := old.Scopes[workspace], project.Find(workspace).Project
		d := r.Find(scope)
		if d == nil {
			d = &plugin.Decisions{Scope: scope}
			r.Decisions = append(r.Decisions, d)
		}
		d.Approved, d.Disables = d.Approved || was.Approved, d.Disables+was.Disables
		if was.Enabled != nil && (d.Enabled == nil || *d.Enabled) {
			d.Enabled = was.Enabled
		}
		for tool, enabled := range was.Tools {
			if before, decided := d.Tools[tool]; before || !decided {
				nilmap.Set(&d.Tools, tool, enabled)
			}
		}
		for c, decision := range was.Grants {
			path, _, _ := c.Path()
			name, isProgram := c.Program()
			g := plugin.Grant{Decision: decision, Target: project.Path(old.Paths[path]), NoWorkspace: isProgram && blind}
			if found, ok := current.Programs[name]; ok {
				g.Program = &found
			}
			if d.Grants[c].Decision != plugin.Refused {
				nilmap.Set(&d.Grants, c, g)
			}
		}
	}
	if current.IsAdded() {
		keepConfigured(r, configured)
		if scopes := r.Scopes(); len(scopes) == 1 && len(r.Decisions) == 2 && !r.Decisions[0].Approved && len(old.Scopes) <= 2 {
			makeRelative(r, project.Find(slices.Max(slices.Collect(maps.Keys(old.Scopes)))).Checkout)
		}
	}
	return r
}

// keepConfigured makes overrides of what the operator had written into an added server's version.
func keepConfigured(r *plugin.Record, configured []string) {
	for _, entry := range plugin.Resolve(r, r.Current(), plugin.Facts{}).Config() {
		isVariable := strings.HasPrefix(entry.Key, "env.")
		if entry.Type == "server" && entry.Key != plugin.ArgsKey && (slices.Contains(configured, entry.Key) || isVariable && slices.Contains(configured, "env")) {
			nilmap.Set(&r.Decisions[0].Overrides.Server, entry.Key, entry.Value)
		}
	}
}

// makeRelative names the files of a server's one project relative to that.
func makeRelative(r *plugin.Record, checkout string) {
	relative := func(path string) string { return project.Relative(path, checkout) }
	for _, v := range r.Versions() {
		if v.IsAdded() {
			v.Manifest = plugin.MapPaths(v.Manifest, relative)
		}
	}
	grants := r.Decisions[1].Grants
	for c, g := range maps.Clone(grants) {
		moved := plugin.MapGrant(c, relative)
		if moved == c || r.Current().Manifest.Allow.Has(c) {
			continue
		}
		if g.Target = project.Path(relative(string(g.Target))); g.Program != nil {
			g.Program = new(plugin.MapProgram(*g.Program, relative))
		}
		delete(grants, c)
		grants[moved] = g
	}
}
