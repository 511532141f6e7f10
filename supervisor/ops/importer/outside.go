package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"paddock/manifest/harness"
	"paddock/supervisor/state"
)

// A Kept is an entry that is still in its harness's file.
type Kept struct {
	harness.File
	Entry string `json:"entry"`
	// Plugin is the one that an import has made of it, which waits for a value, a sign-in or a first call.
	Plugin string `json:"plugin,omitempty"`
	// New means that there has been an import, and it did not see the entry.
	New bool `json:"new,omitempty"`
}

func (k Kept) is(s *Server) bool { return k.File == s.File && k.Entry == s.Entry }

// Outside returns the servers that harnesses use without Paddock, and the files that could not be read. stateDir need not exist.
func Outside(stateDir, workspace string) (outside []Kept, unread []string, _ error) {
	p := &Plan{site: siteOf(workspace)}
	seen, err := readKept(stateDir)
	if err = errors.Join(err, p.readFiles()); err != nil {
		return nil, nil, err
	}
	for _, s := range p.Servers {
		if s.Unconfined {
			isNew := seen != nil && !slices.ContainsFunc(seen, func(k Kept) bool { return k.is(s) })
			outside = append(outside, Kept{File: s.File, Entry: s.Entry, New: isNew})
		}
	}
	return outside, p.Unread, nil
}

func keptFile(stateDir string) string { return filepath.Join(stateDir, journalDir, "kept.json") }

// readKept returns the entries that imports have seen and not moved. It returns nil if there has been no import.
func readKept(stateDir string) (kept []Kept, _ error) {
	data, err := os.ReadFile(keptFile(stateDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil {
		err = json.Unmarshal(data, &kept)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w; delete it", keptFile(stateDir), err)
	}
	return kept, nil
}

func writeKept(st *state.State, kept []Kept) error {
	encoded, _ := json.Marshal(append([]Kept{}, kept...)) // plain values
	return write(keptFile(st.Dir), encoded)
}

// recordKept notes the entries that the plan has not moved, for [Outside] and [Undo].
func (p *Plan) recordKept() error {
	lock, err := lockJournal(p.state)
	if err != nil {
		return err
	}
	defer lock.Close()
	kept, err := readKept(p.state.Dir)
	if err != nil {
		return err
	}
	for _, s := range p.Servers {
		k := Kept{File: s.File, Entry: s.Entry}
		if i := slices.IndexFunc(kept, func(k Kept) bool { return k.is(s) }); i >= 0 {
			k = kept[i]
		}
		if s.installed && s.Verdict != Left {
			k.Plugin = s.Plugin
		}
		if kept = slices.DeleteFunc(kept, func(k Kept) bool { return k.is(s) }); s.Unconfined {
			kept = append(kept, k)
		}
	}
	return writeKept(p.state, kept)
}

// Waiting returns the entries that have a plugin and yet were not moved: those of one harness, of one file, or all.
func Waiting(st *state.State, target string) ([]Kept, error) {
	kept, err := readKept(st.Dir)
	return slices.DeleteFunc(kept, func(k Kept) bool { return k.Plugin == "" || !isTarget(target, k.Harness, k.Path) }), err
}
