//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// timeCall times a server's first call of a tool, whose answer must hold want.
func timeCall(tool, arguments, want string) func(job) (time.Duration, error) {
	return func(j job) (time.Duration, error) {
		r, err := j.start()
		if err != nil {
			return 0, err
		}
		defer r.finish() //nolint:errcheck // some servers exit with a failure when their input ends
		if err := r.listTools(); err != nil {
			return 0, err
		}
		began := time.Now()
		fmt.Fprintf(r.stdin, `{"jsonrpc":"2.0","id":303,"method":"tools/call","params":{"name":%q,"arguments":%s}}`+"\n", tool, arguments)
		for lines := bufio.NewReader(r.stdout); ; {
			line, err := lines.ReadString('\n')
			if strings.Contains(line, want) {
				return time.Since(began), nil
			} else if err != nil || strings.Contains(line, `"id":303`) {
				return 0, fmt.Errorf("%s answered %.300s", tool, line)
			}
		}
	}
}

// jobs times real servers at their main work, in a project that has a private file.
func jobs() (string, error) {
	found, errs := map[string]string{}, []error{}
	for _, name := range []string{"node", "repomix", "mcp-server-filesystem", "playwright-mcp", "gopls", "go"} {
		path, err := realPath(name)
		found[name], errs = path, append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return "", err
	}
	project, err := newProject()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(project)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<title>Example</title>") }))
	defer site.Close()
	prefix := func(name string) string { return filepath.Dir(filepath.Dir(found[name])) }
	modules, _, _ := strings.Cut(found["repomix"], "/node_modules/")
	reader, writer := inProject(project, modules, prefix("node"), prefix("gopls"), prefix("go"))
	reader.Network.Hosts, writer.Network.Hosts = []string{site.Listener.Addr().String()}, []string{site.Listener.Addr().String()}

	table := "× bare: as a reader, and as a writer"
	for _, work := range []struct {
		name    string
		args    []string
		measure func(job) (time.Duration, error)
	}{
		{"repomix", []string{found["node"], found["repomix"], "--mcp"}, timeCall("pack_codebase", fmt.Sprintf(`{"directory":%q}`, project+"/p0"), "Successfully packed")},
		{"gopls", []string{"env", "PATH=" + prefix("go") + "/bin:/usr/bin", "GOTELEMETRY=off", "GOPROXY=off", found["gopls"], "mcp"}, timeCall("go_diagnostics", `{}`, "No diagnostics")},
		{"search", []string{found["node"], found["mcp-server-filesystem"], project}, timeCall("search_files", fmt.Sprintf(`{"path":%q,"pattern":"**/f4242.go"}`, project), "f4242.go")},
		{"browser", []string{"sh", "-c", `exec "$@" --output-dir $TMPDIR`, "sh", found["node"], found["playwright-mcp"], "--headless", "--isolated", "--no-sandbox", "--executable-path", "/usr/bin/chromium"},
			timeCall("browser_navigate", fmt.Sprintf(`{"url":%q}`, site.URL), "Page Title: Example")},
	} {
		bare := job{args: work.args, dir: project}
		ms, err := medians(5, work.measure, bare, bare.under(reader), bare.under(writer))
		if err != nil {
			return "", err
		}
		table += fmt.Sprintf("\n  %-8s %.2f  %.2f  (bare %.0f ms)", work.name, ms[1]/ms[0], ms[2]/ms[0], ms[0])
	}
	return table, nil
}
