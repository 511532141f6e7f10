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

	// A plugin's name that is longer than shortestLabel is abbreviated before a
	// tool's is cut. No plugin's name has abbreviationMark in it.
	shortestLabel, longestLabel = 12, 21
	abbreviationMark            = "--"
)

// A directory is the tools, or the prompts, being served.
type directory struct {
	entries []*entry
	byName  map[string]*entry // by exposed name, and by uncut name
}

// add gives e a name that nothing before it has. It reports whether e had to
// give way, and so has another name than its plugin's author would expect.
func (d *directory) add(e *entry, options *Options) (contested bool) {
	own := e.name
	name := options.fullName(e.route.plugin, own)
	if holder := d.byName[name]; holder != nil {
		contested = true
		if holder.route != e.route {
			own, e.namesake = e.route.name+"_"+e.name, holder.name == e.name
			name = options.fullName(e.route.plugin, own)
		}
	}
	limit := max(options.MaxToolName, MinToolName)
	short := options.shortName(e.route.plugin, own, limit)
	e.exposed = short
	for salt := 0; d.byName[e.exposed] != nil || len(e.exposed) > limit && !options.Only; salt++ {
		e.exposed = withHash(short, limit, fmt.Sprintf("%q %q %q %d", e.route.plugin, e.route.name, e.name, salt))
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

// shortName is fullName, with the plugin's name abbreviated if the whole passes the limit.
func (o *Options) shortName(plugin, own string, limit int) string {
	name := o.fullName(plugin, own)
	if excess := len(name) - limit; excess > 0 && len(plugin) > shortestLabel {
		return o.fullName(abbreviate(plugin, min(max(len(plugin)-excess, shortestLabel), longestLabel)), own)
	}
	return name
}

// abbreviate keeps the last telling words of a plugin's name, and adds a hash of all of it.
func abbreviate(plugin string, size int) string {
	sum := sha256.Sum256([]byte(plugin))
	suffix := abbreviationMark + hex.EncodeToString(sum[:2])
	words := slices.DeleteFunc(strings.Split(plugin, "-"), func(word string) bool { return word == "mcp" || word == "server" })
	for len(words) > 1 && len(strings.Join(words, "-")+suffix) > size {
		words = words[1:]
	}
	label := strings.Join(words, "-")
	return label[:min(len(label), size-len(suffix))] + suffix
}

// prefixes returns how the names of a plugin's tools begin.
func (d *directory) prefixes(plugin string) (prefixes []string) {
	for _, e := range d.entries {
		if e.route.plugin == plugin {
			label, _, _ := strings.Cut(strings.TrimPrefix(e.exposed, "plugin_"), "_")
			prefixes = append(prefixes, "plugin_"+label+"_")
		}
	}
	if prefixes == nil {
		return []string{"plugin_" + plugin + "_"}
	}
	slices.Sort(prefixes)
	return slices.Compact(prefixes)
}

// PluginOf returns the plugin that a served name belongs to, or nothing if the name may have been cut too short to tell.
func PluginOf(name string, maxToolName int) string {
	rest, prefixed := strings.CutPrefix(name, "plugin_")
	plugin, own, _ := strings.Cut(rest, "_")
	if !prefixed || strings.Contains(plugin, abbreviationMark) || len(own) == 2*hashSize && len(name) == max(cmp.Or(maxToolName, DefaultMaxToolName), MinToolName) {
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
