package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// moduleGreeter is nodeGreeter as an ES module, whose greeting is an expression.
func moduleGreeter(imports, greeting string) string {
	return imports + "\nimport process from 'node:process'; import { createInterface } from 'node:readline';" + strings.NewReplacer(
		"#!/usr/bin/env node", "", `require("readline").`, "", `"GREETING"`, greeting).Replace(nodeGreeter)
}

func TestRunnersFindTheirScriptsProject(t *testing.T) {
	slow(t)
	t.Parallel()
	bun, deno, node := need(t, "bun"), need(t, "deno"), need(t, "node")
	offline(t, func() {
		m := newMachine(t)
		m.env = append(m.env, "DO_NOT_TRACK=1", "DENO_NO_UPDATE_CHECK=1", "npm_config_update_notifier=false")
		m.write("~/mono/package.json", `{"private": true, "workspaces": ["packages/*"]}`)
		m.write("~/mono/packages/words/package.json", `{"name": "words", "version": "1.0.0", "type": "module", "exports": "./index.js"}`)
		m.write("~/mono/packages/words/index.js", "export default 'linked';")
		m.write("~/mono/packages/other/package.json", `{"name": "other", "version": "1.0.0"}`)
		m.write("~/mono/packages/server/package.json", `{"name": "server", "type": "module", "dependencies": {"words": "*"}, "scripts": {"start": "node src/main.js", "dev": "npm run -s fast", "fast": "bun run src/main.js"}}`)
		m.write("~/mono/packages/server/src/own.js", "export default 'own';")
		script := m.write("~/mono/packages/server/src/main.js", moduleGreeter("import linked from 'words'; import own from './own.js';", "linked, own"))
		m.run("mkdir", m.path("~/mono/node_modules"))
		check(t, os.Symlink("../packages/words", m.path("~/mono/node_modules/words")))

		m.wantSameGreeting("node", "linked own", []string{node, "--title", "greeter", script})
		m.wantSameGreeting("bun", "linked own", []string{bun, "run", script})
		m.wantSameGreeting("start", "linked own", []string{bun, "run", "--silent", "--cwd", m.path("~/mono/packages/server"), "start"}, "--allow", "exec:node")
		m.wantSameGreeting("npm", "linked own", []string{"npm", "run", "-s", "--prefix", m.path("~/mono/packages/server"), "dev"})
		m.wantSameGreeting("deno", "linked own", []string{deno, "run", "-A", script})
	})
}

func TestLaunchersPassOnWhatTheyAreGiven(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, test := range map[string]struct{ command, want string }{
		"npx":  {"npx -y --node-options=--title=given greeter -- --x", "given -- --x"},
		"pnpm": {"pnpm --silent dlx greeter --x", "node --x"},
		"bunx": {"bunx --bun greeter --x", "bun --x"},
		"deno": {"deno run -A npm:greeter --x", "deno --x"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			need(t, name)
			offline(t, func() {
				m, r := newMachine(t), newRegistry(t, "made-up")
				m.env = append(m.env, "DO_NOT_TRACK=1", "DENO_NO_UPDATE_CHECK=1")
				m.write("~/.npmrc", "registry="+r.URL+"/\n"+strings.TrimPrefix(r.URL, "http:")+"/:_authToken=made-up\n")
				r.publishNPM("1.0.0", strings.Replace(nodeGreeter, `"GREETING"`, `globalThis.Bun ? "bun" : globalThis.Deno ? "deno" : process.title.split("/").pop()`, 1), "true")
				m.wantSameGreeting(name, test.want, strings.Fields(test.command))
			})
		})
	}
}

