package ops

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/mod/semver"

	"paddock/capability"
	"paddock/manifest/bounded"
	"paddock/manifest/scan"
	"paddock/manifest/signature"
	"paddock/manifest/tree"
	"paddock/supervisor/definitions"
	"paddock/supervisor/ops/build"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
)

// maxDiffed is the size of the largest file whose lines are compared.
const maxDiffed = 256 << 10

// Changes are how the version that waits for approval differs from the one
// that is served. Its definitions are compared when it is started, in a [Trial].
type Changes struct {
	From, To *plugin.Version
	// Files are the package's own, but for its signature. They are not known until a version that has a setup is built.
	Files []tree.Change
	// Installed counts the files that differ in what was installed for it.
	Installed int
	Asks      capability.Set // newly
	Drops     capability.Set // no longer

	before, after string // folders
}

// Compare compares a plugin's waiting version with its approved one. It is nil unless it has both.
func Compare(ctx context.Context, s *state.State, name string) (*Changes, error) {
	p, err := s.Newest(ctx, name, project.Place{})
	if err != nil || p.Record.Approved == nil || p.Record.Pending == nil {
		return nil, err
	}
	from, to := p.Record.Approved, p.Record.Pending
	c := &Changes{
		From: from, To: to, before: s.PackageDir(from), after: s.PackageDir(to),
		Asks: to.Manifest.Allow.Without(from.Manifest.Allow...), Drops: from.Manifest.Allow.Without(to.Manifest.Allow...),
	}
	if from.Hash == "" || to.Hash == "" || to.Build == nil && to.Manifest.Setup != nil {
		return c, nil
	}
	before, _ := tree.List(ctx, c.before) // if it is damaged, every file is shown as new
	after, err := tree.List(ctx, c.after)
	for _, change := range tree.Diff(before, after) {
		if installed := strings.HasPrefix(change.Path, build.Folder+"/"); installed && to.Build != nil {
			c.Installed++
		} else if !installed && change.Path != signature.FileName {
			c.Files = append(c.Files, change)
		}
	}
	return c, err
}

// Cautions say why the waiting version may not be the update that the person meant.
func (c *Changes) Cautions() (cautions []string) {
	from, to := c.From.Manifest, c.To.Manifest
	older, newer := "v"+strings.TrimPrefix(to.Version, "v"), "v"+strings.TrimPrefix(from.Version, "v")
	if from.Name != to.Name {
		cautions = append(cautions, fmt.Sprintf("This package is named %s, but it replaces one named %s. It would take over that plugin's grants, secrets and data.", to.Name, from.Name))
	} else if semver.IsValid(older) && semver.Compare(older, newer) < 0 {
		cautions = append(cautions, fmt.Sprintf("This is a downgrade: %s is older than %s, which is served now.", to.Version, from.Version))
	}
	return cautions
}

// Patch returns the lines in which one of the Files differs, or nothing if it is not a small text file.
func (c *Changes) Patch(path string) string {
	before, wasText := readText(c.before, path)
	after, isText := readText(c.after, path)
	if !wasText || !isText {
		return ""
	}
	_, hunks, _ := strings.Cut(string(diff.Diff("a", before, "b", after)), "+++ b\n")
	return hunks
}

// readText takes a file that is absent for an empty one.
func readText(dir, path string) (text []byte, ok bool) {
	file, err := os.OpenInRoot(dir, path)
	if err != nil {
		return nil, os.IsNotExist(err)
	}
	defer file.Close()
	text, err = bounded.Read(file, maxDiffed)
	return text, err == nil && utf8.Valid(text) && !bytes.Contains(text, []byte{0})
}

// Scan looks through the plugin's files, with what was installed for it.
func Scan(ctx context.Context, p *plugin.Plugin) (scan.Findings, error) {
	if p.Dir == "" {
		return nil, fmt.Errorf("%s has no package to scan, because Paddock did not install its code, or has not built it yet", p.Name)
	}
	return scan.Package(ctx, p.Dir, p.Manifest)
}

// newAlarms returns the alarms in the code of an update that the approved version does not raise.
func (r *Review) newAlarms(ctx context.Context) (scan.Findings, error) {
	if r.Before == nil || !r.Plugin.Pinned() || r.Plugin.Version.Hash == r.Before.Version.Hash {
		return nil, nil
	}
	findings, err := Scan(ctx, r.Plugin)
	if findings = findings.Alarms(); len(findings) == 0 {
		return nil, err
	}
	known, _ := Scan(ctx, r.Before) // if that fails, every alarm is new
	known = known.Alarms()
	return slices.DeleteFunc(findings, func(f scan.Finding) bool {
		// Lines move, and so does the folder of an install.
		return slices.ContainsFunc(known, func(old scan.Finding) bool {
			return old.Text == f.Text && filepath.Base(old.File) == filepath.Base(f.File)
		})
	}), nil
}

// Findings scans the definitions that agents would newly read.
func (l Listing) Findings() scan.Findings { return findingsIn(l.Changes...) }

func findingsIn(changes ...definitions.Change) scan.Findings {
	var definitions []json.RawMessage
	var findings scan.Findings
	for _, change := range changes {
		var text string
		if json.Unmarshal(change.After, &text) == nil {
			findings = append(findings, scan.Text(change.Kind, text)...)
		} else if change.After != nil {
			definitions = append(definitions, change.After)
		}
	}
	return append(findings, scan.Definitions(definitions)...)
}
