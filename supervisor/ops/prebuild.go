package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"paddock/manifest"
	"paddock/supervisor/plugin"
)

// checkReady names what would stop the plugin from starting after the build, which may take minutes.
func (b *Build) checkReady(ctx context.Context) error {
	p := b.Plugin
	here, err := b.state.Newest(ctx, p.Name, b.request.Here)
	if err != nil {
		return err
	}
	if err = p.CheckSettings(); here.CheckSettings() == nil { // they may have been set for this project alone
		err = nil
	}
	workspace := cmp.Or(p.Workspace, here.Workspace)
	return errors.Join(err, missingScripts(p, workspace, func(s manifest.Script) bool { return p.Manifest.SetupMayMake(p.Files, s) }))
}

// MissingScripts names each script that the built plugin runs, and that is neither in its package nor in its workspace.
func MissingScripts(p *plugin.Plugin) error {
	return missingScripts(p, p.Workspace, func(manifest.Script) bool { return false })
}

func missingScripts(p *plugin.Plugin, workspace string, yetToBeMade func(manifest.Script) bool) (missing error) {
	if p.Dir == "" {
		return nil
	}
	for _, script := range p.Manifest.MissingScripts(p.Files) {
		_, err := os.Stat(filepath.Join(workspace, script.Path))
		if inWorkspace := err == nil && workspace != "" && !script.InPackage; !inWorkspace && !yetToBeMade(script) {
			missing = errors.Join(missing, fmt.Errorf("the manifest runs %s, which the package lacks; add that file, or correct the command", script.Path))
		}
	}
	return missing
}
