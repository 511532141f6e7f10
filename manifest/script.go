package manifest

import (
	"encoding/json"
	"io/fs"
	"path"
	"slices"
	"strings"

	"paddock/manifest/launcher"
)

// A Script is a file that a command starts from.
type Script struct {
	Path string
	// InPackage is false if the command may also mean a file of the workspace.
	InPackage bool
}

// MissingScripts returns the programs and scripts that the plugin's commands name and the package lacks.
func (p *Plugin) MissingScripts(files fs.FS) (missing []Script) {
	look := func(command []string, startsInPackage bool, dir string) {
		s, named := scriptOf(command)
		s.InPackage = s.InPackage || startsInPackage
		if named && !exists(files, s.Path) && !exists(files, path.Join(dir, s.Path)) && !slices.Contains(missing, s) {
			missing = append(missing, s)
		}
	}
	look(p.Main, true, "")
	for _, server := range p.Servers {
		look(server.CommandLine(), server.NoWorkspace || server.Dir != "", server.Dir)
	}
	for _, tool := range p.Tools {
		look(tool.Run, false, "")
	}
	for _, s := range p.On {
		look(s.Run, false, "")
	}
	return missing
}

// SetupMayMake reports whether a script that the package lacks could be there after its [setup].
// Installing dependencies makes nothing outside their folders, unless npm has scripts of the package to run.
func (p *Plugin) SetupMayMake(files fs.FS, s Script) bool {
	if p.Setup == nil {
		return false
	}
	var project struct {
		Scripts struct{ Preinstall, Install, Postinstall, Prepublish, Prepare string }
	}
	text, _ := readText(files, "package.json") // without one, npm runs nothing
	_ = json.Unmarshal(text, &project)
	hooks := project.Scripts
	onlyInstalls := slices.Contains([]string{"npm ci", "npm install", "uv sync"}, strings.Join(p.Setup.Run[:min(2, len(p.Setup.Run))], " ")) &&
		hooks.Preinstall+hooks.Install+hooks.Postinstall+hooks.Prepublish+hooks.Prepare == ""
	return !onlyInstalls || strings.Contains(s.Path, "node_modules/") || strings.Contains(s.Path, "venv/")
}

// scriptOf names a command's script only where it is sure: the program itself, or the word after an interpreter.
func scriptOf(command []string) (Script, bool) {
	if len(command) == 0 {
		return Script{}, false
	}
	word, isProgram := command[0], true
	interpreters := []string{"sh", "bash", "dash", "zsh", "node", "bun", "deno", "tsx", "python", "python3", "ruby", "perl"}
	if launch, _ := launcher.Recognize(command); launch != nil {
		if word, isProgram = launch.Script, false; launch.Dir != "" && !strings.HasPrefix(word, "${") && !path.IsAbs(word) {
			word = path.Join(launch.Dir, word)
		}
	} else if args := command[1:]; slices.Contains(interpreters, path.Base(word)) && len(args) > 0 {
		if args[0] == "run" && len(args) > 1 {
			args = args[1:]
		}
		word, isProgram = args[0], false
	}
	name, inPackage := strings.CutPrefix(word, "${plugin}/")
	extensions := []string{".sh", ".js", ".mjs", ".cjs", ".ts", ".mts", ".py", ".rb", ".pl", ".wasm"}
	inPackage = inPackage || isProgram && strings.Contains(name, "/")
	named := inPackage || slices.Contains(extensions, path.Ext(name)) && (!isProgram || path.Ext(name) == ".wasm")
	if name = path.Clean(name); !named || !fs.ValidPath(name) || strings.ContainsAny(name, "$:~") || name[0] == '-' {
		return Script{}, false
	}
	return Script{name, inPackage}, true
}
