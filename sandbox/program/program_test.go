package program

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	binary     = "\x7fELF"
	nodeScript = "#!/usr/bin/env node\n"
)

// files maps paths under a home folder to their text. "-> TARGET" is a link,
// and ~ stands for the home folder.
type files map[string]string

func pnpmLauncher(script string) string {
	return "#!/bin/sh\nif [ -x \"$basedir/node\" ]; then\n  exec \"$basedir/node\"  \"$basedir/" + script +
		"\" \"$@\"\nelse\n  exec node  \"$basedir/" + script + "\" \"$@\"\nfi\n"
}

// newFinder makes a home folder with Node under nvm, Python under pyenv
// and the given files. Its current folder is ~/work.
func newFinder(t *testing.T, extra files) Finder {
	t.Helper()
	home := realPath(t.TempDir())
	all := files{
		"work/README":                              "",
		".nvm/v24/bin/node":                        binary,
		".nvm/v24/include/node/node.h":             "",
		".pyenv/versions/3.12.9/bin/python3":       binary,
		".pyenv/versions/3.12.9/lib/python3/os.py": "",
	}
	for _, set := range []files{all, extra} {
		for name, text := range set {
			writeFile(t, filepath.Join(home, name), strings.ReplaceAll(text, "~", home))
		}
	}
	path := strings.ReplaceAll(".:~/.local/bin:~/.nvm/v24/bin:~/last", "~", home)
	return Finder{Path: path, Home: home, Dir: filepath.Join(home, "work")}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if target, ok := strings.CutPrefix(text, "-> "); ok && err == nil {
		err = os.Symlink(target, path)
	} else if err == nil {
		err = os.WriteFile(path, []byte(text), 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (f Finder) short(paths ...string) string {
	return strings.ReplaceAll(strings.Join(paths, " "), f.Home+"/", "")
}

func TestFind(t *testing.T) {
	tests := []struct {
		about, name     string
		files           files
		path, trees, in string // in: the PathDirs
	}{{
		about: "a lone binary", name: "tool",
		files: files{".local/bin/tool": binary},
		path:  ".local/bin/tool", trees: ".local/bin/tool", in: ".local/bin",
	}, {
		about: "a chain of links", name: "tool",
		files: files{".local/bin/tool": "-> ../../a/tool", "a": "-> deep/er", "deep/er/tool": "-> ../real", "deep/real": binary},
		path:  ".local/bin/tool", trees: "deep/real", in: ".local/bin",
	}, {
		about: "a project's node_modules", name: "node_modules/.bin/x",
		files: files{"work/package.json": "", "work/node_modules/.bin/x": "-> ../x/cli.js", "work/node_modules/x/cli.js": nodeScript},
		path:  "work/node_modules/.bin/x", trees: ".nvm/v24 work/node_modules", in: ".nvm/v24/bin work/node_modules/.bin",
	}, {
		about: "an npm prefix in ~/.local", name: "x",
		files: files{".local/bin/x": "-> ../lib/node_modules/x/cli.js", ".local/lib/node_modules/x/cli.js": nodeScript, ".local/lib/node_modules/npm/a": ""},
		path:  ".local/bin/x", trees: ".local/lib/node_modules .nvm/v24", in: ".nvm/v24/bin .local/bin",
	}, {
		about: "npx of a Node that is not on PATH", name: "~/.nvm/v20/bin/npx",
		files: files{".nvm/v20/bin/node": binary, ".nvm/v20/bin/npx": "-> ../lib/node_modules/npm/npx.js", ".nvm/v20/lib/node_modules/npm/npx.js": nodeScript},
		path:  ".nvm/v20/bin/npx", trees: ".nvm/v20", in: ".nvm/v20/bin",
	}, {
		about: "npm link into a monorepo", name: "x",
		files: files{".local/bin/x": "-> ~/mono/x/dist/cli.js", "mono/x/dist/cli.js": nodeScript, "mono/x/package.json": "", "mono/node_modules/y/a": ""},
		path:  ".local/bin/x", trees: ".nvm/v24 mono/node_modules mono/x", in: ".nvm/v24/bin .local/bin",
	}, {
		about: "a global pnpm package", name: "~/pnpm/x",
		files: files{
			"pnpm/x":                       pnpmLauncher("global/5/node_modules/x/cli.js"),
			"pnpm/global/5/node_modules/x": "-> ../.pnpm/x@1/node_modules/x",
			"pnpm/global/5/.pnpm/x@1/node_modules/x/cli.js": nodeScript,
		},
		path: "pnpm/x", trees: ".nvm/v24 pnpm/global/5/.pnpm pnpm/global/5/node_modules pnpm/x", in: ".nvm/v24/bin pnpm",
	}, {
		about: "a launcher cannot claim any file", name: "./x",
		files: files{"work/x": pnpmLauncher("../diary.txt"), "diary.txt": ""},
		path:  "work/x", trees: ".nvm/v24 work/x", in: "work .nvm/v24/bin",
	}, {
		about: "env -S", name: "./x",
		files: files{"work/x": "#!/usr/bin/env -S -u A B=c node --no-warnings\n"},
		path:  "work/x", trees: ".nvm/v24 work/x", in: ".nvm/v24/bin work",
	}, {
		about: "Homebrew, without its databases", name: "~/brew/bin/x",
		files: files{"brew/bin/x": "-> ../Cellar/x/1/bin/x", "brew/Cellar/x/1/bin/x": binary, "brew/opt/x": "-> ../Cellar/x/1", "brew/lib/a": "", "brew/var/db": "", "brew/etc/my.cnf": ""},
		path:  "brew/bin/x", trees: "brew/Cellar brew/lib", in: "brew/bin",
	}, {
		about: "a browser behind its wrapper", name: "chrome",
		files: files{"last/chrome": "-> ~/google/chrome/wrapper", "google/chrome/wrapper": "#!/bin/sh\n", "google/chrome/resources.pak": ""},
		path:  "last/chrome", trees: "google/chrome", in: "last",
	}, {
		about: "a .NET tool, without the person's certificates", name: "~/.dotnet/tools/x",
		files: files{".dotnet/tools/x": binary, ".dotnet/tools/.store/x/x.dll": "", ".dotnet/dotnet": binary, ".dotnet/host/fxr/a": "", ".dotnet/corefx/key": ""},
		path:  ".dotnet/tools/x", trees: ".dotnet/dotnet .dotnet/host .dotnet/tools/.store .dotnet/tools/x", in: ".dotnet/tools .dotnet",
	}, {
		about: "a Java application and its JDK", name: "~/app/bin/x",
		files: files{"app/bin/x": "#!/bin/sh\n", "app/lib/x.jar": "", "last/java": "-> ~/jdk/bin/java", "jdk/bin/java": binary, "jdk/lib/jvm.cfg": ""},
		path:  "app/bin/x", trees: "app jdk", in: "app/bin last",
	}, {
		about: "packages linked in a monorepo", name: "~/mono/x/cli.js",
		files: files{
			"mono/package.json": "{}", "mono/x/cli.js": nodeScript, "mono/x/package.json": `{"dependencies": {"@m/y": "*", "keys": "*"}}`,
			"mono/node_modules/@m/y": "-> ../../y", "mono/y/package.json": `{"dependencies": {"z": "*"}}`,
			"mono/y/node_modules/z": "-> ../../z", "mono/z/package.json": `{"dependencies": {"@m/y": "*"}}`,
			"mono/node_modules/unused": "-> ../unused", "mono/unused/package.json": "{}",
			"mono/node_modules/keys": "-> ~/keys", "keys/a": "", "mono/tsconfig.json": "-> ~/keys/a",
		},
		path: "mono/x/cli.js", trees: ".nvm/v24 mono/node_modules mono/package.json mono/x mono/y mono/z", in: ".nvm/v24/bin mono/x",
	}, {
		about: "a venv with an editable project", name: "~/app/.venv/bin/serve",
		files: files{
			"app/pyproject.toml":                             "",
			"app/src/app.py":                                 "",
			"app/.venv/pyvenv.cfg":                           "home = ~/.pyenv/versions/3.12.9/bin\n",
			"app/.venv/bin/python3":                          binary,
			"app/.venv/bin/serve":                            "#!~/app/.venv/bin/python3\n",
			"app/.venv/lib/python3.12/site-packages/app.pth": "~/app/src\n~/work\n",
		},
		path: "app/.venv/bin/serve", trees: ".pyenv/versions/3.12.9 app/.venv app/src", in: "app/.venv/bin",
	}, {
		about: "a venv whose base is in ~/.local", name: "./v/bin/python",
		files: files{
			"work/v/pyvenv.cfg": "home = ~/.local/bin\n", "work/v/bin/python": "-> ~/.local/bin/python3",
			".local/bin/python3": binary, ".local/lib/python3.12/os.py": "",
		},
		path: "work/v/bin/python", trees: ".local/bin/python3 work/v", in: "work/v/bin",
	}, {
		about: "conda, with brackets in its name", name: "~/c[1]/bin/java",
		files: files{"c[1]/conda-meta/history": "", "c[1]/bin/java": "-> ../lib/jvm/bin/java", "c[1]/lib/jvm/bin/java": binary},
		path:  "c[1]/bin/java", trees: "c[1]", in: "c[1]/bin",
	}, {
		about: "a JDK", name: "java",
		files: files{"last/java": "-> ~/jdk/bin/java", "jdk/bin/java": binary, "jdk/lib/jvm.cfg": ""},
		path:  "last/java", trees: "jdk", in: "last",
	}, {
		about: "gopls with its GOROOT", name: "gopls",
		files: files{".local/bin/gopls": binary, "last": "-> sdk/bin", "sdk/bin/go": binary, "sdk/pkg/tool/a": ""},
		path:  ".local/bin/gopls", trees: ".local/bin/gopls sdk", in: ".local/bin sdk/bin",
	}, {
		about: "a home folder that looks like a prefix and a project", name: "~/bin/x",
		files: files{"bin/x": "#!/bin/sh\n", "conda-meta/history": "", "package.json": ""},
		path:  "bin/x", trees: "bin/x", in: "bin",
	}, {
		about: "~/.config behind a link", name: "~/.config/x",
		files: files{".config": "-> dotfiles", "dotfiles/x": "#!/bin/sh\n", "dotfiles/package.json": ""},
		path:  "dotfiles/x", trees: "dotfiles/x", in: "dotfiles",
	}}
	for _, test := range tests {
		t.Run(test.about, func(t *testing.T) {
			f := newFinder(t, test.files)
			p, err := f.Find(test.name)
			if err != nil {
				t.Fatal(err)
			}
			got := []string{f.short(p.Path), f.short(p.Trees...), f.short(p.PathDirs...)}
			if want := []string{test.path, test.trees, test.in}; !slices.Equal(got, want) {
				t.Errorf("path, trees and PATH folders:\n got %q\nwant %q", got, want)
			}
		})
	}
}

func TestFindSaysWhatToDo(t *testing.T) {
	f := newFinder(t, files{
		"work/here": binary, "work/orphan": "#!/usr/bin/env deno\n", "work/dangling": "-> gone", "work/loop": "-> loop",
		"work/dos": "#!/bin/sh\r\n", "work/marked": "\ufeff#!/bin/sh\n", "work/ring": "#!~/work/ring\n", "work/plain": "",
		"last/firefox": "-> ~/snap", "snap": binary, "last/chromium": "#!/bin/sh\nexec /snap/bin/chromium\n",
		"work/a.AppImage": binary + "\x02\x01\x01\x00AI\x02", "work/node.exe": "MZ",
	})
	if err := os.Chmod(filepath.Join(f.Dir, "plain"), 0o644); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"":             "name is empty",
		"here":         `"here" is not on your PATH; install it`,
		"node a.js":    "arguments apart",
		"./orphan":     `orphan: program "deno" is not on your PATH`,
		"./dangling":   "does not exist",
		"./loop":       "too many levels",
		"./dos":        "CRLF",
		"./marked":     "byte-order mark",
		"./ring":       "more than 8 scripts",
		"firefox":      "is a snap",
		"chromium":     "is a snap",
		"./a.AppImage": "--appimage-extract",
		"./node.exe":   "Windows",
		"./plain":      "chmod +x",
		"~/work":       "not a regular file",
	} {
		if _, err := f.Find(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Find(%q): got %v, want an error with %q", name, err, want)
		}
	}
}

func TestArguments(t *testing.T) {
	f := newFinder(t, files{
		"work/node_modules/@a/b/dist/index.js": "", "work/package.json": "", "work/mcp/a": "",
		"app/pyproject.toml": "", "app/src/server.py": "",
		"Downloads/server.py": "", "Downloads/requirements.txt": "",
		"deno/deno.json": "", "deno/main.ts": "", "jars/a.jar": "", "libs/b.jar": "",
		"net/out/s.dll": "", "net/out/s.runtimeconfig.json": "",
		"mono/x/package.json": `{"dependencies": {"y": "*"}}`, "mono/node_modules/y": "-> ../y", "mono/y/package.json": "",
	})
	for args, want := range map[string][2]string{
		"node_modules/@a/b/dist/index.js":  {"work/node_modules/@a/b/dist/index.js", "work/node_modules"},
		"-X utf8 ../app/src/server.py":     {"-X utf8 app/src/server.py", "app"},
		"~/Downloads/server.py":            {"Downloads/server.py", "Downloads/server.py"},
		"run -A ../deno/main.ts":           {"run -A deno/main.ts", "deno"},
		"run --cwd=../mono/x start":        {"run --cwd=mono/x start", "mono/x mono/node_modules mono/y"},
		"-cp ../jars/a.jar:../libs/* Main": {"-cp jars/a.jar:libs/* Main", "libs jars/a.jar"},
		"../net/out/s.dll":                 {"net/out/s.dll", "net/out"},
		"mcp . --data ./mcp a:b":           {"mcp . --data work/mcp a:b", "work/mcp"},
	} {
		absolute, reads := f.Arguments("node", strings.Fields(args))
		if got := [2]string{f.short(absolute...), f.short(reads...)}; got != want {
			t.Errorf("%s:\n got %q\nwant %q", args, got, want)
		}
	}
}

func TestStarted(t *testing.T) {
	f := newFinder(t, files{"work/run.sh": "cd app && exec node main.js # not ruby"})
	for command, want := range map[string]string{"sh|-c|cd a;node b": "node", "bash|run.sh": "node", "env|A=1|node": "node", "sh|-c|node_modules/x": "", "rg|node": ""} {
		words := strings.Split(command, "|")
		if got := strings.Join(f.Started(words[0], words[1:]), " "); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestNpmProgram(t *testing.T) {
	f := newFinder(t, files{
		"work/node_modules/@a/b/package.json":         `{"version": "1.0.0", "bin": {"serve": "cli.js"}}`,
		"work/node_modules/.bin/serve":                nodeScript,
		"work/node_modules/library/package.json":      `{"version": "1.0.0"}`,
		".nvm/v24/lib/node_modules/@c/b/package.json": `{"version": "2.0.0", "bin": {"other": "x.js", "b": "cli.js"}}`,
		".nvm/v24/bin/b":                              nodeScript,
	})
	for spec, want := range map[string]string{
		"@a/b":    "work/node_modules/.bin/serve",
		"@c/b":    ".nvm/v24/bin/b",
		"library": "",
		"absent":  "",
	} {
		if path, installed := f.NpmProgram(spec); f.short(path) != want || installed != (want != "") {
			t.Errorf("NpmProgram(%q) = %q, %v; want %q", spec, path, installed, want)
		}
	}
}

func TestSystemProgramNeedsNoTree(t *testing.T) {
	p, err := Finder{Path: "/usr/bin:/bin", Home: t.TempDir(), Dir: "/"}.Find("sh")
	if err != nil || len(p.Trees) != 0 {
		t.Fatalf("got %+v, %v; want no trees", p, err)
	}
	if err := exec.Command(p.Path, "-c", "exit 0").Run(); err != nil {
		t.Error(err)
	}
}

func TestEnvOptionsNeverHideTheInterpreter(t *testing.T) {
	option := rapid.SampledFrom([]string{"-i", "-u NAME", "--unset=NAME", "-C /", "A=b", "\t"})
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-z][a-z0-9.-]*`).Draw(t, "name")
		split := rapid.SampledFrom([]string{"-S ", "-S", "--split-string="}).Draw(t, "split")
		words := append(rapid.SliceOf(option).Draw(t, "options"), name, "--flag", "argument")
		got, err := parseShebang("#!/usr/bin/env " + split + strings.Join(words, " ") + "\nbody")
		if want := (shebang{name, true}); got != want || err != nil {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	})
}

func FuzzScriptHead(f *testing.F) {
	f.Add("#!/usr/bin/env -S node --flag\n")
	f.Add(pnpmLauncher("../x/cli.js"))
	f.Fuzz(func(t *testing.T, head string) {
		if line, _ := parseShebang(head); !strings.Contains(head, line.interpreter) {
			t.Errorf("interpreter %q is not in the script", line.interpreter)
		}
		parseShimScript(head)
		if script, ok := pnpmTarget("/nowhere/launcher", head); ok && !exists(script) {
			t.Errorf("target %q does not exist", script)
		}
	})
}

func TestAScriptOutsideAnyProjectGetsWhatItImports(t *testing.T) {
	f := newFinder(t, files{
		"tools/alone.py": "import os", "tools/a.py": "from b import c", "tools/b.py": "",
		"bin/a.js": `require("./b"); import "./link.js"`, "bin/b.js": `import c from "./c.js"`, "bin/c.js": `require("./a")`,
		"bin/other.js": "", "bin/link.js": "-> ~/tools/b.py",
	})
	for script, want := range map[string]string{"tools/alone.py": "tools/alone.py", "tools/a.py": "tools", "bin/a.js": "bin/a.js bin/b.js bin/c.js"} {
		if _, reads := f.Arguments("node", []string{"~/" + script}); f.short(reads...) != want {
			t.Errorf("%s reads %q, want %q", script, f.short(reads...), want)
		}
	}
}
