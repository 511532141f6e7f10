package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/subosito/gotenv"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/harness"
	"paddock/manifest/launcher"
	"paddock/manifest/secret"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/remote"
	"paddock/supervisor/state"
)

// A draft is an entry put in Paddock's terms, with its variables and tokens made into settings.
type draft struct {
	ops.Addition
	Workspace string
	values    map[string]string // of the settings, where they are known
	storedAt  string            // where it kept its data, if it is now to keep that in its HOME
	dropped   []string          // the keys and variables that are not carried over
	login     remote.Choices
	account   string // tells remote servers at one address apart

	state    *state.State
	config   *harness.Config
	problems []error
}

func newDraft(st *state.State, c *harness.Config, e harness.Entry, noRecipe bool) (*draft, error) {
	d := &draft{state: st, config: c, values: map[string]string{}}
	d.Workspace, d.For, d.From = c.Workspace, project.Find(c.Workspace), cmp.Or(c.Workspace, state.UserHome())
	d.NoRecipe, d.dropped = noRecipe, slices.Clone(e.Unknown)
	if seconds, usual := int(math.Ceil(e.StartTimeout.Seconds())), (manifest.Limits{}).WithDefaults().StartSeconds; seconds > usual {
		d.problem(d.Limits.Set("start_seconds", fmt.Sprint(seconds)))
	} else if seconds > 0 && seconds < usual && e.StartTimeout != e.CallTimeout {
		d.dropped = append(d.dropped, fmt.Sprintf("%s to start (it has %ds)", e.StartTimeout, usual))
	}
	if e.URL != "" {
		d.checkProxies(e.Env)
		d.readRemote(e)
	} else {
		d.readCommand(e)
	}
	if len(d.problems) > 0 {
		return nil, d.problems[0]
	}
	return d, nil
}

func (d *draft) readCommand(e harness.Entry) {
	d.Server = manifest.Server{Env: map[string]string{}, SharedHome: d.config.Layer == harness.User}
	d.readDir(e.Dir)
	d.splitCommand(&e)
	if d.Server.Command = d.literal(e.Command); strings.Contains(d.Server.Command, "/") {
		d.Server.Command = d.absolute(d.Server.Command)
	}
	d.readEnv(e)
	d.readArgs(e.Args)
	d.anchor()
	d.followRecipe()
	for _, word := range d.words() {
		d.survey(word)
	}
}

func (d *draft) problem(err error) {
	if err != nil {
		d.problems = append(d.problems, err)
	}
}

func (d *draft) absolute(path string) string { return state.AbsoluteFrom(d.From, path) }

func (d *draft) readDir(written string) {
	if written == "" || written == "." || written == "${workspaceFolder}" {
		return
	}
	dir := d.absolute(d.literal(written))
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		d.problem(fmt.Errorf("it starts in %s, which is not a folder on this machine", dir))
	}
	d.From, d.Server.Dir = dir, dir
	d.survey(dir)
}

// splitCommand takes apart a command that is a whole line, as Cursor allows, so that its tokens are found too.
func (d *draft) splitCommand(e *harness.Entry) {
	first, rest, _ := strings.Cut(e.Command, " ")
	if rest == "" || exists(d.absolute(e.Command)) || strings.Contains(first, "/") && !strings.Contains(e.Command, " --") {
		return // a path, which may have spaces
	}
	words, err := manifest.SplitCommand(e.Command)
	if err != nil {
		d.problem(fmt.Errorf("its command cannot be split into words: %w", err))
	} else if len(words) > 0 {
		e.Command, e.Args = words[0], slices.Concat(words[1:], e.Args)
	}
}

