package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"paddock/supervisor/session/plugintest"
)

const manifest = `
name = "timer"
version = "1.0.0"
allow = { exec = "./timer", fs = "read:workspace", graph = "read", agents = "tools" }
tools = [{ name = "time", description = "Times a call", run = "./timer" }]
tests = [{ tool = "time", arguments = { rounds = %d, batch = %d, request = { id = 1, %s } } }]
`

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// measure has the tool repeat a request, which is written in TOML.
func measure(b *testing.B, workspace, request string, rounds, batch int) (measured timings) {
	plugin := b.TempDir()
	must(b, exec.Command("go", "build", "-o", filepath.Join(plugin, "timer"), ".").Run())
	must(b, os.WriteFile(filepath.Join(plugin, "plugin.toml"), fmt.Appendf(nil, manifest, rounds, batch, request), 0o600))
	report, err := plugintest.Run(b.Context(), plugin, plugintest.Options{Workspace: workspace})
	must(b, err)
	for _, check := range report.Checks {
		if json.Unmarshal([]byte(check.Output), &measured) == nil {
			b.ReportMetric(float64(measured.Host), "ns/op")
			return measured
		}
	}
	b.Fatalf("nothing was measured: %+v", report.Checks)
	return measured
}

func BenchmarkSmallRead(b *testing.B) {
	workspace := b.TempDir()
	must(b, os.WriteFile(filepath.Join(workspace, "small.txt"), []byte("a line of text\n"), 0o600))
	// Rounds are short, so that other work on the machine interrupts few of them.
	measured := measure(b, workspace, `method = "fs.read", params.path = "small.txt"`, 1001, 20)
	b.ReportMetric(float64(measured.Pipe), "pipe-ns")
	b.ReportMetric(float64(measured.Host)/float64(measured.Pipe), "x-pipe")
	b.ReportMetric(float64(measured.Host)/float64(measured.Socket), "x-socket")
}

func BenchmarkLargeWorkspace(b *testing.B) {
	const rounds = 11
	if _, err := exec.LookPath("rg"); err != nil {
		b.Skip(err)
	}
	workspace := largeWorkspace(b)
	for name, request := range map[string]string{
		"fs.files":     `method = "fs.files"`,
		"graph.search": `method = "graph.search", params.query = "Module7 file3"`,
	} {
		b.Run(name, func(b *testing.B) {
			measured := measure(b, workspace, request, rounds, 1)
			var times []time.Duration
			for range rounds {
				rg, began := exec.Command("rg", "--no-config", "--files"), time.Now()
				rg.Dir = workspace
				must(b, rg.Run())
				times = append(times, time.Since(began))
			}
			b.ReportMetric(float64(median(times)), "rg-ns")
			b.ReportMetric(float64(measured.Host)/float64(median(times)), "x-rg")
		})
	}
}

// largeWorkspace is a repository of 100,000 files in 5,000 folders, with the usual kinds of rule.
func largeWorkspace(b *testing.B) string {
	root := b.TempDir()
	must(b, os.Mkdir(filepath.Join(root, ".git"), 0o700))
	rules := "*.log\n*.o\n*.py[cod]\nnode_modules/\n/dist\nbuild/\n.env*\n!.env.example\n**/cache/*.bin\ndocs/**/*.pdf\n*~\n"
	must(b, os.WriteFile(filepath.Join(root, ".gitignore"), []byte(rules), 0o600))
	for i := range 5000 {
		folder := filepath.Join(root, fmt.Sprintf("service%d/module%d/part%d", i/250, i/10%25, i%10))
		must(b, os.MkdirAll(folder, 0o700))
		first := filepath.Join(folder, "file0.go")
		must(b, os.WriteFile(first, nil, 0o600))
		for j := 1; j < 20; j++ {
			must(b, os.Link(first, filepath.Join(folder, fmt.Sprintf("file%d.go", j))))
		}
	}
	return root
}
