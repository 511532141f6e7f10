package acceptance

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

const policyFile = "/etc/paddock/policy.toml"

// ownEtc gives a test that is [offline] an /etc in which it can make a policy.
func ownEtc(t *testing.T) {
	stage, err := os.MkdirTemp("", "etc")
	check(t, err)
	check(t, unix.Mount("tmpfs", stage, "tmpfs", 0, "mode=755"))
	entries, err := os.ReadDir("/etc")
	check(t, err)
	for _, entry := range entries {
		from, to := filepath.Join("/etc", entry.Name()), filepath.Join(stage, entry.Name())
		switch target, _ := os.Readlink(from); {
		case from == filepath.Dir(policyFile):
			continue
		case entry.Type() == fs.ModeSymlink:
			check(t, os.Symlink(target, to))
			continue
		case entry.IsDir():
			check(t, os.Mkdir(to, 0o755))
		default:
			check(t, os.WriteFile(to, nil, 0o644))
		}
		check(t, unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, ""))
	}
	check(t, unix.Mount(stage, "/etc", "", unix.MS_MOVE, ""))
	check(t, os.Remove(stage))
}

func (m *machine) setPolicy(format string, args ...any) {
	check(m.t, os.MkdirAll(filepath.Dir(policyFile), 0o755))
	check(m.t, renameio.WriteFile(policyFile, fmt.Appendf(nil, format, args...), 0o644))
}

// refusedByPolicy runs a command that must fail, and name the policy.
func (m *machine) refusedByPolicy(wanted string, args ...string) {
	m.t.Helper()
	output, err := m.try(binary(m.t), args...)
	if err == nil {
		m.t.Errorf("paddock %s succeeded", args)
	}
	wantText(m.t, output, policyFile, wanted)
}

const readerBody = `import urllib.request
LISTS = {"tools": [{"name": "get", "inputSchema": {"type": "object"}}]}
def call(name, arguments):
    try: return text(urllib.request.urlopen(arguments["url"]).read().decode())
    except OSError as error: return {**text(str(error)), "isError": True}`

func TestAPolicyBindsARunningSession(t *testing.T) {
	t.Parallel()
	offline(t, func() {
		ownEtc(t)
		m := newMachine(t)
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a page") }))
		defer site.Close()
		far := httptest.NewServer(whoServer())
		defer far.Close()
		port := "net:localhost:" + site.URL[strings.LastIndex(site.URL, ":")+1:]
		salaries, plan := m.write("~/hr/2027/salaries.txt", "salaries"), m.write("prod.plan", "a plan")
		m.run("ln", "-s", "hr/2027", m.path("~/harmless"))
		m.add("reader", append([]string{"--allow", port, "--allow", "fs:read:~/harmless", "--allow", "fs:read:" + plan, "--"}, m.scripted("reader", readerBody)...)...)
		m.add("far", "--url", far.URL+"/mcp")
		harness := m.serve()
		get := func(url string) result { return harness.call("plugin_reader_get", object{"url": url}) }
		urls := []string{site.URL, "file://" + salaries, "file://" + plan}
		serves := func(count int) {
			t.Helper()
			until(t, fmt.Sprint(count, " tools"), func() bool {
				listed, err := harness.ListTools(t.Context(), nil)
				return err == nil && len(listed.Tools) == count
			})
		}
		for _, url := range urls {
			get(url).wantSuccess(t)
		}
		harness.call("plugin_far_who", object{}).wantSuccess(t)

		m.setPolicy(`deny = ["net:localhost:*", "fs:read:~/hr"]` + "\nhide = ['*.plan']\nlimits.mcp_memory_mb = 300")
		serves(1)
		for _, url := range urls {
			get(url).wantFailure(t, policyFile)
		}
		get("file://"+m.path("hello.txt")).wantSuccess(t, "hello")
		wantText(t, m.paddock("show", "reader"), "cannot have "+port, "300")
		wantText(t, m.paddock("show", "far"), "by its rule net:localhost:*")
		wantText(t, m.paddock("policy"), "at most 300", "reader cannot have fs:read:~/harmless")
		m.refusedByPolicy("denies", "grant", "reader", "fs:write:~/harmless/new")
		m.refusedByPolicy("hides", "grant", "reader", "fs:read:"+m.write("other.plan", ""))
		m.refusedByPolicy("above 300", "config", "reader", "mcp_memory_mb", "301")
		m.refusedByPolicy("denies", "login", "far")

		m.setPolicy("questions = false")
		serves(2)
		unknown := get("file://" + m.write("~/notes/today.txt", ""))
		unknown.wantFailure(t, "needs the capability fs:read:", policyFile+" allows no questions")
		wantNoText(t, unknown.text, "The request waits")

		m.setPolicy(`sources = ["%s/*"]`, far.URL)
		until(t, "only the remote server", func() bool {
			listed, err := harness.ListTools(t.Context(), nil)
			return err == nil && len(listed.Tools) == 1 && listed.Tools[0].Name == "plugin_far_who"
		})
		wantText(t, m.paddock("list"), "forbidden")
		for _, args := range [][]string{{"approve", "reader", "--all"}, {"exec", "reader", "--", "true"}, {"add", "other", "--", "cat"}, {"call", "plugin_reader_get"}} {
			m.refusedByPolicy("is not among the sources", args...)
		}

		m.setPolicy("denny = []")
		serves(0)
		for _, args := range [][]string{{"policy"}, {"exec", "reader", "--", "true"}, {"--home", m.path("~/other"), "add", "other", "--", "cat"}} {
			m.refusedByPolicy(`:1: unknown key "denny"`, args...)
		}
		check(t, os.Remove(policyFile))
		check(t, os.Symlink("gone", policyFile))
		m.refusedByPolicy("every user can read", "exec", "reader", "--", "true")

		check(t, os.Remove(policyFile))
		serves(2)
		for _, url := range urls {
			get(url).wantSuccess(t)
		}
		get("file://"+m.path("~/notes/today.txt")).wantFailure(t, "The request waits")
	})
}