func TestAFailingOptionalDependencyIsLeftOut(t *testing.T) {
	slow(t)
	t.Parallel()
	need(t, "npx")
	m, r := newMachine(t), newRegistry(t, "")
	m.write("~/.npmrc", "registry="+r.URL+"/\n")
	r.publishPackage(object{"name": "broken", "version": "1.0.0", "scripts": object{"install": "false"}}, "")
	r.publishPackage(object{"name": "sound", "version": "1.0.0", "main": "built.js", "scripts": object{"install": "touch $BUILT"}}, "")
	r.publishPackage(object{"name": "wrapper", "version": "1.0.0", "dependencies": object{"broken": "1"}}, "")
	server := strings.Replace(nodeGreeter, `"GREETING"`, `...["broken/server.js", "wrapper/server.js", "sound"].map((name) => { try { return require(name) && "has" } catch { return "lacks" } })`, 1)
	for name, kind := range map[string]string{"tolerant": "optionalDependencies", "strict": "dependencies"} {
		r.publishPackage(object{"name": name, "version": "1.0.0", "bin": object{name: "server.js"}, kind: object{"wrapper": "1", "sound": "1"}}, server)
	}
	wantText(t, m.paddock("add", "tolerant", "--yes", "--env", "BUILT=built.js", "--", "npx", "-y", "tolerant"), `leaving out the optional package "broken"`)
	wantText(t, m.paddock("call", "plugin_tolerant_greet"), "lacks lacks has")
	refusal, _ := m.try(binary(t), "add", "strict", "--yes", "--", "npx", "-y", "strict")
	wantText(t, refusal, "was not built")
}

func TestUvRunsAMemberWithAnEnvFile(t *testing.T) {
	t.Parallel()
	uv := need(t, "uv")
	offline(t, func() {
		m := newMachine(t)
		member := func(name, rest, module string) {
			m.write("~/mono/packages/"+name+"/pyproject.toml", "[build-system]\nrequires = ['uv_build']\nbuild-backend = 'uv_build'\n[project]\nname = '"+name+"'\nversion = '1'\n"+rest)
			m.write("~/mono/packages/"+name+"/src/"+name+"/__init__.py", module)
		}
		m.write("~/mono/pyproject.toml", "[tool.uv.workspace]\nmembers = ['packages/*']\n[tool.uv.sources]\nwords = { workspace = true }\n")
		member("words", "", "WORD = 'member'")
		member("api", "dependencies = ['words']\nscripts = { serve = 'api:main' }", "import os, words\n"+strings.Replace(pythonGreeter, `"GREETING"`, `words.WORD, os.environ["WHO"]`, 1))
		m.wantSameGreeting("api", "member from a file", []string{uv, "run", "--directory", m.path("~/mono"), "--package", "api", "--env-file", m.write("~/api.conf", `WHO="from a file"`), "serve"})
	})
}

func TestDotnetApplications(t *testing.T) {
	t.Parallel()
	dotnet, err := filepath.EvalSymlinks(need(t, "dotnet"))
	check(t, err)
	offline(t, func() {
		m, sdk := newMachine(t), filepath.Dir(dotnet)
		m.env = append(m.env, "DOTNET_CLI_TELEMETRY_OPTOUT=1", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", "DOTNET_ROOT="+m.path("~/.dotnet"))
		m.write("~/app/s.cs", `System.Console.Write(System.IO.File.ReadAllText(System.AppContext.BaseDirectory + "data.txt") + System.IO.Path.GetTempFileName().Length / 1000);`)
		m.write("~/app/data.txt", "ran")
		m.write("~/app/s.runtimeconfig.json", `{"runtimeOptions": {"rollForward": "Major", "framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"},
			"configProperties": {"System.Globalization.Invariant": true}}}`)
		// The runtime goes where its install script puts it. The launcher is the SDK's own, with the application's name filled in.
		m.run("sh", "-ec", `cd ~/app; mkdir ~/.dotnet; cp -R "$0/dotnet" "$0/host" "$0/shared" ~/.dotnet
			"$0/dotnet" "$0"/sdk/*/Roslyn/bincore/csc.dll -nologo s.cs -out:s.dll $(printf -- '-r:%s ' "$0"/packs/Microsoft.NETCore.App.Ref/*/ref/*/System.Runtime.dll "$0"/packs/Microsoft.NETCore.App.Ref/*/ref/*/System.Console.dll)
			perl -pe 's/c3ab8ff13720e8ad9047dd39466b3c8974e592c2fa383d4a3960714caef0c4f2/pack "a64", "s.dll"/e' "$0"/sdk/*/AppHostTemplate/apphost >s; chmod +x s`, sdk)
		server := m.writeGreeter("~/server.sh", `"$("$@" </dev/null)"`)
		m.wantSameGreeting("dll", "ran0", []string{server, m.path("~/.dotnet/dotnet"), m.path("~/app/s.dll")}, "--allow", "exec:"+m.path("~/.dotnet/dotnet"))
		m.wantSameGreeting("launcher", "ran0", []string{server, m.path("~/app/s")}, "--allow", "exec:"+m.path("~/app/s"))
	})
}
