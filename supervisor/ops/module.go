package ops

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// compiledDir holds modules' native code, by plugin id. Only that plugin's workers reach its folder.
const compiledDir = "compiled"

// checkSigner says why a plugin's module may not run, if that is so. The error follows the plugin's name.
func (s *State) checkSigner(p *Plugin) error {
	switch v := p.Version; {
	case !p.Manifest.HasModule() || v.Linked || s.Throwaway && isFolder(v.Source) || s.Signature(v).Trusted:
		return nil
	case v.Publisher == "":
		return errors.New("is a WebAssembly module, which must be signed by a key that you trust, and is unsigned; " +
			"ask its publisher to sign it or, if it is your own, use `paddock sign` or install it with --link")
	default:
		return fmt.Errorf("is a WebAssembly module, which must be signed by a key that you trust; "+
			"if you trust its publisher, run `paddock trust %s`", v.Publisher)
	}
}

// isFolder tells a version's source from an archive, a URL or a catalog's name.
func isFolder(source string) bool {
	info, err := os.Stat(source)
	return err == nil && info.IsDir() && filepath.IsAbs(source)
}