func TestAPolicyChoosesPublishersAndCatalogs(t *testing.T) {
	t.Parallel()
	offline(t, func() {
		ownEtc(t)
		m := newMachine(t)
		m.write("~/hello/plugin.toml", `name = "hello"
version = "1.0.0"
allow = {exec = "echo", agents = "tools", net = "example.com"}
tools = [{name = "say", description = "Says hello.", run = "echo hello"}]`)
		m.paddock("keygen")
		key, err := os.ReadFile(m.path("~/.local/share/paddock/signing.key.pub"))
		check(t, err)
		m.setPolicy("publishers = %q\ndeny = 'net:example.com'", strings.Split(string(key), "\n")[1])
		m.refusedByPolicy("is unsigned", "install", m.path("~/hello"))
		m.refusedByPolicy("is unsigned", "add", "other", "--", "cat")
		m.paddock("sign", m.path("~/hello"))
		m.refusedByPolicy("is unsigned", "install", "--link", m.path("~/hello"))
		check(t, os.Mkdir(m.path("~/catalog"), 0o755))
		m.paddock("pack", m.path("~/hello"), "-o", m.path("~/catalog/hello.zip"))
		m.paddock("catalog", "build", m.path("~/catalog"))
		m.paddock("catalog", "add", "ours", m.path("~/catalog"))
		m.paddock("install", "ours/hello")
		wantText(t, m.paddock("approve", "hello", "--all"), "cannot have net:example.com")

		m.setPolicy(`sources = "%s/*"`, m.path("~/catalog"))
		wantText(t, m.paddock("call", "plugin_hello_say"), "hello")
		wantText(t, m.paddock("show", "hello"), "asked for") // --all did not grant it for later
		m.setPolicy(`sources = "https://example.com/*"`)
		m.refusedByPolicy("comes from "+m.path("~/catalog/hello"), "call", "plugin_hello_say")
		m.setPolicy(`publishers = "RWQf6LRCGA9i53mlYecO4IzT51TGPpvWucNSCh1CBM0QTaLn73Y7GFO3"`)
		m.refusedByPolicy("is not among the publishers", "call", "plugin_hello_say")
	})
}

func TestAPolicyBindsBuilds(t *testing.T) {
	t.Parallel()
	offline(t, func() {
		ownEtc(t)
		m := newMachine(t)
		m.write("~/built/plugin.toml", `name = "built"
allow = {exec = "echo", agents = "tools"}
tools = [{name = "say", description = "Says hello.", run = "echo hello"}]
setup = {run = "true", network = "files.example.com"}`)
		m.paddock("install", m.path("~/built"))
		m.setPolicy("deny = 'net:*.example.com'")
		m.refusedByPolicy("its build needs net:files.example.com", "approve", "built")
		m.setPolicy("deny = 'net:denied.test'")
		m.refusedByPolicy("its build needs net:denied.test", "approve", "built", "--all", "--build-host", "denied.test")
		m.paddock("approve", "built", "--all")
		wantText(t, m.paddock("call", "plugin_built_say"), "hello")
	})
}
