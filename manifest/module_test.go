package manifest

import (
	"strings"
	"testing"
)

func TestModuleIsInItsPackageAndGetsNoSecret(t *testing.T) {
	for main, want := range map[string]string{
		"out/plugin.wasm ${settings.greeting}": "",
		"../plugin.wasm":                       "not a file of the package",
		"/opt/plugin.wasm":                     "not a file of the package",
		"plugin.wasm ${settings.token}":        "holds no secrets",
	} {
		settings := []Setting{{Key: "greeting", Type: TypeString}, {Key: "token", Type: TypeSecret}}
		err := (&Plugin{Name: "small", Main: strings.Fields(main), Settings: settings}).Validate()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("main = %q: got %v, want %q", main, err, want)
		}
	}
}
