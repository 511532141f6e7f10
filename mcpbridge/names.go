package mcpbridge

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	// DefaultMaxToolName leaves a harness room for a prefix of its own within
	// the 64 characters that model providers allow.
	DefaultMaxToolName = 50
	// MinToolName is the lowest limit that is kept to: it has room for a hash.
	MinToolName = 16

	hashSize = 3 // bytes
)

// A directory is the tools, or the prompts, being served.
type directory struct {
	entries []*entry
	byName  map[string]*entry // by exposed name, and by uncut name
}

// add gives e a name that nothing before it has. It reports whether e had to
// give way, and so has another name than its plugin's author would expect.
func (d *directory) add(e *entry, options *Options) (contested bool) {
	name := options.fullName(e.route.plugin, e.name)
	if holder := d.byName[name]; holder != nil {
		contested = true
		if holder.route != e.route {
			name, e.namesake = options.fullName(e.route.plugin, e.route.name+"_"+e.name), holder.name == e.name
		}
	}
	limit := max(options.MaxToolName, MinToolName)
	e.exposed = name
	for salt := 0; d.byName[e.exposed] != nil || len(e.exposed) > limit && !options.Only; salt++ {
		e.exposed = withHash(name, limit, fmt.Sprintf("%q %q %q %d", e.route.plugin, e.route.name, e.name, salt))
	}
	d.entries = append(d.entries, e)
	d.byName[e.exposed] = e
	if d.byName[name] == nil {
		d.byName[name] = e
	}
	return contested
}

// dropWithheld takes out the entries that were added only to keep their names from others.
func (d *directory) dropWithheld() {
	d.entries = slices.DeleteFunc(d.entries, func(e *entry) bool { return e.withheld })
	maps.DeleteFunc(d.byName, func(_ string, e *entry) bool { return e.withheld })
}

func (o *Options) fullName(plugin, own string) string {
	if o.Only {
		return own
	}
	return strings.Map(plainRune, "plugin_"+plugin+"_"+own)
}

// PluginOf returns the plugin that a served name belongs to, or nothing if the name may have been cut too short to tell.
func PluginOf(name string, maxToolName int) string {
	rest, prefixed := strings.CutPrefix(name, "plugin_")
	plugin, own, _ := strings.Cut(rest, "_")
	if !prefixed || len(own) == 2*hashSize && len(name) == max(cmp.Or(maxToolName, DefaultMaxToolName), MinToolName) {
		return ""
	}
	return plugin
}

func plainRune(r rune) rune {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
		return r
	}
	return '_'
}

// withHash cuts name to fit the limit with a short hash of identity at its end.
func withHash(name string, limit int, identity string) string {
	sum := sha256.Sum256([]byte(identity))
	suffix := "_" + hex.EncodeToString(sum[:hashSize])
	return strings.ToValidUTF8(name[:min(len(name), limit-len(suffix))], "") + suffix
}
