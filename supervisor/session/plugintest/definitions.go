package plugintest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2"
	"github.com/rogpeppe/go-internal/diff"

	"paddock/mcpbridge"
	"paddock/supervisor/definitions"
	"paddock/supervisor/ops"
)

// DefinitionsFile is where a package keeps the definitions that its tests expect.
const DefinitionsFile = "plugin.definitions.json"

// offers are what agents read of a plugin, by child.
type offers map[string]mcpbridge.Definitions

func offersOf(listings []ops.Listing) offers {
	sorted := func(list []json.RawMessage) []json.RawMessage {
		return slices.SortedFunc(slices.Values(list), func(a, b json.RawMessage) int { return cmp.Compare(definitions.Name(a), definitions.Name(b)) })
	}
	all := offers{}
	for _, listing := range listings {
		o := listing.Definitions
		all[listing.Child.Name] = mcpbridge.Definitions{Tools: sorted(o.Tools), Prompts: sorted(o.Prompts), Templates: sorted(o.Templates), Instructions: o.Instructions}
	}
	return all
}

// text is the same for the same definitions, and has one value on each line.
func (o offers) text() ([]byte, error) {
	encoded, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	text := jsontext.Value(encoded)
	err = text.Format(jsontext.ReorderRawObjects(true), jsontext.WithIndent("  "), jsontext.PreserveRawStrings(false))
	return append(text, '\n'), err
}

// checkRecorded compares the definitions with the package's file of them, or writes that.
func (t *test) checkRecorded(listings []ops.Listing) {
	recorded, err := fs.ReadFile(t.plugin.Files, DefinitionsFile)
	if !t.Update && (t.plugin.Dir == "" || errors.Is(err, fs.ErrNotExist)) {
		return
	}
	name := "definitions match " + DefinitionsFile
	if t.Update {
		name = "write " + DefinitionsFile
	}
	t.check(name, func() error {
		if slices.ContainsFunc(listings, func(l ops.Listing) bool { return l.Err != nil }) {
			return skip("not every child started")
		}
		text, failure := offersOf(listings).text()
		// The package lies in another folder on each run.
		text = []byte(strings.ReplaceAll(t.state.Log(t.plugin.Name).Mask(string(text)), t.plugin.Dir, "{{paddock.plugin}}"))
		switch {
		case failure != nil:
			return failure
		case t.Update:
			return renameio.WriteFile(filepath.Join(t.source, DefinitionsFile), text, 0o644)
		case err != nil:
			return err
		}
		return compareRecorded(recorded, text)
	})
}

func compareRecorded(recorded, offered []byte) error {
	const remedy = "run `paddock test --update` on the folder, and commit " + DefinitionsFile
	var before, after offers
	if err := errors.Join(json.Unmarshal(bytes.TrimPrefix(recorded, []byte("\uFEFF")), &before), json.Unmarshal(offered, &after)); err != nil {
		return fmt.Errorf("it cannot be read: %w; %s", err, remedy)
	}
	var changes []string
	for _, child := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))))) {
		for _, c := range definitions.Diff(before[child], after[child]) {
			changes = append(changes, fmt.Sprintf("%s was %s", c, c.How))
		}
	}
	if len(changes) == 0 {
		return nil
	}
	was, _ := before.text() // it has just been read as JSON
	_, lines, _ := strings.Cut(string(diff.Diff(DefinitionsFile, was, "offered now", offered)), "\n")
	return fmt.Errorf("%s\n%s\nIf that is meant, %s.", clip(strings.Join(changes, ", "), quoteLimit), clip(strings.TrimSpace(lines), 20*quoteLimit), remedy) //nolint:revive,staticcheck // it is shown as a paragraph
}

func checkUpdatable(source string) error {
	if info, err := os.Stat(source); err != nil || !info.IsDir() {
		return fmt.Errorf("--update writes %s into the plugin's folder; name that folder", DefinitionsFile)
	}
	return nil
}

// checkDefinitions fails for what agents would not be given, or what the scan finds alarming.
func checkDefinitions(listing ops.Listing) (err error) {
	for _, problem := range listing.Definitions.Problems() {
		if problem.Withheld {
			err = errors.Join(err, errors.New(problem.String()))
		}
	}
	for _, alarm := range listing.Findings().Alarms() {
		err = errors.Join(err, errors.New(alarm.String()))
	}
	return err
}
