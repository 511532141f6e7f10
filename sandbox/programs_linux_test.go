package sandbox

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestShellsGlobWhileForking(t *testing.T) {
	folder := tempDir(t)
	for _, name := range []string{"a", "b", "c"} {
		writeFile(t, folder+"/"+name, "line\n")
	}
	const script = `i=0; while [ $i -lt 1000 ]; do
		i=$((i + 1)); (:) & (:) &
		set -- *; [ $# = 3 ] || echo "the glob gave $*"
		read line <a || echo "no line"; echo >$TMPDIR/out || echo "no output"
	done; wait; echo $i`
	for _, name := range []string{"dash", "bash"} {
		t.Run(name, func(t *testing.T) {
			here(t).run(t, job{Policy: Policy{Read: []string{folder}, Thorough: true}, dir: folder, args: []string{tool(t, name), "-c", script}}).want(t, "1000\n")
		})
	}
}

func TestOrdinaryPrograms(t *testing.T) {
	for _, test := range []struct{ tool, script, want string }{
		{"timeout", `$1 0.05 sleep 60; echo $?`, "124\n"},
		{"git", `$1 init -q -b main r && cd r && echo a >a && $1 add a && $1 -c user.name=n -c user.email=n@test commit -qm first &&
			$1 gc -q && $1 clone -q . ../copy && $1 -C ../copy log --format=%s`, "first\n"},
		{"tar", `mkdir -p a/b && echo x >a/b/c && ln -s b a/l && chmod 750 a/b && $1 cf t a && rm -r a && $1 xpf t && cp -a a z && stat -c %a z/b`, "750\n"},
		{"java", `echo 'class A { public static void main(String[] a) throws Exception {
			System.out.println(new ProcessBuilder("true").start().waitFor()); } }' >A.java && $1 A.java 2>/dev/null`, "0\n"},
		{"python3", `$1 -c 'import multiprocessing as m, sqlite3; sqlite3.connect("db").execute("create table t(a)"); print(m.Pool(2).map(abs, [-1]))'`, "[1]\n"},
		{"node", `$1 -p 'process.memoryUsage().rss > 0 && os.cpus().length > 0'; true`, "true\n"},
	} {
		t.Run(test.tool, func(t *testing.T) {
			path := tool(t, test.tool)
			for _, abi := range []int{1, here(t).abi} {
				m := here(t)
				m.abi = abi
				m.run(t, job{Policy: Policy{Read: []string{prefixOf(path)}}, args: shell(test.script, path)}).want(t, test.want)
			}
		})
	}
}

func prefixOf(program string) string {
	return filepath.Dir(filepath.Dir(must(filepath.EvalSymlinks(program))))
}

// npmTool returns an npm program and the node_modules that holds it.
func npmTool(t *testing.T, name string) (script, modules string) {
	script = must(filepath.EvalSymlinks(tool(t, name)))
	root, _, _ := strings.Cut(script, "/node_modules/")
	return script, root + "/node_modules"
}

// callTool opens an MCP session and returns the answer to one call.
func (c *child) callTool(t *testing.T, name, arguments string) string {
	t.Helper()
	lines := bufio.NewReader(c.stdout)
	ask := func(id int, messages string) string {
		fmt.Fprintln(c.stdin, messages)
		for {
			line, err := lines.ReadString('\n')
			check(t, err)
			if strings.Contains(line, fmt.Sprintf(`"id":%d`, id)) {
				return line
			}
		}
	}
	ask(101, `{"jsonrpc":"2.0","id":101,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
	return ask(102, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n"+
		fmt.Sprintf(`{"jsonrpc":"2.0","id":102,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, name, arguments))
}

func TestPlaywrightDrivesChromium(t *testing.T) {
	server, modules := npmTool(t, "playwright-mcp")
	node := tool(t, "node")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!doctype html><script>document.title = 'Sum ' + (2 + 40)</script>")
	}))
	defer site.Close()
	c := here(t).spawn(t, job{
		Policy: Policy{Read: []string{modules, prefixOf(node)}, Network: Network{Hosts: []string{asLocalhost(site.Listener)}}, MemoryMB: 1024},
		args:   []string{node, server, "--headless", "--isolated", "--no-sandbox", "--executable-path", tool(t, "chromium")}, quiet: true,
	})
	if answer := c.callTool(t, "browser_navigate", fmt.Sprintf(`{"url":"http://%s"}`, asLocalhost(site.Listener))); !strings.Contains(answer, "Page Title: Sum 42") {
		t.Error(answer)
	}
	// Chromium does try to reach its maker.
	if refused := slices.DeleteFunc(c.refused(), func(r Refusal) bool { return r.Access == Connecting && !r.Protected }); len(refused) > 0 {
		t.Errorf("refused %v", refused)
	}
}

func TestRepomixUnderNpx(t *testing.T) {
	_, modules := npmTool(t, "repomix")
	npx, npm := npmTool(t, "npx")
	node, workspace := tool(t, "node"), tempDir(t)
	writeFile(t, workspace+"/package.json", "{}")
	writeFile(t, workspace+"/main.go", "package main\n")
	check(t, os.Symlink(modules, workspace+"/node_modules"), exec.Command(tool(t, "git"), "init", "-q", workspace).Run())
	c := here(t).spawn(t, job{
		Policy: Policy{Read: []string{workspace, modules, npm, prefixOf(node)}, MemoryMB: 1024}, dir: workspace,
		args: []string{node, npx, "-y", "repomix", "--mcp"}, env: []string{"PATH=" + filepath.Dir(node) + ":/usr/bin:/bin", "npm_config_update_notifier=false"}, quiet: true,
	})
	if answer := c.callTool(t, "pack_codebase", fmt.Sprintf(`{"directory":%q}`, workspace)); !strings.Contains(answer, "Successfully packed") {
		t.Error(answer)
	}
	if refused := c.refused(); len(refused) > 0 {
		t.Errorf("refused %v", refused)
	}
}
