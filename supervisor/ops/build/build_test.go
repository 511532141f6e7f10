package build

import (
	"testing"

	"paddock/manifest"
)

func TestAHandlersLauncherIsInstalledToo(t *testing.T) {
	plan, err := For(&manifest.Plugin{On: []manifest.Subscription{{Run: []string{"npx", "-y", "formatter"}}, {}}})
	if err != nil || len(plan.Installs) != 1 || plan.Installs[0].What() != "formatter" {
		t.Errorf("the plan installs %v (%v), not the handler's package", plan.Installs, err)
	}
}
