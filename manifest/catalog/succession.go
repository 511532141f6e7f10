package catalog

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

const keyRemedy = "sign it with that key, or pass --new-key and tell your users, who must each accept the new one"

// checkSuccession refuses an index that the users of the catalog in dir would refuse, or whose new releases they would.
func (x *Index) checkSuccession(dir string, newKey bool) (err error) {
	last := lastIndex(dir)
	if last.Key != "" && last.Key != x.Key && !newKey {
		err = fmt.Errorf("the catalog was signed by %s, which its users have pinned; %s", last.Key, keyRemedy)
	} else if x.Built.Before(last.Built) {
		err = fmt.Errorf("the catalog was last built at %s UTC, and its users refuse an older one; set this machine's clock", last.Built.Format(time.DateTime))
	}
	// The files of earlier releases may be gone, but their users are not.
	known := &Index{Packages: slices.Concat(last.Packages, x.Packages)}
	published := map[string]bool{}
	for _, e := range last.Packages {
		published[e.SHA256] = true
	}
	signed := map[string]Entry{} // by name, the latest release so far that has a signature
	for _, e := range known.oldestFirst() {
		switch before, pinned := signed[e.Name]; {
		case !pinned || published[e.SHA256] || e.Publisher == before.Publisher:
		case e.Publisher == "":
			err = errors.Join(err, fmt.Errorf("%s: it is unsigned, but version %s is signed, so its users would refuse it; run `paddock sign` on it", e.File, before.Version))
		case !newKey:
			err = errors.Join(err, fmt.Errorf("%s: version %s is signed by another key, %s, so its users would refuse it; %s", e.File, before.Version, before.Publisher, keyRemedy))
		}
		if e.Publisher != "" {
			signed[e.Name] = e
		}
	}
	return err
}

// oldestFirst keeps the order of two entries of one version.
func (x *Index) oldestFirst() []Entry {
	return slices.SortedStableFunc(slices.Values(x.Packages), func(a, b Entry) int { return compareVersions(a.Version, b.Version) })
}

// lastIndex is empty if dir has no index that a user would accept.
func lastIndex(dir string) *Index {
	index, _ := os.ReadFile(Locate(dir, IndexFile))
	signed, _ := os.ReadFile(Locate(dir, SignatureFile))
	if last, err := Open(index, signed, Pin{}); err == nil {
		return last
	}
	return &Index{}
}
