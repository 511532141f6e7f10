package packages

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"paddock/manifest/archive"
	"paddock/manifest/scaffold"
	"paddock/manifest/tree"
	"paddock/supervisor/ops"
	"paddock/supervisor/state"
)

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func sized(full int) int {
	if testing.Short() {
		return full / 50
	}
	return full
}

// newPlugin returns a scratch folder, and the folder of a plugin within it.
func newPlugin(b *testing.B) (dir, plugin string) {
	dir = b.TempDir()
	b.Cleanup(func() { must(b, tree.Remove(dir)) }) // packages are read-only
	plugin = filepath.Join(dir, "words")
	_, err := scaffold.Write(plugin, "words", "shell")
	must(b, err)
	return dir, plugin
}

func timed(b *testing.B, command *exec.Cmd) time.Duration {
	began := time.Now()
	if output, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", command, err, output)
	}
	return time.Since(began)
}

// BenchmarkInstall installs 20,000 files, without the scan.
func BenchmarkInstall(b *testing.B) {
	dir, plugin := newPlugin(b)
	text, err := os.ReadFile("packages_test.go")
	must(b, err)
	for i := range sized(20_000) {
		folder := filepath.Join(plugin, fmt.Sprint(i/400), fmt.Sprint(i/10))
		must(b, os.MkdirAll(folder, 0o755))
		must(b, os.WriteFile(filepath.Join(folder, fmt.Sprint(i)), text[:i*7919%len(text)], 0o644))
	}
	file := filepath.Join(dir, "words.zip")
	_, err = archive.Pack(b.Context(), plugin, file)
	must(b, err)
	var ours, theirs time.Duration
	for i := 0; b.Loop(); i++ {
		began := time.Now()
		st, err := state.Open(b.Context(), filepath.Join(dir, fmt.Sprint("state", i)))
		must(b, err)
		_, err = ops.Install(b.Context(), st, file, ops.InstallOptions{})
		must(b, err)
		must(b, st.Close())
		ours += time.Since(began)
		theirs += timed(b, exec.Command("unzip", "-q", file, "-d", filepath.Join(dir, fmt.Sprint("unzipped", i))))
	}
	b.ReportMetric(float64(ours)/float64(theirs), "×unzip")
}

// BenchmarkListAndStatus runs both commands over 100 approved plugins.
func BenchmarkListAndStatus(b *testing.B) {
	dir, plugin := newPlugin(b)
	binary := filepath.Join(dir, "paddock")
	timed(b, exec.Command("go", "build", "-o", binary, "paddock/cmd/paddock"))
	paddock := func(args ...string) time.Duration {
		command := exec.Command(binary, args...)
		command.Dir, command.Env = plugin, []string{"HOME=" + filepath.Join(dir, "home"), "PATH=/usr/bin:/bin"}
		return timed(b, command)
	}
	for i := range sized(100) {
		paddock("install", plugin, "--name", fmt.Sprint("words", i))
		paddock("approve", fmt.Sprint("words", i), "--all")
	}
	var version, list, status time.Duration
	for b.Loop() {
		version, list, status = version+paddock("version"), list+paddock("list"), status+paddock("status")
	}
	b.ReportMetric(float64(list)/float64(version), "list×version")
	b.ReportMetric(float64(status)/float64(version), "status×version")
}
