package ops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/archive"
	"paddock/manifest/bounded"
	"paddock/manifest/launcher"
	"paddock/manifest/tree"
	"paddock/sandbox/paths"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
	"paddock/supervisor/state"
)

// fetch fills in the candidate's version from any kind of source.
func (c *Candidate) fetch(ctx context.Context, from string) error {
	ecosystem, spec, _ := strings.Cut(from, ":")
	info, err := os.Stat(from)
	if err == nil && !info.IsDir() && slices.Contains([]string{"plugin.toml", "manifest.json"}, filepath.Base(from)) {
		return c.fetch(ctx, filepath.Dir(from))
	}
	isFolder, inRegistry := err == nil && info.IsDir(), ecosystem == string(launcher.NPM) || ecosystem == string(launcher.PyPI)
	switch {
	case c.options.Link && !isFolder:
		return fmt.Errorf("%s is not a folder, and only a folder can be linked; install it without --link", source.Shown(from))
	case c.options.SHA256 != "" && (isFolder || inRegistry):
		return fmt.Errorf("--sha256 checks a file, and %s is not one; leave it out", from)
	case inRegistry:
		return c.fromRegistry(ctx, launcher.Ecosystem(ecosystem), spec)
	case isFolder:
		return c.fromFolder(ctx, from)
	case source.IsURL(from):
		c.Version.Source = source.Public(from)
		return c.fromFile(ctx, from, c.options.SHA256)
	case err == nil:
		if c.Version.Source, err = state.RealPath(from); err != nil {
			return err
		}
		return c.fromFile(ctx, from, c.options.SHA256)
	case !os.IsNotExist(err) && !errors.Is(err, syscall.ENOTDIR): // a file may have a catalog's name
		return err
	}
	return c.fromCatalog(ctx, from)
}

func (c *Candidate) fromFolder(ctx context.Context, from string) (err error) {
	v := c.Version
	if v.Source, err = sourceFolder(c.state, from); err != nil {
		return err
	}
	// Reading the original first refuses a folder that is no plugin before it is copied.
	if v.Manifest, err = manifest.Load(from); err != nil || v.Linked {
		return err
	}
	if v.Hash, err = tree.Copy(ctx, v.Source, c.area.Files()); err != nil {
		return err
	}
	v.Manifest, err = manifest.Load(c.area.Files()) // the one that counts is the one under the hash
	return err
}

func sourceFolder(s *state.State, from string) (string, error) {
	dir, err := state.RealPath(from)
	switch {
	case err != nil || filepath.Dir(dir) == s.DroppedDir():
		return dir, err
	case paths.Within(s.Dir, dir):
		return "", fmt.Errorf("%s holds Paddock's own state; give the plugin a folder of its own", from)
	}
	if _, err := s.FitWorkspace(dir); err != nil {
		return "", fmt.Errorf("%s is not a plugin's own folder; put the plugin in a folder of its own", from)
	}
	return dir, nil
}

// fromFile takes an archive or a server.json, told apart by content since a URL need not have a name.
func (c *Candidate) fromFile(ctx context.Context, location, sum string) (err error) {
	file := filepath.Join(c.area.Dir, newID())
	if err := source.Save(ctx, source.Request{Location: location, SHA256: sum, Limit: archive.MaxSize, Progress: c.options.Progress}, file); err != nil {
		return err
	}
	defer os.Remove(file)
	if c.Version.Hash, err = unpack(ctx, file, c.area.Files()); err == nil {
		c.Certificate = archive.HasCertificate(file)
		c.Version.Manifest, err = manifest.Load(c.area.Files())
	}
	if errors.Is(err, manifest.ErrNoManifest) {
		err = fmt.Errorf("%w at its top, or in one folder that holds everything; pack the plugin's own folder", manifest.ErrNoManifest)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", cmp.Or(c.options.shown, source.Shown(location)), err)
	}
	return nil
}

func unpack(ctx context.Context, file, to string) (hash string, err error) {
	text, err := bounded.ReadFile(file, manifest.MaxSize+1)
	if err != nil && !errors.Is(err, bounded.ErrTooLarge) {
		return "", err
	}
	switch start := bytes.TrimLeft(text, "\ufeff\xff\xfe\x00 \t\r\n"); {
	case bytes.HasPrefix(start, []byte("<")):
		return "", errors.New("it is a web page, not a package; use the address of the file itself")
	case !bytes.HasPrefix(start, []byte("{")):
		return archive.Unpack(ctx, file, to)
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(text)), nil }
	listing, err := tree.Write(ctx, []tree.Entry{{Path: "server.json", Size: int64(len(text)), Open: open}}, to)
	if err != nil {
		return "", err
	}
	if m, err := manifest.Load(to); err == nil && m.Format != manifest.Registry {
		return "", errors.New("it is a manifest without its code; install the folder or archive that holds both")
	}
	return listing.Hash(), nil
}

