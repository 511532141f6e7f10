// Package catalog is a signed, static index of packages, which any web server or folder can hold.
//
// A publisher calls [Build] on a folder. A reader fetches [IndexFile] and [SignatureFile] from it and calls [Open],
// then [Index.Search] or [Index.Find], fetches [Entry.Location], and checks the file against the entry's SHA256.
// Nothing here uses the network.
package catalog

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/mod/semver"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/signature"
)

// The files of a catalog, beside its packages.
const (
	IndexFile     = "index.json"
	SignatureFile = IndexFile + ".minisig"
)

// MaxSize is the largest index, in bytes.
const MaxSize = 32 << 20

const format = 1

// An Index lists a catalog's packages.
type Index struct {
	Format   int       `json:"catalog"`
	Built    time.Time `json:"built"`
	Packages []Entry   `json:"packages"` // by name, newest version first

	Key signature.PublicKey `json:"-"` // who signed the index
}

// An Entry is one version of a package. Its text has no control characters.
type Entry struct {
	Name        string              `json:"name"`
	Version     string              `json:"version"`
	Description string              `json:"description,omitempty"`
	Author      string              `json:"author,omitempty"`
	Allow       capability.Set      `json:"allow,omitempty"`
	Publisher   signature.PublicKey `json:"publisher,omitempty"` // who signed the package
	File        string              `json:"file"`                // beside the index
	Size        int64               `json:"size"`
	SHA256      string              `json:"sha256"` // of the file
}

// A Pin is what a reader remembers of a catalog. The zero Pin accepts any signer, for a catalog's first use.
type Pin struct {
	Key   signature.PublicKey `json:"key"`
	Built time.Time           `json:"built"`
}

// Pin returns what to remember for the next [Open].
func (x *Index) Pin() Pin { return Pin{x.Key, x.Built} }

// Open verifies and reads an index. It refuses one from another key than the pin's, and one older than the last
// seen, which could hide a fix.
func Open(index, signed []byte, pin Pin) (*Index, error) {
	x, err := open(withLF(index), withLF(signed), pin)
	if err != nil {
		return nil, fmt.Errorf("the catalog's %s: %w", IndexFile, err)
	}
	return x, nil
}

// withLF undoes what a checkout with Windows line ends does to the files that [Build] wrote.
func withLF(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }

func open(index, signed []byte, pin Pin) (*Index, error) {
	if len(index) > MaxSize {
		return nil, fmt.Errorf("it is larger than %d MiB; split the catalog", MaxSize>>20)
	}
	key, err := signature.Signer(index, signed)
	if err != nil {
		return nil, err
	}
	if pin.Key != "" && key != pin.Key {
		return nil, fmt.Errorf("its key changed from %s to %s; if its owner confirms the new one, remove the catalog and add it again", pin.Key, key)
	}
	x := &Index{Key: key}
	if json.Unmarshal(index, x) != nil || x.Format != format {
		return nil, errors.New("it is not an index that this Paddock reads; update Paddock, or build the catalog again")
	}
	if x.Built.Before(pin.Built) {
		return nil, fmt.Errorf("it is older than the one from %s that was seen before; try again when its server has caught up", pin.Built.Format(time.DateTime))
	}
	for _, e := range x.Packages {
		if !e.valid() {
			return nil, fmt.Errorf("the entry for %q is malformed; build the catalog again", e.Name)
		}
	}
	x.sort()
	return x, nil
}

func (e Entry) valid() bool {
	sum, err := hex.DecodeString(e.SHA256)
	text := fmt.Sprint(e.Version, e.Description, e.Author, e.Allow, e.Publisher, e.File)
	return err == nil && len(sum) == 32 && manifest.CheckName(e.Name) == nil &&
		filepath.IsLocal(e.File) && !strings.ContainsFunc(text, invisible)
}

func invisible(r rune) bool { return !unicode.IsGraphic(r) }

func (x *Index) sort() {
	slices.SortStableFunc(x.Packages, func(a, b Entry) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), compareVersions(b.Version, a.Version))
	})
}

// compareVersions orders two versions, oldest first. Those that are not semantic versions come before the rest.
func compareVersions(a, b string) int {
	return cmp.Or(semver.Compare(semantic(a), semantic(b)), strings.Compare(a, b))
}

func semantic(version string) string { return "v" + strings.TrimPrefix(version, "v") }

// Find returns the entry for "NAME@VERSION" or "NAME". That is the newest release, or a prerelease if there is none.
func (x *Index) Find(spec string) (Entry, bool) {
	name, version, exact := strings.Cut(spec, "@")
	var versions []Entry
	for _, e := range x.Packages {
		if e.Name == name && (!exact || version == "latest" || e.Version == version) {
			versions = append(versions, e)
		}
	}
	if len(versions) == 0 {
		return Entry{}, false
	}
	return preferred(versions), true
}

func preferred(versions []Entry) Entry {
	return versions[max(0, slices.IndexFunc(versions, func(e Entry) bool { return semver.Prerelease(semantic(e.Version)) == "" }))]
}

// Search returns each package whose name, description or author holds every word of query, in the version that
// [Index.Find] gives. Those that match by name come first.
func (x *Index) Search(query string) []Entry {
	words := strings.Fields(strings.ToLower(query))
	holdsAll := func(text string) bool {
		text = strings.ToLower(text)
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	}
	var exact, named, described []Entry
	for rest := x.Packages; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Name == rest[0].Name {
			n++
		}
		switch e := preferred(rest[:n]); {
		case e.Name == strings.Join(words, "-"):
			exact = append(exact, e)
		case holdsAll(e.Name):
			named = append(named, e)
		case holdsAll(e.Name + " " + e.Description + " " + e.Author):
			described = append(described, e)
		}
		rest = rest[n:]
	}
	return slices.Concat(exact, named, described)
}

// Location returns the URL or path of the entry's file in a catalog.
func (e Entry) Location(catalog string) string { return Locate(catalog, e.File) }

// Locate returns the URL or path of one of a catalog's files. The catalog is a URL or a path, of its folder or its index.
func Locate(catalog, file string) string {
	base, err := url.Parse(catalog)
	if err != nil || base.Host == "" {
		return filepath.Join(strings.TrimSuffix(catalog, IndexFile), file)
	}
	base.Path = strings.TrimSuffix(strings.TrimSuffix(base.Path, IndexFile), "/") + "/" + file
	return base.String()
}
