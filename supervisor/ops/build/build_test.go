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

func TestMovingAPin(t *testing.T) {
	for _, test := range [][3]string{
		{"@corp/a", "@corp/a@^1.0", "@corp/a@2"}, {"a", "--package=a@1", "--package=a@2"}, {"py-a", "Py_A[cli]>=1,<2", "Py_A[cli]==2"},
		{"a", "pypi:a@1", "pypi:a@2"}, {"a", "a", "a"}, {"a", "ab@1", "ab@1"}, {"a", "a@npm:b", "a@npm:b"},
	} {
		if got, pins := (Release{Name: test[0], Version: "2"}).Repin(test[1]); got != test[2] || pins != (got != test[1]) {
			t.Errorf("%q: got %q, %v", test, got, pins)
		}
	}
}
