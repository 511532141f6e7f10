package web

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"paddock/manifest"
	"paddock/supervisor/ops"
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
	workspace, err := in.resolve()
	if err != nil {
		return nil, err
	}
	return c.installed(c.state.Install(c.ctx, in.Source, ops.InstallOptions{
		Name: in.Name, Link: in.Link, Workspace: workspace, Settings: in.Settings,
	}))
}

func (c *call) installed(p *ops.Plugin, err error) (*ops.Description, error) {
	if err != nil {
		return nil, err
	}
	return c.state.Describe(c.ctx, p.Name, cmp.Or(p.Workspace, c.workspace))
}

type uploaded struct {
	File string `json:"file" jsonschema:"the file's name, such as notes.zip"`
	Name string `json:"name,omitempty" jsonschema:"instead of the manifest's"`
	reach
}

func (c *call) upload(in uploaded) (*ops.Description, error) {
	if !filepath.IsLocal(in.File) || in.File != filepath.Base(in.File) {
		return nil, failf(http.StatusBadRequest, "%.100q is not a file's name; pass one such as ?file=notes.zip", in.File)
	}
	workspace, err := in.resolve()
	if err != nil {
		return nil, err
	}
	claim, err := c.state.Claim()
	if err != nil {
		return nil, err
	}
	defer claim.Release()
	file, err := os.Create(filepath.Join(claim.Dir, in.File))
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(file, c.request.Body)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return c.installed(c.state.Install(c.ctx, file.Name(), ops.InstallOptions{Name: in.Name, Workspace: workspace}))
}

type addition struct {
	Name    string            `json:"name"`
	Command []string          `json:"command" jsonschema:"the program and its arguments"`
	Allow   []string          `json:"allow,omitempty" jsonschema:"further capabilities to ask for"`
	Env     map[string]string `json:"env,omitempty"`
	Secrets []string          `json:"secrets,omitempty" jsonschema:"the variables whose values are secrets, to be set before approval"`
	reach
}

func (c *call) add(in addition) (*ops.Description, error) {
	if len(in.Command) == 0 {
		return nil, failf(http.StatusBadRequest, "there is no command; give the server's program and its arguments")
	}
	workspace, err := in.resolve()
	if err != nil {
		return nil, err
	}
	allow, err := parseCapabilities(in.Allow)
	if err != nil {
		return nil, err
	}
	return c.installed(c.state.Add(c.ctx, ops.Addition{
		Name: in.Name, Allow: allow, Secrets: in.Secrets, Workspace: workspace,
		Server: manifest.Server{Command: in.Command[0], Args: in.Command[1:], Env: in.Env},
	}))
}

func (c *call) update(none) (*ops.Description, error) {
	p, err := c.state.Newest(c.ctx, c.name())
	if err != nil {
		return nil, err
	}
	return c.installed(c.state.Install(c.ctx, p.Version.Source, ops.InstallOptions{Name: p.Name, Link: p.Version.Linked}))
}
