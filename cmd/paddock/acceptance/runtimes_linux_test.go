package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// shellGreeter is a server whose tool answers with the shell word GREETING.
const shellGreeter = `#!/bin/sh
while read -r line; do
	id=$(printf %s "$line" | sed -n 's/.*"id":\("[^"]*"\|[0-9]*\).*/\1/p')
	case $line in
	*'"initialize"'*) body='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"g","version":"1"}}' ;;
	*tools/list*) body='"result":{"tools":[{"name":"greet","inputSchema":{"type":"object"}}]}' ;;
	*tools/call*) body='"result":{"content":[{"type":"text","text":"'GREETING'"}]}' ;;
	*) body='"error":{"code":-32601,"message":"no"}' ;;
	esac
	[ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'"$id,$body}"
done
`

// writeGreeter makes an executable shellGreeter.
func (m *machine) writeGreeter(name, word string) string {
	path := m.write(name, strings.Replace(shellGreeter, "GREETING", word, 1))
	check(m.t, os.Chmod(path, 0o755))
	return path
}

// wantSameGreeting calls a server without Paddock, and then through it. Flags are for `paddock add`.
func (m *machine) wantSameGreeting(name, want string, command []string, flags ...string) {
	m.t.Helper()
	m.connect(append([]string{"env"}, command...)).call("greet", object{}).wantSuccess(m.t, want)
	m.add(name, append(append(flags, "--"), command...)...)
	wantText(m.t, m.paddock("call", "plugin_"+name+"_greet"), want)
}

func TestMiseShimRunsTheSelectedVersion(t *testing.T) {
	t.Parallel()
	mise := need(t, "mise")
	offline(t, func() {
		m := newMachine(t)
		m.env = append(m.env, "PATH="+m.path("~/.local/share/mise/shims")+":"+m.path("~/bin")+":"+filepath.Dir(mise)+":/usr/bin:/bin", "MISE_OFFLINE=1")
		m.writeGreeter("~/bin/node", "unmanaged")
		m.writeGreeter("~/.local/share/mise/installs/node/22.0.0/bin/node", "twenty-two")
		m.writeGreeter("~/.local/share/mise/installs/node/24.0.0/bin/node", "twenty-four")
		global := m.write("~/.config/mise/config.toml", "[tools]\nnode = '22'\n")
		m.run(mise, "reshim")
		m.wantSameGreeting("global", "twenty-two", []string{"node"})

		for file, text := range map[string]string{"mise.toml": "[tools]\nnode = '24'\n", ".tool-versions": "nodejs 24.0.0\n"} {
			project := filepath.Dir(m.write("~/with"+file+"/"+file, text))
			m.serve("--workspace", project).call("plugin_global_greet", object{}).wantSuccess(t, "twenty-four")
		}
		m.writeGreeter("~/planted/bin/node", "planted")
		project := filepath.Dir(m.write("~/planted/.tool-versions", "node ../../../../../planted\n"))
		m.serve("--workspace", project).call("plugin_global_greet", object{}).wantSuccess(t, "twenty-two")

		check(t, os.Remove(global))
		m.wantSameGreeting("none", "unmanaged", []string{"node"})

		m.write(".tool-versions", "node 24.0.0\n")
		m.wantSameGreeting("local", "twenty-four", []string{"node"})

		m.write(".tool-versions", "node 18.0.0\n")
		refusal, _ := m.try(binary(t), "add", "missing", "--", "node")
		wantText(t, refusal, "mise install")
	})
}

func TestRbenvShimRunsTheSelectedVersion(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.writeGreeter("~/.rbenv/versions/3.3.0/bin/ruby", "global")
	m.writeGreeter("~/.rbenv/versions/3.4.0/bin/ruby", "local")
	m.write("~/.rbenv/version", "3.3.0\n")
	m.write(".ruby-version", "3.4.0\n")
	m.run(need(t, "rbenv"), "rehash")
	m.wantSameGreeting("ruby", "local", []string{m.path("~/.rbenv/shims/ruby")})
}

