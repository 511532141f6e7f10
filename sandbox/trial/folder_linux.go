package trial

import (
	"os"
	"path/filepath"
)

// ReadFolder lists a real folder, and opens its first file that is not a dotfile.
func ReadFolder(folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); entry.Type() == 0 && name[0] != '.' {
			file, err := os.Open(filepath.Join(folder, name))
			if err != nil {
				return err
			}
			return file.Close()
		}
	}
	return nil
}