// follow replaces a manifest that only points at a bundle with that bundle.
func (c *Candidate) follow(ctx context.Context) error {
	pointer := c.Version.Manifest
	switch {
	case pointer.Download == nil:
		return nil
	case c.Version.Linked:
		return errors.New("its server.json only points at a bundle, so there is nothing to link; install it without --link")
	case !strings.HasPrefix(pointer.Download.URL, "https://"):
		return fmt.Errorf("its bundle is at %q, which is not an https:// address; ask its publisher for one", pointer.Download.URL)
	}
	if err := tree.Remove(c.area.Files()); err != nil {
		return err
	}
	if err := c.fromFile(ctx, pointer.Download.URL, pointer.Download.SHA256); err != nil {
		return err
	}
	if c.Version.Manifest.Download != nil {
		return fmt.Errorf("%s only points at another bundle; install that one", pointer.Download.URL)
	}
	return nil
}

func (c *Candidate) fromCatalog(ctx context.Context, from string) error {
	catalogs := c.state.Catalogs()
	listing, err := source.Listing{}, source.ErrNotListed
	if !archive.Named(from) && !strings.ContainsAny(from[:min(1, len(from))], "./~") {
		listing, err = catalogs.Find(ctx, strings.TrimPrefix(from, source.CatalogPrefix))
	}
	if spec, named := strings.CutPrefix(from, source.CatalogPrefix); named && errors.Is(err, source.ErrNotListed) {
		if _, added, _ := catalogs.Named(source.CatalogOf(from)); added { // Find has read them all
			return fmt.Errorf("the catalog %s does not list %s; see `paddock search`, or ask whoever keeps it", source.CatalogOf(from), path.Base(spec))
		}
		return fmt.Errorf("%s: %w; run `paddock catalog add %s LOCATION`", spec, err, source.CatalogOf(from))
	} else if errors.Is(err, source.ErrNotListed) {
		return fmt.Errorf("%s does not exist, and %w; name a folder, an archive, a server.json, a URL, npm:PACKAGE or pypi:PACKAGE, "+
			"or see `paddock search`", from, err)
	} else if err != nil {
		return err
	}
	if sum := c.options.SHA256; sum != "" && !strings.EqualFold(sum, listing.SHA256) {
		return fmt.Errorf("the catalog gives %s the SHA-256 %s, not %s; check its version", from, listing.SHA256, sum)
	}
	c.Version.Source = source.CatalogPrefix + listing.Catalog + "/" + listing.Name
	return c.fromFile(ctx, listing.Location, listing.SHA256)
}

// fromRegistry makes a server of a package's own command, to be installed by a [Build].
func (c *Candidate) fromRegistry(ctx context.Context, ecosystem launcher.Ecosystem, spec string) error {
	server := manifest.Server{Name: addedServer, Command: "npx", Args: []string{"-y", spec}}
	if ecosystem == launcher.PyPI {
		server.Command, server.Args = "uvx", []string{spec}
	}
	from := string(ecosystem) + ":" + spec
	name := plugin.Unversioned(from)[len(ecosystem)+1:]
	if name == "" || spec[0] == '-' {
		return fmt.Errorf("%s names no package; write %s:PACKAGE or %[2]s:PACKAGE@VERSION", from, ecosystem)
	}
	m := &manifest.Plugin{
		Name: packageTitle(name), Servers: []manifest.Server{server}, AskHosts: true,
		Allow: capability.Set{capability.AgentsTools, capability.Exec(server.Command)},
	}
	if recipe := (Addition{Server: server}).Recipe(); recipe != nil {
		recipe.Apply(m, machineFact)
		m.Servers[0].Network.Hosts, m.AskHosts = m.Allow.Hosts(), false
	}
	askForWorkspace(m, !m.Servers[0].NoWorkspace)
	// Another version of what is installed keeps the arguments and variables that the person has given it.
	if p, err := c.state.Newest(ctx, cmp.Or(c.options.Name, m.Name), project.Place{}); err == nil && p.Version.IsAdded() && plugin.Unversioned(p.Version.Source) == plugin.Unversioned(from) {
		if i := slices.IndexFunc(p.Version.Manifest.Servers[0].Args, func(arg string) bool {
			return plugin.Unversioned(string(ecosystem)+":"+arg) == plugin.Unversioned(from)
		}); i >= 0 {
			m = plugin.CloneAdded(p.Version.Manifest)
			m.Servers[0].Args = slices.Replace(slices.Clone(m.Servers[0].Args), i, i+1, spec)
		}
	}
	c.Version.Source, c.Version.Manifest = from, m
	return m.Validate()
}

// packageTitle names a plugin after its package or, where that is only "mcp", after its scope.
func packageTitle(name string) string {
	scope, own, scoped := strings.Cut(name, "/")
	if scoped && !slices.Contains([]string{"mcp", "server", "mcp-server"}, own) {
		return manifest.NormalName(own)
	}
	return manifest.NormalName(scope)
}
