package acceptance

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"paddock/capability/host"
)

// A relay is a running plugin whose main makes the host calls that a test asks for.
type relay struct {
	session
	m      *machine
	name   string
	grants []string
	made   []object // the calls that have succeeded
}

// A hostReply is what the host API answered. Its id is the relay's process id.
type hostReply struct {
	ID     int
	Result json.RawMessage
	Error  *host.Failure
	note   string // what Paddock added to the tool's result
}

// installRelay installs and approves a relay with some capabilities. more is the rest of its manifest.
func (m *machine) installRelay(name, more string, grants ...string) {
	m.t.Helper()
	need(m.t, "python3")
	allow := map[string][]string{"agents": {"tools"}}
	var table strings.Builder
	for _, grant := range grants {
		if key, value, ok := strings.Cut(grant, ":"); ok {
			allow[key] = append(allow[key], value)
		} else {
			table.WriteString(key + " = true\n")
		}
	}
	for key, values := range allow {
		fmt.Fprintf(&table, "%s = %s\n", key, toJSON(values))
	}
	code, err := os.ReadFile("testdata/relay/main.py")
	check(m.t, err)
	m.write("~/"+name+"/main.py", string(code))
	m.write("~/"+name+"/plugin.toml", fmt.Sprintf("name = %q\nversion = '1.0.0'\nmain = 'python3 main.py'\n%s\n[allow]\n%s", name, more, &table))
	m.paddock("install", m.path("~/"+name))
	m.paddock("approve", name, "--all")
}

// relay serves a relay with some capabilities, beside one named bare that has none.
func (m *machine) relay(more string, grants ...string) *relay {
	m.t.Helper()
	m.installRelay("relay", more, grants...)
	m.installRelay("bare", "")
	return &relay{session: m.serve(), m: m, name: "relay", grants: grants}
}

// as returns another relay of the same session.
func (r *relay) as(name string) *relay { return &relay{session: r.session, m: r.m, name: name} }

func (r *relay) try(method string, params object) (reply hostReply) {
	r.t.Helper()
	answer := r.call("plugin_"+r.name+"_host", object{"method": method, "params": params})
	line, note, _ := strings.Cut(answer.text, "\n")
	if err := json.Unmarshal([]byte(line), &reply); err != nil {
		r.t.Fatalf("%s: %s", method, answer.text)
	}
	reply.note = note
	return reply
}

// ok makes a call that must succeed, with a result that holds some texts.
func (r *relay) ok(method string, params object, wanted ...string) hostReply {
	r.t.Helper()
	reply := r.try(method, params)
	if reply.Error != nil {
		r.t.Fatalf("%s %s: %s", method, toJSON(params), reply.Error.Message)
	}
	wantText(r.t, string(reply.Result), wanted...)
	r.made = append(r.made, object{"method": method, "params": params})
	return reply
}

func (r *relay) fails(method string, params object, wanted ...string) {
	r.t.Helper()
	reply := r.try(method, params)
	if reply.Error == nil {
		r.t.Fatalf("%s %s succeeded: %s", method, toJSON(params), reply.Result)
	}
	wantText(r.t, reply.Error.Message, wanted...)
}

// id returns the id in a result.
func (reply hostReply) id() string {
	var result struct{ ID string }
	_ = json.Unmarshal(reply.Result, &result) // without one, the call that uses it fails
	return result.ID
}

// refusesWithoutGrants repeats the calls that succeeded: by a plugin that never had the grants, and after a revoke.
func (r *relay) refusesWithoutGrants() {
	r.t.Helper()
	for _, grant := range r.grants {
		r.m.paddock("revoke", r.name, grant)
	}
	// The last change shows when the session has taken in all of them.
	r.m.installRelay("last", "")
	until(r.t, "the revokes", func() bool {
		tools, err := r.ListTools(r.t.Context(), nil)
		return err == nil && strings.Contains(toJSON(tools), "plugin_last_host")
	})
	for _, caller := range []*relay{r.as("bare"), r} {
		for _, call := range r.made {
			method := call["method"].(string)
			if row, _ := host.Lookup(method); row.Capability == "" {
				continue
			}
			failure := caller.try(method, call["params"].(object)).Error
			if failure == nil || failure.Code != host.CodeRefused || failure.Data.Capability == "" ||
				!strings.Contains(failure.Message, string(failure.Data.Capability)) {
				r.t.Errorf("%s called %s and got %+v, want a refusal that names a capability", caller.name, toJSON(call), failure)
			}
		}
	}
}
