package ops

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/manifest"
	"paddock/supervisor/plugin"
)

// CheckScripts refuses a script of the package in dir that CRLF would make fail with no word of the cause:
// one that is run by its #! line, or by a shell. Other interpreters do not mind.
func CheckScripts(dir string, m *manifest.Plugin) error {
	commands := m.Commands()
	if m.Setup != nil {
		commands = append(commands, m.Setup.Run)
	}
	for _, command := range commands {
		script, byShell := command[0], slices.Contains([]string{"sh", "bash", "dash", "zsh"}, path.Base(command[0]))
		if i := slices.IndexFunc(command[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") }); byShell && i >= 0 {
			script = command[1+i]
		}
		script = strings.TrimPrefix(script, "${plugin}/")
		if line := firstLine(dir, script); bytes.HasSuffix(line, []byte("\r\n")) && (byShell || bytes.HasPrefix(line, []byte("#!"))) {
			return fmt.Errorf("the script %s has Windows line endings (CRLF), so Linux cannot run it; convert it to LF, for example with `%s`",
				script, plugin.ShellLine("sed", "-i", `s/\r$//`, script))
		}
	}
	return nil
}

// firstLine is empty for what is not a file of the package.
func firstLine(dir, name string) []byte {
	if info, err := os.Stat(filepath.Join(dir, name)); err != nil || !info.Mode().IsRegular() { // a pipe would hold us up
		return nil
	}
	file, err := os.OpenInRoot(dir, name)
	if err != nil {
		return nil
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadSlice('\n') // one that is cut short has no end to judge
	return line
}
