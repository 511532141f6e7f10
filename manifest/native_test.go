package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func loadText(name, text string, beside ...string) (*Plugin, error) {
	files := fstest.MapFS{name: {Data: []byte(text)}}
	for _, other := range beside {
		files[other] = &fstest.MapFile{}
	}
	return load(files, name)
}

// documented returns the first example in the manual.
func documented() string {
	return regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(string(must(os.ReadFile("../docs/manifest.md"))))[1]
}

func wantJSON(t *testing.T, value any, parts ...string) {
	t.Helper()
	got := string(must(json.Marshal(value)))
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %s\nin %s", part, got)
		}
	}
}

func TestAStringOfSeveralLinesSavedWithCRLF(t *testing.T) {
	wantJSON(t, must(loadText("plugin.toml", "name = 'a'\r\nmain = ['sh', '-c', \"\"\"one\r\ntwo\"\"\"]\r\n")), `"one\ntwo"`)
}

func TestTheManualsExample(t *testing.T) {
	p := must(loadText("plugin.toml", documented()))
	wantJSON(t, p, `"allow":["fs:read:workspace","exec:node","net:api.github.com","agents:tools"]`, `"mcp_memory_mb":2048`,
		`"run":["node","tools/search.js"],"parameters":{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`,
		`{"name":"github","command":"node","args":["server.js","${workspace}"],"network":{"hosts":["api.github.com"]},"env":{"GITHUB_TOKEN":"${settings.token}"}}`,
		`"arguments":{"text":"TODO"},"contains":"main.go"`)
	var stored Plugin
	if err := errors.Join(json.Unmarshal(must(json.Marshal(p)), &stored), stored.Validate()); err != nil || !reflect.DeepEqual(&stored, p) {
		t.Errorf("it does not survive storage: %+v, %v", stored, err)
	}
	crlf := strings.ReplaceAll(documented(), "\n", "\r\n")
	for _, saved := range []string{crlf, "\ufeff" + crlf, must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf))} {
		if again, err := loadText("plugin.toml", saved); !reflect.DeepEqual(again, p) {
			t.Errorf("%.20q reads differently: %v", saved, err)
		}
	}
}

// Each "#!" comment gives the problem that its line must have, and no other line may have one.
const faulty = `name = "My_Notes" #! use "my-notes"
api = "0.1"
describe = "x" #! nearest known key is "description"
[allow]
exec = "node"
fs = [
  "read:workspace",
  "write:workspace", #! set api = "0.3"
  "read", #! fs:read:workspace
]
net = ["localhost"] #! localhost:8080
terminal = "yes" #! write true or false
main = "x" #! move it above
[limits]
memory = 1 #! "mcp_memory_mb"
run_seconds = -1 #! from 1 to
[[tools]]
name = "a"
run = "rg ${settings.token}" #! add it to exec #! "token" is used but not declared
network = ["example.com"] #! add it to net
[[tools]]
name = "a" #! two entries
run = "node a | head" #! needs a shell
parameters = { type = "string" } #! type = "object"
[[tools]] #! nothing answers tool "c"
name = "c"
[[mcp]]
name = "other.server" #! not a server name
command = "node server.js" #! program alone
args = ["${workspaceFolder}", "${PATH}", "-c", "${date}"] #! is not a variable
network = true #! needs net:any
idle_minutes = 1.5 #! whole number
[mcp.env]
A = "${settings.absent}" #! "absent"
[[settings]]
key = "port"
type = "number"
default = "many" #! give a number
[tests] #! two brackets
tool = "a"
[setup] #! no run command
`

func TestEveryProblemAtOnce(t *testing.T) {
	_, err := loadText("plugin.toml", faulty)
	problems, _ := errors.AsType[Problems](err)
	if len(problems) != strings.Count(faulty, "#!") {
		t.Errorf("got %d problems; want %d:\n%v", len(problems), strings.Count(faulty, "#!"), err)
	}
	for i, line := range strings.Split(faulty, "\n") {
		for _, want := range strings.Split(line, " #! ")[1:] {
			if !regexp.MustCompile(fmt.Sprintf(`(?m)^plugin\.toml:%d: .*%s`, i+1, regexp.QuoteMeta(want))).MatchString(err.Error()) {
				t.Errorf("line %d lacks %q", i+1, want)
			}
		}
	}
}