func TestCompiledProgramFindsItsLoaderAndLibraries(t *testing.T) {
	t.Parallel()
	gcc, m := need(t, "gcc"), newMachine(t)
	m.write("inner.c", `const char *inner(void) { return "linked"; }`)
	m.write("outer.c", `const char *inner(void); const char *outer(void) { return inner(); }`)
	m.write("main.c", "#include <unistd.h>\n"+`const char *outer(void); int main(int n, char **a) { return execl("/bin/sh", "sh", a[1], outer(), NULL); }`)
	m.run("mkdir", "-p", m.path("~/app/bin"), m.path("~/app/libs"), m.path("~/vendor"), m.path("~/libc"))
	m.run("sh", "-c", `cp -L $(ldd /bin/sh | grep -o '/[^ ]*/ld-[^ ]*') ~/libc/ld.so`)
	m.run(gcc, "-shared", "-fPIC", "-o", m.path("~/vendor/libinner.so"), "inner.c")
	m.run(gcc, "-shared", "-fPIC", "-o", m.path("~/app/libs/libouter.so"), "outer.c", "-L"+m.path("~/vendor"), "-linner", "-Wl,-rpath,"+m.path("~/vendor"))
	m.run(gcc, "-o", m.path("~/app/bin/serve"), "main.c", "-L"+m.path("~/app/libs"), "-louter", "-Wl,-rpath,$ORIGIN/../libs", "-Wl,--dynamic-linker="+m.path("~/libc/ld.so"))

	// A run path opens the libraries in a folder, and nothing else there.
	secret := m.write("~/vendor/secret", "exposed")
	server := m.writeGreeter("~/server.sh", `"$1 $(cat `+secret+` 2>/dev/null || echo hidden)"`)
	m.connect([]string{m.path("~/app/bin/serve"), server}).call("greet", object{}).wantSuccess(t, "linked exposed")
	m.add("elf", "--", m.path("~/app/bin/serve"), server)
	wantText(t, m.paddock("call", "plugin_elf_greet"), "linked hidden")
}

func TestAnAccountFromADirectoryIsFound(t *testing.T) {
	t.Parallel()
	offline(t, func() {
		m := newMachine(t)
		m.env = append(m.env, "USER=ada")
		m.add("who", "--", m.writeGreeter("~/who.sh", `"$(id -un):$(id -gn)"`))
		for _, file := range []string{"/etc/passwd", "/etc/group", "/etc/nsswitch.conf"} {
			check(t, unix.Mount(m.write("~/empty", ""), file, "", unix.MS_BIND, ""))
		}
		wantText(t, m.paddock("call", "plugin_who_greet"), "ada:ada")
	})
}

func TestAProgramThatIsGoneIsNoticed(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	program := m.writeGreeter("~/v1/serve", "hello")
	m.add("old", "--", program)
	wantNoText(t, m.paddock("list"), "gone")
	check(t, os.Remove(program))
	wantText(t, m.paddock("list"), "its program is gone")
	examined, _ := m.try(binary(t), "doctor")
	wantText(t, examined, program+" is gone; run `paddock approve old`")

	script := m.writeGreeter("~/v2/serve.sh", "hello")
	m.add("script", "--", "sh", script)
	check(t, os.Remove(script))
	examined, _ = m.try(binary(t), "doctor")
	wantText(t, examined, "its script "+script+" is gone")
}

func TestPythonFindsUserPackagesAndModulesBesideItsScript(t *testing.T) {
	t.Parallel()
	m, python := newMachine(t), "/usr/bin/python3" // a virtual environment has no user packages
	site := strings.TrimSpace(m.run(need(t, python), "-m", "site", "--user-site"))
	m.write("~"+strings.TrimPrefix(site, m.home)+"/installed.py", "WORD = 'user'")
	m.write("~/tools/beside.py", "WORD = 'sibling'")
	script := m.write("~/tools/server.py", "import installed, beside\n"+strings.Replace(pythonGreeter, `"GREETING"`, "installed.WORD, beside.WORD", 1)+"\nmain()\n")
	m.wantSameGreeting("script", "user sibling", []string{python, script})

	m.add("module", "--env", "PYTHONPATH="+m.path("~/tools"), "--", python, "-m", "server")
	wantText(t, m.paddock("call", "plugin_module_greet"), "user sibling")
}

func TestAShellStartsThePersonsRuntime(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.writeGreeter("~/.nvm/v24/bin/node", `"own node at $(date -d @0 +%H:%M) for $USER"`)
	m.env = append(m.env, "PATH="+m.path("~/.nvm/v24/bin")+":/usr/bin:/bin", "TZ=IST-5:30", "USER=ada")
	m.wantSameGreeting("wrapped", "own node at 05:30 for ada", []string{"sh", "-c", "cd / && exec node server.js"})
}
