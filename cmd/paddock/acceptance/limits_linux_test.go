package acceptance

import (
	"os"
	"strings"
	"testing"
)

func TestEndlessInputIsRefused(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("~/notes/plugin.toml", "name = 'notes'\nsettings = [{key = 'key', type = 'secret'}]")
	m.paddock("install", m.path("~/notes"))
	m.write("~/catalog/index.json", "")
	check(t, os.Truncate(m.path("~/catalog/index.json"), 1<<30))
	for command, want := range map[string]string{
		"call plugin_notes_t - </dev/zero":  "64 MiB; send less",
		"secret notes key </dev/zero":       "1 MiB; grant",
		"secret notes key --file /dev/zero": "1 MiB; grant",
		"trust /dev/zero --name x":          "1 MiB",
		"sign ../notes --key /dev/zero":     "1 MiB",
		"apply /dev/zero --check":           "64 MiB; name a file",
		"catalog add large ../catalog":      "32 MiB",
		"import ../catalog/index.json":      "256 MiB; name a",
	} {
		output, err := m.try("sh", "-c", `ulimit -d 1000000 && exec "$0" `+command, binary(t))
		if err == nil || !strings.Contains(output, want) {
			t.Errorf("%s: got %v, %.300s; want %q", command, err, output, want)
		}
	}
}

func TestImportLeavesAnEntryWhoseValuesAreTooLarge(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	values := m.write("large.env", strings.Repeat("#", 1<<20+1))
	m.write(".vscode/mcp.json", toJSON(object{"servers": object{"a": object{"command": "cat", "envFile": values}}}))
	wantText(t, m.paddock("import", "--dry-run"), "is left", "limit of 1 MiB")
}

func TestHostLimitsLeaveTheSessionWorking(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.startTmux()
	m.installRelay("relay", "", "setup:read", "terminal")
	r := &relay{session: m.serve(), name: "relay"}

	m.write(".claude/settings.json", `{"hooks":`+strings.Repeat("[", 16<<20))
	r.ok("setup.read", object{}, `"broken":true`)

	for range 16 {
		r.ok("terminal.open", object{"command": "cat"})
	}
	r.fails("terminal.open", object{}, "16 terminals open", "close one")
}
