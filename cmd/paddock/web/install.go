package web

import (
	"cmp"
	"net/http"
	"path/filepath"

	"paddock/manifest"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
)

type installation struct {
	Source   string            `json:"source" jsonschema:"as for paddock install"`
	Name     string            `json:"name,omitempty" jsonschema:"instead of the manifest's"`
	SHA256   string            `json:"sha256,omitempty" jsonschema:"of the file that is downloaded"`
	Link     bool              `json:"link,omitempty" jsonschema:"use a folder in place"`
	Settings map[string]string `json:"settings,omitempty"`
	reach
}

func (c *call) install(in installation) (*ops.Description, error) {
	if in.Source == "" {
		return nil, failf(http.StatusBadRequest, "there is no source; name a URL, a package or a path")
	}
	at, err := in.resolve()
	if err != nil {
		return nil, err
	}
	return c.installed(ops.Install(c.ctx, c.state, in.Source, ops.InstallOptions{
		Name: in.Name, Link: in.Link, SHA256: in.SHA256, For: at, Settings: in.Settings,
	}))
}

func (c *call) installed(p *plugin.Plugin, err error) (*ops.Description, error) {
	if err != nil {
		return nil, err
	}
	return ops.Describe(c.ctx, c.state, p.Name, project.Find(cmp.Or(p.Workspace, c.workspace)))
}

type uploaded struct {
	File   string `json:"file" jsonschema:"the file's name, such as notes.zip"`
	Name   string `json:"name,omitempty" jsonschema:"instead of the manifest's"`
	Update bool   `json:"update,omitempty" jsonschema:"it is a new version of the plugin that name names"`
	reach
}

func (c *call) upload(in uploaded) (*ops.Description, error) {
	if !filepath.IsLocal(in.File) || in.File != filepath.Base(in.File) {
		return nil, failf(http.StatusBadRequest, "%.100q is not a file's name; pass one such as ?file=notes.zip", in.File)
	} else if in.Update && in.Name == "" {
		return nil, failf(http.StatusBadRequest, "an update needs the name of the plugin that it replaces")
	}
	at, err := in.resolve()
	if err != nil {
		return nil, err
	}
	return c.installed(ops.Upload(c.ctx, c.state, in.File, c.request.Body, ops.InstallOptions{Name: in.Name, Update: in.Update, For: at}))
}

type addition struct {
	Name    string            `json:"name"`
	Command []string          `json:"command,omitempty" jsonschema:"the program and its arguments"`
	Line    string            `json:"line,omitempty" jsonschema:"instead of command, the same as typed in a shell; nothing is expanded"`
	URL     string            `json:"url,omitempty" jsonschema:"instead of a command, a remote server's address"`
	Headers []string          `json:"headers,omitempty" jsonschema:"for that, each as NAME: VALUE, or NAME if its value is a secret to be set; tokens in them are stored as secrets"`
	Allow   []string          `json:"allow,omitempty" jsonschema:"further capabilities to ask for"`
	Env     map[string]string `json:"env,omitempty"`
	Secrets []string          `json:"secrets,omitempty" jsonschema:"the variables whose values are secrets, to be set before approval"`
	reach
}

func (in addition) words() ([]string, error) {
	typed, err := manifest.SplitCommand(in.Line)
	if err != nil {
		return nil, failf(http.StatusBadRequest, "the command cannot be read: %v", err)
	} else if (len(typed) == 0) == (len(in.Command) == 0) {
		return nil, failf(http.StatusBadRequest, "give the server's program and its arguments, as either command or line, or else its url")
	}
	return append(typed, in.Command...), nil
}

func (c *call) add(in addition) (*ops.Description, error) {
	at, err := in.resolve()
	if err != nil {
		return nil, err
	}
	allow, err := ops.ParseCapabilities(in.Allow)
	if err != nil {
		return nil, err
	}
	a := ops.Addition{Name: in.Name, Allow: allow, Secrets: in.Secrets, For: at, From: c.workspace, Server: manifest.Server{Env: in.Env}}
	if in.URL != "" && in.Line == "" && in.Command == nil {
		p, _, err := ops.AddRemote(c.ctx, c.state, a, in.URL, in.Headers)
		return c.installed(p, err)
	}
	words, err := in.words()
	if err != nil {
		return nil, err
	}
	a.Server.Command, a.Server.Args = words[0], words[1:]
	return c.installed(ops.Add(c.ctx, c.state, a))
}

type newSource struct {
	Source string            `json:"source,omitempty" jsonschema:"by default where it came from"`
	SHA256 string            `json:"sha256,omitempty"`
	Pins   map[string]string `json:"pins,omitempty" jsonschema:"the new version of each package that its command pins"`
}

func (c *call) outdated(none) ([]ops.Freshness, error) { return ops.Outdated(c.ctx, c.state) }

func (c *call) update(in newSource) (*ops.Description, error) {
	candidate, err := ops.Update(c.ctx, c.state, c.name(), in.Source, ops.InstallOptions{SHA256: in.SHA256, Pins: in.Pins})
	if err != nil {
		return nil, err
	}
	defer candidate.Close()
	return c.installed(candidate.Commit(c.ctx))
}

type catalogQuery struct {
	Search  string `json:"search,omitempty"`
	Catalog string `json:"catalog,omitempty" jsonschema:"only this one"`
}

type listings struct {
	Packages []source.Listing `json:"packages" jsonschema:"the source of each is catalog:CATALOG/NAME"`
	Problem  string           `json:"problem,omitempty" jsonschema:"why a catalog could not be read"`
}

func (c *call) searchCatalogs(in catalogQuery) (out listings, _ error) {
	found, unread := c.state.Catalogs().SearchIn(c.ctx, in.Catalog, in.Search)
	if out.Packages = append([]source.Listing{}, found...); unread != nil {
		out.Problem = unread.Error()
	}
	return out, nil
}
