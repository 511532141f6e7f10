package plugin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/launcher"
	"paddock/manifest/signature"
	"paddock/sandbox/program"
)

// A Version is a plugin's code and manifest as they were installed. It is never changed:
// a build or an approval makes a copy that says more.
type Version struct {
	ID       string           `json:"id"`
	Manifest *manifest.Plugin `json:"manifest"`
	Source   string           `json:"source,omitempty"` // empty for a server that was added as a command
	Hash     string           `json:"hash,omitempty"`   // of its package, if Paddock holds one
	Linked   bool             `json:"linked,omitzero"`  // Source is a folder that is used in place
	// Publisher signed the package as it was installed. It is empty if nobody did.
	Publisher signature.PublicKey `json:"publisher,omitempty"`
	Build     *Build              `json:"build,omitzero"` // nil until it is built, and if it needs no build

	// Programs are its own, as found at approval: that of main, those that a build installed, and those
	// in the package, whose paths are relative. Any other program is the target of a [Grant].
	Programs    map[string]program.Program `json:"programs,omitempty"`
	InstalledAt time.Time                  `json:"installed_at"`
	ApprovedAt  time.Time                  `json:"approved_at,omitzero"`
}

// A Build is what was made of a version before it was reviewed. The version's Hash is that of the product.
type Build struct {
	From string `json:"from,omitempty"` // the hash before; an added server had none
	// Commands gives, by a launcher's key, the words that run in its place.
	Commands map[string][]string `json:"commands,omitempty"`
	Packages []string            `json:"packages,omitempty"` // those that were asked for, each with its version
}

// SourceHash returns the hash of the package as it was installed, before any build.
func (v *Version) SourceHash() string {
	if v.Build != nil {
		return v.Build.From
	}
	return v.Hash
}

// Installs returns the commands of its build, if it had one.
func (v *Version) Installs() map[string][]string {
	if v.Build == nil {
		return nil
	}
	return v.Build.Commands
}

// IsAdded reports whether the version is a command that the person gave, and has no manifest of its own.
func (v *Version) IsAdded() bool { return v.Manifest.Format == "" && len(v.Manifest.Servers) == 1 }

// InProject reports whether the version names files of its project. It then needs approval for each
// project, since in any other those names would mean a stranger's files.
func (v *Version) InProject() bool {
	inProject := func(text string) bool { return strings.Contains(text, capability.Project) }
	return slices.ContainsFunc(v.Manifest.Allow, capability.Capability.InProject) || v.IsAdded() &&
		slices.ContainsFunc(append(v.Manifest.Servers[0].Texts(), v.Manifest.Servers[0].Dir), inProject)
}

// SeesWorkspace reports whether a program that the version may run could read the workspace with no grant
// for that. Any child may start any such program, and all but servers have exec.run.
// A linked folder may gain such a child at any time.
func (v *Version) SeesWorkspace() bool { return v.Linked || seesWorkspace(v.Manifest) }

func seesWorkspace(m *manifest.Plugin) bool {
	local := slices.DeleteFunc(slices.Clone(m.Servers), manifest.Server.IsRemote)
	return len(m.Commands()) > len(local) || slices.ContainsFunc(m.Servers, func(s manifest.Server) bool { return !s.NoWorkspace && !s.WorkspaceByGrant })
}

// UploadPrefix starts the source of a version that came through the page.
const UploadPrefix = "upload:"

// Origin says who made a version, or else where it came from.
func (v *Version) Origin() string {
	switch {
	case v.Publisher != "":
		return "key:" + string(v.Publisher)
	case v.Source != "":
		return Unversioned(v.Source)
	}
	return v.Manifest.Servers[0].URL + strings.Join(v.Manifest.Servers[0].CommandLine(), " ") // it has only one of them
}

// Inherits reports whether a version may have the data that was kept from one of the same name and this origin.
// The version in an archive's name does not count, and neither does the name of an upload.
func (v *Version) Inherits(origin string) bool {
	unsigned := *v
	unsigned.Publisher = ""
	family := func(origin string) string {
		if strings.HasPrefix(origin, UploadPrefix) {
			return UploadPrefix
		}
		return regexp.MustCompile(`([-_]v?\d+(\.\d+)*)?( \(\d+\))?\.(zip|mcpb|dxt)$`).ReplaceAllString(origin, ".$4")
	}
	return origin == v.Origin() || family(origin) == family(unsigned.Origin())
}

// CheckSuccessor keeps grants, secrets and data with the plugin that they were given to, and not with its name.
// replace means that the person named this plugin as the one to replace.
func (r *Record) CheckSuccessor(v *Version, replace bool) error {
	current := r.Newest()
	sameOrigin := Unversioned(current.Source) == Unversioned(v.Source) ||
		current.Publisher != "" && current.Publisher == v.Publisher && current.Manifest.Name == v.Manifest.Name
	if !replace && !sameOrigin {
		return &NameTakenError{r.Name, current.Source}
	}
	// A version that waits holds its successor to its key too, but only while it waits.
	err := signature.CheckPinned(cmp.Or(r.Publisher, current.Publisher), v.Publisher)
	if err != nil && v.Publisher != "" {
		return fmt.Errorf("%s: %w: paddock trust %s --for %[1]s", r.Name, err, v.Publisher)
	} else if err != nil {
		return fmt.Errorf("%s: %w", r.Name, err)
	}
	return nil
}

// A NameTakenError says that a plugin from another source has the name.
type NameTakenError struct{ Name, Source string }

func (e *NameTakenError) Error() string {
	return fmt.Sprintf("a plugin named %s is already installed, from %s; choose another name, or replace it with `paddock update %[1]s SOURCE`",
		e.Name, cmp.Or(e.Source, "a command"))
}

// Unversioned returns a source without the version that a registry's package may have.
func Unversioned(source string) string {
	ecosystem, spec, _ := strings.Cut(source, ":")
	if ecosystem != string(launcher.NPM) && ecosystem != string(launcher.PyPI) || spec == "" {
		return source
	}
	// An alias, "a@npm:b", and an address are other packages than their first word says.
	if end := strings.IndexAny(spec[1:], "@[=<>~! "); end >= 0 && !strings.Contains(spec, ":") {
		return ecosystem + ":" + spec[:end+1]
	}
	return source
}

// SameSource reports whether two versions were the same before they were built. a may be nil.
func SameSource(a, b *Version) bool {
	if a == nil || a.Linked != b.Linked || a.SourceHash() != b.SourceHash() {
		return false
	}
	// Manifests are compared as they are stored, where empty and absent are the same.
	first, firstErr := json.Marshal(a.Manifest)
	second, secondErr := json.Marshal(b.Manifest)
	return a.SourceHash() != "" || firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}
