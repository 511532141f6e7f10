package policy

import (
	"path/filepath"

	"paddock/sandbox"
	"paddock/sandbox/wasm"
	"paddock/supervisor/plugin"
)

// workerMB is the resident memory that a worker may need beside its module's.
const workerMB = 256

// worker says how to start the worker of a module. No grant widens what it reaches: its package,
// and as its HOME the plugin's own compiled code. The module acts through host calls alone.
func worker(p *plugin.Plugin, child plugin.Child, site Site) Launch {
	variables := p.Variables()
	variables.Home = site.Home
	module := wasm.Module{
		Path: filepath.Join(p.Dir, child.Command), Args: variables.ExpandAll(child.Args),
		SizeMB: p.Limits.WasmModuleMB, MemoryMB: p.Limits.WasmMemoryMB,
	}
	return Launch{
		Command: sandbox.Command{Path: site.Binary, Args: module.Argv()},
		Policy: sandbox.Policy{
			Hidden: site.Protected.Hidden, Frozen: site.Protected.Frozen, Package: []string{p.Dir, site.Binary}, Home: p.CodeDir,
			MemoryMB: max(p.Limits.MemoryMB, p.Limits.WasmMemoryMB+workerMB), DiskMB: p.Limits.DiskMB, Brief: true,
		},
	}
}
