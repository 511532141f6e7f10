package adopt

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/harness"
	"paddock/supervisor/ops"
)

// A draft is an entry put in Paddock's terms, with its variables and tokens made into settings.
type draft struct {
	ops.Addition
	values    map[string]string // of the settings, where they are known
	mentioned capability.Set    // the hosts that its words name
	storedAt  string            // where it kept its data, if it is now to keep that in its HOME

	state    *ops.State
	config   *harness.Config
	problems []error
}

func newDraft(state *ops.State, c *harness.Config, e harness.Entry) (*draft, error) {
	d := &draft{state: state, config: c, values: map[string]string{}}
	d.Workspace, d.From = c.Workspace, cmp.Or(c.Workspace, ops.UserHome())
	d.Server = manifest.Server{Env: map[string]string{}, SharedHome: c.Layer == harness.User}
	if e.StartSeconds > (manifest.Limits{}).WithDefaults().StartSeconds {
		d.problem(d.Limits.Set("start_seconds", fmt.Sprint(e.StartSeconds)))
	}
	d.readDir(e.Dir)
	if d.Server.Command = d.literal(e.Command); strings.Contains(d.Server.Command, "/") {
		d.Server.Command = d.absolute(d.Server.Command)
	}
	d.readEnv(e)
	d.readArgs(e.Args)
	d.followRecipe()
	for _, word := range d.words() {
		d.survey(word)
	}
	if len(d.problems) > 0 {
		return nil, d.problems[0]
	}
	return d, nil
}

func (d *draft) problem(err error) {
	if err != nil {
		d.problems = append(d.problems, err)
	}
}

func (d *draft) absolute(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(ops.UserHome(), path[1:])
	} else if !filepath.IsAbs(path) {
		return filepath.Join(d.From, path)
	}
	return filepath.Clean(path)
}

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

func (d *draft) readEnv(e harness.Entry) {
	env := d.readEnvFile(e.EnvFile)
	maps.Copy(env, e.Env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		d.Server.Env[name] = d.conceal(name, d.convert(name, env[name]))
	}
	for _, name := range e.Inherited {
		// Every child has a HOME, TMPDIR and PATH that suit its sandbox.
		if _, set := env[name]; !set && !slices.Contains([]string{"HOME", "TMPDIR", "PATH"}, name) {
			d.Server.Env[name] = d.variable(name, harness.Variable{Name: name, Default: new("")})
		}
	}
}

func (d *draft) readEnvFile(written string) map[string]string {
	env := map[string]string{}
	if written == "" {
		return env
	}
	for line := range strings.Lines(d.readFile(d.absolute(d.literal(written)))) {
		name, value, ok := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if value = strings.TrimSpace(value); !ok || strings.HasPrefix(name, "#") {
			continue
		} else if value != "" && strings.ContainsAny(value[:1], `"'`) {
			if value, _, ok = strings.Cut(value[1:], value[:1]); !ok {
				d.problem(fmt.Errorf("%s gives %s a value of several lines; put that in env", written, name))
			}
		} else {
			value, _, _ = strings.Cut(value, " #")
		}
		env[strings.TrimSpace(name)] = value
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
	}
	file, err := os.Open(path)
	if err != nil {
		d.problem(err)
		return ""
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, manifest.MaxSize))
	d.problem(err)
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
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
	for i, arg := range args {
		label, start := "", ""
		if name, value, ok := strings.Cut(arg, "="); ok && !strings.ContainsAny(name, " /:${") {
			label, start, arg = name, name+"=", value
		} else if i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") && !strings.HasPrefix(arg, "-") {
			label = args[i-1]
		}
		arg = d.convert(label, arg)
		// Approval starts it in an empty workspace, so a project's own files are named by their paths.
		if rest, ok := strings.CutPrefix(arg, "${workspace}"); ok && d.Workspace != "" && exists(d.Workspace+rest) {
			arg = d.Workspace + rest
		}
		d.Server.Args = append(d.Server.Args, start+d.conceal(label, arg))
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// literal fills in the variables of a text that must be known now.
func (d *draft) literal(text string) string {
	return d.config.Harness.Expand(text, func(v harness.Variable) string {
		value := ""
		switch v.Kind {
		case harness.FromHome:
			value = ops.UserHome()
		case harness.FromWorkspace:
			value = d.Workspace
		case harness.FromEnvironment:
			if value = os.Getenv(v.Name); value == "" && v.Default != nil {
				return *v.Default
			}
		}
		if value == "" {
			d.problem(fmt.Errorf("its command or folder depends on %s, which has no value here", v.Written))
		}
		return value
	})
}

