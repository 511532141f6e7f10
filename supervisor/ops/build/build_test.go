package build

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"paddock/manifest"
)

func TestARecordPastTheLimitIsNotRead(t *testing.T) {
	dir := t.TempDir()
	lock := filepath.Join(dir, npmLock)
	if err := errors.Join(os.WriteFile(lock, nil, 0o600), os.Truncate(lock, maxRecord+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := readSmall(os.DirFS(dir), npmLock); err == nil || !strings.Contains(err.Error(), "32 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAHandlersLauncherIsInstalledToo(t *testing.T) {
	plan, err := For(&manifest.Plugin{On: []manifest.Subscription{{Run: []string{"npx", "-y", "formatter"}}, {}}})
	if err != nil || len(plan.Installs) != 1 || plan.Installs[0].What() != "formatter" {
		t.Errorf("the plan installs %v (%v), not the handler's package", plan.Installs, err)
	}
}
