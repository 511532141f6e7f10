package acceptance

import (
	_ "embed" // for the Python server
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

//go:embed testdata/probe.py
var probeSource string

// pythonProbe returns the command of a server whose tools read, write, connect and run.
func (m *machine) pythonProbe() []string {
	m.t.Helper()
	python := need(m.t, "python3")
	if err := exec.Command(python, "-c", "import mcp").Run(); err != nil {
		lacking(m.t, "%s cannot import mcp; .ci/install installs one that can", python)
	}
	return []string{python, m.write("~/servers/probe.py", probeSource)}
}

// listen opens a loopback port for the length of the test.
func listen(t *testing.T) (port int) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().(*net.TCPAddr).Port
}

func TestFiveServersBehindOneServe(t *testing.T) {
	slow(t)
	t.Parallel()
	need(t, "mcp-inspector")
	m := newMachine(t)
	m.write("go.mod", "module example.com/greet\n\ngo 1.24\n")
	source := m.write("greet.go", "package greet\n\nfunc Greet() string { return 42 }\n")
	m.add("files", "--", need(t, "mcp-server-filesystem"), "${workspace}")
	m.add("memory", "--env", "MEMORY_FILE_PATH=${data}/memory.jsonl", "--", need(t, "mcp-server-memory"))
	m.add("everything", "--", need(t, "mcp-server-everything"))
	m.add("go", "--", need(t, "gopls"), "mcp")
	m.add("python", append([]string{"--"}, m.pythonProbe()...)...)

	var list struct{ Tools []struct{ Name string } }
	m.inspect(t, m.serveCommand(), &list, "--method", "tools/list")

	hello := object{"path": m.path("hello.txt")}
	m.inspectCall(t, m.serveCommand(), "plugin_memory_create_entities", `entities=[{"name":"Ada","entityType":"person","observations":[]}]`).wantSuccess(t, "Ada")
	s := m.serve()
	for _, call := range []struct {
		tool      string
		arguments object
		want      string
	}{
		{"plugin_files_read_text_file", hello, "hello paddock"},
		{"plugin_memory_read_graph", object{}, "Ada"}, // kept from the serve before
		{"plugin_memory_create_entities", object{"entities": []object{{"name": "Bo", "entityType": "person", "observations": []string{}}}}, "Bo"},
		{"plugin_everything_get-sum", object{"a": 2, "b": 40}, "The sum of 2 and 40 is 42."},
		{"plugin_go_go_diagnostics", object{"files": []string{source}}, "cannot use 42"},
		{"plugin_python_read", hello, "hello paddock"},
	} {
		if !slices.Contains(list.Tools, struct{ Name string }{call.tool}) {
			t.Errorf("%s is not in the list: %v", call.tool, list.Tools)
		}
		s.call(call.tool, call.arguments).wantSuccess(t, call.want)
	}
}

func TestConfinedServersCannotDoWhatUnconfinedOnesCan(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	servers := map[string][]string{
		// The home folder among its arguments is granted for reading, and ~/.ssh still is not.
		"files":  {need(t, "mcp-server-filesystem"), m.workspace, m.home},
		"python": m.pythonProbe(),
	}
	unconfined := map[string]session{}
	for name, command := range servers {
		m.add(name, append([]string{"--"}, command...)...)
		unconfined[name] = m.connect(command)
	}
	s, key, made := m.serve(), object{"path": m.path("~/.ssh/id_ed25519")}, m.path("made.txt")
	for _, act := range []struct {
		about, server, tool string
		arguments           object
		done, refused       string
	}{
		{"write the workspace", "files", "write_file", object{"path": made, "content": "changed"}, "Successfully wrote", "EACCES"},
		{"read a key", "files", "read_text_file", key, privateKey, "EACCES"},
		{"write the workspace", "python", "write", object{"path": made}, "written", "Permission denied"},
		{"read a key", "python", "read", key, privateKey, "Permission denied"},
		{"connect", "python", "connect", object{"port": listen(t)}, "connected", "Errno"},
	} {
		t.Run(act.server+"/"+act.about, func(t *testing.T) {
			confined := s.call("plugin_"+act.server+"_"+act.tool, act.arguments)
			confined.wantFailure(t, act.refused)
			if _, err := os.Stat(made); err == nil || strings.Contains(confined.text, privateKey) {
				t.Errorf("the call failed, yet took effect:\n%s", confined.text)
			}
			unconfined[act.server].call(act.tool, act.arguments).wantSuccess(t, act.done)
			os.Remove(made)
		})
	}
}

func TestServerGetsNoneOfTheHarnessEnvironment(t *testing.T) {
	t.Parallel()
	everything := need(t, "mcp-server-everything")
	m := newMachine(t)
	m.env = append(m.env, "ANTHROPIC_API_KEY=made-up")
	m.add("everything", "--env", "GREETING=hello", "--", everything)

	m.connect([]string{everything}).call("get-env", object{}).wantSuccess(t, "ANTHROPIC_API_KEY")
	confined := m.serve().call("plugin_everything_get-env", object{})
	confined.wantSuccess(t, `"GREETING": "hello"`)
	if strings.Contains(confined.text, "ANTHROPIC_API_KEY") || strings.Contains(confined.text, `"`+m.home+`"`) {
		t.Errorf("the server sees the harness's key or home folder:\n%s", confined.text)
	}
}
