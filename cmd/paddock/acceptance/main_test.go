package acceptance

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

var prebuilt = flag.String("paddock", "", "test this `binary` instead of building one")

// buildDir lasts as long as the tests do.
var buildDir string

// afterAll stop what several tests have shared.
var afterAll []func()

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "paddock-build")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	buildDir = dir
	m.Run()
	for _, stop := range afterAll {
		stop()
	}
}

var build = sync.OnceValues(func() (string, error) {
	if *prebuilt != "" {
		return filepath.Abs(*prebuilt)
	}
	path := filepath.Join(buildDir, "paddock")
	if output, err := exec.Command("go", "build", "-o", path, "..").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building paddock: %w\n%s", err, output)
	}
	return path, nil
})

// binary returns the path of the paddock under test.
func binary(t *testing.T) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("paddock needs Linux")
	}
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// need returns the path of a program that the test cannot do without.
func need(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		lacking(t, "%s is not on PATH; .ci/install installs it", program)
	}
	return path
}

// lacking skips a test that this machine cannot run, or in CI fails it.
func lacking(t *testing.T, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// slow leaves a test out of a short run, which CI makes a second time, as an ordinary user.
func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is slow")
	}
}