// convert rewrites a text's variables as Paddock's. label is the flag or name that the text is the value of.
func (d *draft) convert(label, text string) string {
	return d.config.Harness.Expand(text, func(v harness.Variable) string {
		switch v.Kind {
		case harness.FromWorkspace:
			return "${workspace}"
		case harness.FromHome:
			return ops.UserHome()
		case harness.FromFile:
			path := d.absolute(v.Name)
			if !filepath.IsAbs(v.Name) && !strings.HasPrefix(v.Name, "~") {
				path = filepath.Join(filepath.Dir(d.config.Path), v.Name)
			}
			return d.declare(manifest.Setting{Key: keyFor(label), Type: manifest.TypeSecret, Required: true}, d.readFile(path))
		case harness.FromHarness:
			d.problem(fmt.Errorf("it uses %s, which only %s can fill in", v.Written, d.config.Harness.Title()))
			return ""
		}
		return d.variable(label, v)
	})
}

func (d *draft) variable(label string, v harness.Variable) string {
	setting, value, secret := manifest.Setting{Key: v.Name, Type: manifest.TypeString, Default: v.Default}, "", false
	if v.Kind == harness.FromInput {
		input := d.config.Input(v.Name)
		setting.Description, setting.Default, secret = input.Description, input.Default, input.Secret
	} else {
		value = os.Getenv(v.Name)
	}
	setting.Required = setting.Default == nil
	if fallback := cmp.Or(setting.Default, new("")); secret || isSecret(label, cmp.Or(value, *fallback)) || isSecret(v.Name, cmp.Or(value, *fallback)) {
		setting.Type, setting.Default, value = manifest.TypeSecret, nil, cmp.Or(value, *fallback)
	}
	return d.declare(setting, value)
}

// declare adds a setting, under a suffix if its key is taken by another, and returns the reference to it.
func (d *draft) declare(setting manifest.Setting, value string) string {
	for n, base := 2, setting.Key; ; n++ {
		i := slices.IndexFunc(d.Settings, func(other manifest.Setting) bool { return other.Key == setting.Key })
		if i < 0 {
			d.Settings = append(d.Settings, setting)
			break
		}
		if other := d.Settings[i]; d.values[setting.Key] == value && other.Type == setting.Type && other.Required == setting.Required &&
			*cmp.Or(other.Default, new("")) == *cmp.Or(setting.Default, new("")) {
			break
		}
		setting.Key = fmt.Sprintf("%s_%d", base, n)
	}
	if value != "" {
		d.values[setting.Key] = value
	}
	return "${settings." + setting.Key + "}"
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

// survey notes the path or host that a word names.
func (d *draft) survey(word string) {
	if filepath.IsAbs(word) || strings.HasPrefix(word, "~/") {
		// A script's grant is for the project around it, and adding the server works that out.
		if path := d.absolute(word); exists(path) && d.reachable(path) && !slices.Contains(d.Server.Args, word) {
			d.Allow = d.Allow.With(capability.ReadPath(path))
		}
	} else if match := patterns().address.FindStringSubmatch(word); match != nil {
		host, port := match[2], cmp.Or(match[3], map[string]string{"http": "80", "postgres": "5432", "postgresql": "5432", "mysql": "3306", "redis": "6379"}[match[1]])
		if port != "" {
			host = net.JoinHostPort(host, port)
		}
		if c, err := capability.Parse("net:" + host); err == nil && c != capability.NetAny {
			d.mentioned = d.mentioned.With(c)
		}
	}
}

// digest is the same for two entries that would make the same plugin, whatever their names and workspaces.
func (d *draft) digest() string {
	encoded, _ := json.Marshal([]any{d.Server, d.Settings, d.Allow, d.storedAt, d.ownFiles()}) // plain values
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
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
func (d *draft) agreesWith(p *ops.Plugin) bool {
	for key, value := range d.values {
		if other, set := p.Settings[key]; set && other != value {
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