func TestUnreadableFiles(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                                "empty",
		"name = \"caf\xe9\"":                 "save it as UTF-8",
		"name =\u00a0'a'":                    "no-break space",
		"name = 'a'\rversion = '1'":          "carriage return",
		strings.Repeat("[[a]]\n", maxKeys+1): "20000 keys",
		"\nname = notes":                     ":2: invalid TOML",
		"name = 'a'\nname = 'b'":             ":2: invalid TOML",
		"[allow]\nx = {a = 1, a = 2}":        ":2: invalid TOML",
		"\nx = inf":                          ":2: inf is not a number",
		strings.Repeat("#", MaxSize+1):       "larger than the limit of 1 MiB",
		"x = " + strings.Repeat("[", 200) + strings.Repeat("]", 200): "nested",
		strings.Repeat("a.", 200) + "a = 1":                          "nested",
		"[" + strings.Repeat("a.", 200) + "a]":                       "nested",
	} {
		if _, err := loadText("plugin.toml", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v; want %q", text, err, want)
		}
	}
}

func TestLoadReadsOnlyAnOrdinaryFileOfThePackage(t *testing.T) {
	good, linked, piped := t.TempDir(), t.TempDir(), t.TempDir()
	file := filepath.Join(good, "plugin.toml")
	if err := errors.Join(os.WriteFile(file, []byte(`name = "a"`), 0o644), os.WriteFile(filepath.Join(good, "server.json"), nil, 0o644),
		os.Symlink(file, filepath.Join(linked, "plugin.toml")), syscall.Mkfifo(filepath.Join(piped, "plugin.toml"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for dir, loads := range map[string]bool{good: true, linked: false, piped: false} {
		if _, err := Load(dir); (err == nil) != loads {
			t.Errorf("Load(%s): %v", dir, err)
		}
	}
	if _, err := Load(t.TempDir()); !errors.Is(err, ErrNoManifest) {
		t.Errorf("an empty folder: %v", err)
	}
}

func TestNumbersKeepTheirDigits(t *testing.T) {
	p := must(loadText("plugin.toml", `name = "a"
main = "./a"
[[tests]]
tool = "t"
arguments = { z = 9223372036854775807, a = 18_446_744_073_709_551_616, h = 0xff, f = +1.10, d = 2020-01-02 }
[[tests]]
tool = "t"
arguments = '{"n": null, "big": 123456789012345678901234567890}'
[[tests.equals.list]]
x = []`))
	wantJSON(t, p, `"main":["a"]`, `{"z":9223372036854775807,"a":18446744073709551616,"h":255,"f":1.10,"d":"2020-01-02"}`,
		`{"n":null,"big":123456789012345678901234567890},"equals":{"list":[{"x":[]}]}`)
}

func TestSplitCommand(t *testing.T) {
	got := must(SplitCommand("a\\ b  \"c \\\"d\\e\" '' 'f\\'g \\\n ${settings.k}/*\th\\\ni"))
	wantJSON(t, got, `["a b","c \"d\\e","","f\\g","${settings.k}/*","hi"]`)
	for _, line := range []string{"a 'b", "a > b", "a $(b)", "A=1 b"} {
		if _, err := SplitCommand(line); err == nil {
			t.Errorf("%q was accepted", line)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		words, line := append([]string{"run"}, rapid.SliceOf(rapid.String()).Draw(t, "words")...), ""
		for _, word := range words {
			line += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		if got, err := SplitCommand(line); !reflect.DeepEqual(got, words) {
			t.Fatalf("%q gives %q, %v", line, got, err)
		}
	})
}

// checkLoad holds for any text: it is a valid plugin that can be stored, or its problems can be printed.
func checkLoad(t interface{ Fatalf(string, ...any) }, name, text string) {
	p, err := loadText(name, text)
	if err == nil {
		if _, err := json.Marshal(p); err != nil || p.Validate() != nil {
			t.Fatalf("%q loads, but: %v, %v", text, err, p.Validate())
		}
	} else if line := strings.ReplaceAll(err.Error(), "\n", ""); printable(line) != line {
		t.Fatalf("%q gives %q", text, err)
	}
}

func TestAnyLinesOfAManifest(t *testing.T) {
	lines := rapid.SliceOf(rapid.SampledFrom(strings.Split(documented()+faulty, "\n")))
	rapid.Check(t, func(t *rapid.T) { checkLoad(t, "plugin.toml", strings.Join(lines.Draw(t, "lines"), "\n")) })
}

func FuzzLoad(f *testing.F) {
	for _, seed := range []string{documented(), faulty, toolsManifest, runtimeManifest, bundleManifest, registryManifest} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkLoad(t, "plugin.toml", text)
		checkLoad(t, "manifest.json", text)
	})
}
