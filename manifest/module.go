package manifest

import (
	"path/filepath"
	"strings"
)

// HasModule reports whether Main is a WebAssembly module, and not a command.
func (p *Plugin) HasModule() bool { return len(p.Main) > 0 && strings.HasSuffix(p.Main[0], ".wasm") }

func (c checker) module() {
	if !c.HasModule() {
		return
	}
	if file := c.Main[0]; !filepath.IsLocal(file) || strings.HasPrefix(file, "~") || strings.Contains(file, "${") {
		c.report("main", `the module %q is not a file of the package; name it as in main = "plugin.wasm"`, file)
	}
	for _, key := range SettingsUsed(c.Main...) {
		if setting, _ := c.Setting(key); setting.Type == TypeSecret {
			c.report("main", "a module holds no secrets, so it cannot be given %s; use that in a run tool or an [[mcp]] server", key)
		}
	}
}
