package importer

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"paddock/manifest/harness"
)

// checkProxies fails if the entry has a proxy that Paddock would not use, since its traffic would then take another
// way. Paddock has one proxy for all plugins, which is that of the terminal.
func (d *draft) checkProxies(env map[string]string) {
	own := func(name string) string { return cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name))) }
	plain := func(address string) string {
		return strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(address), "http://"), "/")
	}
	for _, written := range slices.Sorted(maps.Keys(env)) {
		name := strings.ToUpper(written)
		if !harness.IsProxy(name) {
			continue
		}
		value := d.config.Harness.Expand(env[written], harness.Variable.InEnvironment)
		switch {
		case name == "NO_PROXY":
			if value != own(name) {
				d.dropped = append(d.dropped, written)
			}
		case value != "" && plain(value) != plain(cmp.Or(own(name), own("ALL_PROXY"))):
			d.problem(fmt.Errorf("its %s is not this terminal's, and Paddock uses one proxy for all plugins; set that variable in this terminal too, or take it out of the entry", written))
		}
	}
}
