package manifest

import (
	"errors"
	"testing"

	"pgregory.net/rapid"

	"paddock/capability"
)

func TestSettingCheck(t *testing.T) {
	for _, c := range []struct {
		setting   Setting
		good, bad string
	}{
		{Setting{Type: TypeNumber}, "-2.5", "NaN"},
		{Setting{Type: TypeNumber, Min: new(1.0), Multiple: true}, "1\r\n2", "1\n0"},
		{Setting{Type: TypeNumber, Max: new(9.0)}, "9", "10"},
		{Setting{Type: TypeBoolean}, "false", "no"},
		{Setting{Type: TypeChoice, Choices: []string{"a"}}, "a", "A"},
		{Setting{Type: TypeSecret, Required: true}, "x", " "},
		{Setting{Type: TypeString}, "", "a\x00"},
	} {
		if c.setting.Check(c.good) != nil || c.setting.Check(c.bad) == nil {
			t.Errorf("%+v should take %q and not %q", c.setting, c.good, c.bad)
		}
	}
}

func TestOnlyAbsolutePathsAreProposed(t *testing.T) {
	s := Setting{Type: TypePath, Multiple: true, Access: AccessRead}
	wantJSON(t, s.Grants("workspace\n.\n~/../x\n/a/"), `["fs:read:/a"]`)
	wantJSON(t, Setting{Type: TypePath}.Grants("/a"), "null")
}

func TestVariables(t *testing.T) {
	v := Variables{Workspace: "/w", Declared: []Setting{{Key: "dir", Default: new("${workspace}/notes")}}}
	wantJSON(t, v.ExpandAll([]string{"${settings.dir}", "${settings.unset}", "${settings.unset?-x }", "${X}${workspace}}", "${"}), `["/w/notes","","${X}/w}","${"]`)
	wantJSON(t, v.ExpandEnv(map[string]string{"A": "${settings.unset}", "B": ""}), `["B="]`)
	wantJSON(t, SettingsUsed("${settings.a}${settings.b?x}", "${settings.a}"), `["a","b"]`)
}

func TestLimits(t *testing.T) {
	var l Limits
	if l.Set("run_seconds", "300") != nil || l.Set("run_seconds", "0") == nil || l.Set("other", "1") == nil {
		t.Error("Set takes the wrong values")
	}
	wantJSON(t, l.WithDefaults(), `{"mcp_memory_mb":1024,"disk_mb":16384,"agent_starts":3,"start_seconds":30,"run_seconds":300,`+
		`"wasm_module_mb":8,"wasm_memory_mb":64,"wasm_run_ms":250,"wasm_host_calls":32}`)
	wantJSON(t, l.WithDefaults().Raised(), `["can take 300 seconds for a run tool's call, where 120 is usual"]`)
}

func TestValidate(t *testing.T) {
	p := Plugin{Name: "a", Allow: capability.Set{"net:EXAMPLE.com"}, Limits: Limits{MemoryMB: -1}, Servers: []Server{{Name: "s", Command: "x"}}}
	if problems, _ := errors.AsType[Problems](p.Validate()); len(problems) != 3 {
		t.Errorf("got %v; want the capability, the limit and the program", problems)
	}
}

func TestNormalNamesAreNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if name := NormalName(rapid.StringMatching(`[aB1_ é-]{0,200}`).Draw(t, "text")); name != "" && CheckName(name) != nil {
			t.Fatal(CheckName(name))
		}
	})
}