func (d *draft) readEnv(e harness.Entry) {
	env := d.readEnvFile(e.EnvFile)
	maps.Copy(env, e.Env)
	d.checkProxies(env)
	maps.DeleteFunc(env, func(name, _ string) bool { return harness.IsProxy(name) })
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if _, inEntry := e.Env[name]; inEntry {
			d.Server.Env[name] = d.convert(name, env[name])
		} else {
			d.Server.Env[name] = d.conceal(name, strings.ReplaceAll(env[name], "${", opening))
		}
	}
	for _, name := range e.Inherited {
		// Every child has a HOME, TMPDIR and PATH that suit its sandbox.
		if _, set := env[name]; !set && !harness.IsProxy(name) && !slices.Contains([]string{"HOME", "TMPDIR", "PATH"}, name) {
			d.Server.Env[name] = d.variable(name, harness.Variable{Name: name, Default: new("")})
		}
	}
}

func (d *draft) readEnvFile(written string) map[string]string {
	if written == "" {
		return map[string]string{}
	}
	path := d.absolute(d.literal(written))
	// The library would fill in variables and drop the backslash of an unknown escape, which the editors do not.
	text := strings.NewReplacer("$", dollar, `\n`, `\n`, `\r`, `\r`, `\"`, `\"`, `\`, backslash).Replace(d.readFile(path))
	env, err := gotenv.Unmarshal(text)
	if err != nil { // which quotes the line, and so perhaps a secret
		fault := "a quote is not closed"
		if i := slices.IndexFunc(strings.Split(text, "\n"), func(line string) bool { return strings.Contains(err.Error(), "`"+strings.TrimSpace(line)+"`") }); i >= 0 {
			fault = fmt.Sprintf("line %d is not NAME=VALUE with a name of letters, digits and _", i+1)
		}
		d.problem(fmt.Errorf("in %s, %s; correct that", path, fault))
	}
	for name, value := range env {
		env[name] = strings.NewReplacer(dollar, "$", backslash, `\`).Replace(value)
	}
	return env
}

// readFile reads a value from a file, as the harness would. A project's entry may be a stranger's, so not from any file.
func (d *draft) readFile(path string) string {
	if !d.reachable(path) {
		return ""
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		d.problem(fmt.Errorf("it takes values from %s, which is not a file on this machine", path))
		return ""
	} else if info.Size() > manifest.MaxSize {
		d.problem(fmt.Errorf("it takes values from %s, which is larger than the limit of %d MiB", path, manifest.MaxSize>>20))
		return ""
	}
	data, err := os.ReadFile(path)
	d.problem(err)
	return strings.TrimPrefix(string(data), "\ufeff")
}

func (d *draft) reachable(path string) bool {
	resolved, _ := filepath.EvalSymlinks(path)
	for _, form := range []string{path, resolved} {
		if protected, ok := d.state.Site("").Protected.Covers(form, false); ok {
			d.problem(fmt.Errorf("it uses %s, which no grant opens; `paddock add` it, and pass the credential with `paddock secret --file`", protected))
			return false
		}
	}
	return true
}

func (d *draft) readArgs(args []string) {
	for _, a := range secret.Arguments(args) {
		arg := d.convert(a.Label, a.Value)
		// Approval starts it in an empty workspace, so a project's own files are named by their paths.
		if rest, ok := strings.CutPrefix(arg, "${workspace}"); ok && d.Workspace != "" && exists(d.Workspace+rest) {
			arg = d.Workspace + rest
		}
		d.Server.Args = append(d.Server.Args, a.Prefix+arg)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// anchor names the folder of a command that runs a project's code, which it could not find in approval's empty workspace.
func (d *draft) anchor() {
	server, program := &d.Server, filepath.Base(d.Server.Command)
	runsProject := slices.Contains(strings.Fields("bun cargo dotnet go make mvn npm pnpm poetry uv yarn"), program) ||
		strings.HasPrefix(program, "python") && slices.Contains(server.Args, "-m") || program == "sh" || program == "bash"
	if !runsProject || d.Workspace == "" && server.Dir == "" {
		return
	}
	launch, _ := launcher.Recognize(server.CommandLine())
	switch {
	case launch == nil:
	case launch.Project == "" || filepath.IsAbs(launch.Dir) || strings.HasPrefix(launch.Dir, "${"):
		return // a package from a registry, or a project that it names in full
	case launch.Dir == "":
		server.Args = slices.Concat([]string{"--directory", d.From}, server.Args)
	default:
		i := slices.IndexFunc(server.Args, func(arg string) bool { return strings.HasPrefix(arg, "--directory") })
		if server.Args[i] == "--directory" {
			server.Args = slices.Delete(server.Args, i, i+1)
		}
		server.Args = slices.Replace(server.Args, i, i+1, "--directory", d.absolute(launch.Dir))
		return
	}
	server.Dir = d.From
	d.survey(d.From)
}

// followRecipe does what only an import can for a well-known server.
func (d *draft) followRecipe() {
	recipe := d.Recipe()
	if recipe == nil {
		return
	}
	// These harnesses hand a server their whole environment, so its entry need not name its token.
	if h := d.config.Harness; h != harness.Codex && h != harness.ClaudeDesktop && h != harness.Gemini {
		for _, name := range recipe.Secrets {
			if _, set := d.Server.Env[name]; !set && os.Getenv(name) != "" {
				d.Server.Env[name] = d.variable(name, harness.Variable{Name: name, Default: new("")})
			}
		}
	}
	// A store is saved by way of files beside it. Moving it is better than a grant to write all that lies there.
	if named := d.Server.Env[recipe.Store.Variable]; named != "" && !recipe.Store.InWorkspace(d.Server.Env) {
		d.storedAt = d.expand(named)
		d.Server.Env[recipe.Store.Variable] = "${data}/" + filepath.Base(cmp.Or(d.storedAt, "data"))
	}
}

func (d *draft) expand(text string) string {
	return manifest.Variables{Workspace: "${workspace}", Data: "${data}", Settings: d.values, Declared: d.Settings}.Expand(text)
}

// words returns what the server is given, as far as that is known.
func (d *draft) words() (words []string) {
	for _, arg := range d.Server.Args {
		if _, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(arg, "-") {
			arg = value
		}
		words = append(words, d.expand(arg))
	}
	for _, name := range slices.Sorted(maps.Keys(d.Server.Env)) {
		if name != "PATH" && name != "HOME" && name != "TMPDIR" {
			words = append(words, d.expand(d.Server.Env[name]))
		}
	}
	return words
}

// survey asks to read the path that a word names.
func (d *draft) survey(word string) {
	if _, isLogin := ops.LoginPath(word); isLogin || !filepath.IsAbs(word) && !strings.HasPrefix(word, "~/") {
		return
	}
	// A script's grant is for the project around it, and adding the server works that out.
	if path := d.absolute(word); exists(path) && d.reachable(path) && !slices.Contains(d.Server.Args, word) {
		d.Allow = d.Allow.With(capability.ReadPath(path))
	}
}

// digest is the same for two entries that would make the same plugin, whatever their names and workspaces.
func (d *draft) digest() string {
	encoded, _ := json.Marshal([]any{d.Server, d.Settings, d.Allow, d.storedAt, d.ownFiles()}) // plain values
	return digestOf(append(encoded, d.account...))
}

// ownFiles returns the files that its arguments name, which in another project would be other files.
func (d *draft) ownFiles() (files []string) {
	for _, word := range d.words() {
		if path := d.absolute(word); path != d.From && exists(path) {
			files = append(files, path)
		}
	}
	return files
}

// agreesWith reports whether a plugin has no other value for any setting than the draft has.
func (d *draft) agreesWith(p *plugin.Plugin) bool {
	for key, value := range d.values {
		if other, set := p.StoredSettings()[key]; set && other != value {
			return false
		}
	}
	return true
}

func (d *draft) missing(given map[string]string) []manifest.Setting {
	return slices.DeleteFunc(slices.Clone(d.Settings), func(s manifest.Setting) bool {
		return !s.Required || d.values[s.Key] != "" || given[s.Key] != ""
	})
}

func (d *draft) secretKeys() (keys []string) {
	for _, setting := range d.Settings {
		if setting.Type == manifest.TypeSecret && d.values[setting.Key] != "" {
			keys = append(keys, setting.Key)
		}
	}
	return keys
}
