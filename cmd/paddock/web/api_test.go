package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"pgregory.net/rapid"

	"paddock/capability"
	"paddock/supervisor/ops"
	"paddock/supervisor/project"
	"paddock/supervisor/store"
)

func TestAnswersAreAsTheOpenAPIDocumentSays(t *testing.T) {
	r := newRig(t)
	r.add("one")
	r.api("POST /call", object{"tool": "plugin_one_echo"})
	r.api("PUT /profiles/some", nil)
	until(func() bool { return r.calls("one") > 0 })
	var document struct {
		Paths map[string]map[string]struct {
			Responses map[string]struct {
				Content map[string]struct{ Schema *jsonschema.Schema }
			}
		}
	}
	r.check(json.Unmarshal([]byte(r.send(r.admin, "GET /api/v1/openapi.json", "").body), &document))
	queries := map[string]string{"/figures": "?plugin=one", "/plugins/{name}/grant": "?capability=net:example.com", "/graph/search": "?query=read"}
	for _, route := range routes() {
		path, inAPI := strings.CutPrefix(route.path, apiPath)
		operation, described := document.Paths[path][strings.ToLower(route.method)]
		if inAPI && !described {
			t.Errorf("%s is not described", route.example())
		}
		harmless := route.method == http.MethodGet || strings.HasSuffix(path, "/review") || strings.HasSuffix(path, "/restart")
		if !described || !harmless || strings.HasPrefix(path, "/jobs/") {
			continue
		}
		got := r.send(r.admin, route.method+" "+strings.Replace(route.path, "{name}", "one", 1)+queries[path], "")
		var answer any
		r.check(json.Unmarshal([]byte(got.body), &answer))
		if err := must(operation.Responses["200"].Content["application/json"].Schema.Resolve(nil)).Validate(answer); err != nil || got.status != http.StatusOK {
			t.Errorf("%s: %d, %v", path, got.status, err)
		}
	}
}

func TestOnlyWhatWasReadCanBeApproved(t *testing.T) {
	r := newRig(t)
	r.install("one")
	take := func(operation string, step any) reply {
		return r.send(r.admin, "POST /api/v1/plugins/one/"+operation, fmt.Sprintf(`{"step":%q}`, step))
	}
	first := r.api("POST /plugins/one/review", nil)["step"]
	r.want(take("approve", first), http.StatusConflict, "review it again")
	r.api("POST /plugins/one/review", nil) // in another tab
	tried := r.api("POST /plugins/one/try", object{"step": first, "grant": []string{"exec:cat", "agents:tools"}})["step"]
	r.want(take("try", first), http.StatusConflict, "review it again")
	r.want(r.send(r.admin, "POST /api/v1/plugins/one/call", `{"tool":"echo"}`), http.StatusNotFound, "must be approved")

	r.write("one/board.html", "<p>another board\n")
	r.api("POST /plugins/one/update", nil)
	r.want(take("approve", tried), http.StatusUnprocessableEntity, "was replaced")
	r.approve("one")
	r.want(r.send(r.admin, "POST /api/v1/plugins/one/call", `{"tool":"echo","arguments":{"n":9007199254740993}}`), http.StatusOK, `{"n":9007199254740993}`)

	r.write("one/board.html", "<p>a third board\n")
	r.api("POST /plugins/one/update", nil)
	r.want(r.send(r.admin, "POST /api/v1/plugins/one/review", ""), http.StatusOK, `another board\n+\u003cp\u003ea third board`)
	r.want(r.send(r.admin, "POST /api/v1/plugins/one/rollback", ""), http.StatusOK, `"update":false`)
}

func TestASetupIsBuiltBeforeTheQuestions(t *testing.T) {
	r := newRig(t)
	r.write("one/plugin.toml", `name = "one"
allow = { exec = "cat", agents = "tools" }
tools = [{ name = "read", run = "cat ${plugin}/made" }]
setup = { run = "sh -c 'echo by the setup > made'" }`)
	r.api("POST /plugins", object{"source": r.dir + "/one"})
	step := r.api("POST /plugins/one/review", nil)["step"]
	r.want(r.send(r.admin, "POST /api/v1/plugins/one/try", fmt.Sprintf(`{"step":%q}`, step)), http.StatusConflict, "review it again")
	r.api("POST /plugins/one/build", object{"step": step})
	r.approve("one")
	r.want(r.send(r.admin, "POST /api/v1/plugins/one/call", `{"tool":"read"}`), http.StatusOK, "by the setup")
}

func TestMissingSettingsAreAskedBeforeABuild(t *testing.T) {
	r := newRig(t)
	r.write("one/plugin.toml", `name = "one"
settings = [{ key = "token", type = "secret", required = true }]
setup = { run = "true" }`)
	r.api("POST /plugins", object{"source": r.dir + "/one"})
	if review := r.api("POST /plugins/one/review", nil); review["missing"] == nil || review["build"] != nil {
		t.Errorf("got %v", review)
	}
}

func TestSavingSettingsTouchesNothingElse(t *testing.T) {
	r := newRig(t)
	r.add("one")
	r.add("two")
	save := func(values string) reply {
		return r.send(r.admin, "POST /api/v1/plugins/one/settings", `{"values":`+values+`}`)
	}
	r.want(save(`{"size":"3","mcp_memory_mb":"9999"}`), http.StatusUnprocessableEntity, "declares no setting")
	r.want(save(`{"key":"lost","size":"many"}`), http.StatusUnprocessableEntity, "give a number")
	if p := must(r.state.Newest(t.Context(), "one", project.Place{})); len(p.Settings) > 0 {
		t.Errorf("a refused request saved %v", p.Settings)
	}
	if got := save(`{"size":"3","key":"hunter2-hunter2"}`); got.status != http.StatusOK || strings.Contains(got.body, "hunter2") {
		t.Errorf("saving a secret gave %d %s", got.status, got.body)
	}
	r.want(save(`{"size":null,"key":"********"}`), http.StatusOK, "")
	if p := must(r.state.Newest(t.Context(), "one", project.Place{})); !reflect.DeepEqual(p.Settings, map[string]string{"key": "hunter2-hunter2"}) {
		t.Errorf("the settings are %v", p.Settings)
	}
	r.want(r.send(r.admin, "POST /api/v1/plugins/one/call", `{"tool":"plugin_two_echo"}`), http.StatusNotFound, "serves no tool")
}

func TestAChangeIsSavedWholeOrNotAtAll(t *testing.T) {
	r := newRig(t)
	r.add("one")
	post := func(operation, body string) reply {
		return r.send(r.admin, "POST /api/v1/plugins/one/"+operation, body)
	}
	r.want(post("config", `{"keys":{"mcp_memory_mb":["777"],"run_seconds":["soon"]}}`), http.StatusUnprocessableEntity, "run_seconds")
	r.want(post("settings", `{"values":{"key":" \n","size":"3"}}`), http.StatusUnprocessableEntity, "is empty")
	r.want(post("secret", `{"key":"key","value":""}`), http.StatusUnprocessableEntity, "is empty")
	if p := must(r.state.Newest(t.Context(), "one", project.Place{})); len(p.Settings) > 0 || p.Limits.MemoryMB == 777 {
		t.Errorf("a refused request saved %v or %v", p.Settings, p.Limits)
	}
	r.want(post("config", `{"keys":{"mcp_memory_mb":["777"],"run_seconds":["9"]}}`), http.StatusOK, `"mcp_memory_mb":777`)
}

func TestTheListSaysWhyAPluginDoesNotWork(t *testing.T) {
	r := newRig(t)
	r.add("one")
	list := func() reply { return r.send(r.admin, "GET /api/v1/plugins", "") }
	r.write("one/plugin.toml", "name = 'one'"+strings.Replace(echoManifest, `type = "secret"`, `type = "secret", required = true`, 1))
	r.api("POST /plugins/one/update", nil)
	r.api("POST /plugins/one/secret", object{"key": "key", "value": "hunter2-hunter2"})
	if r.approve("one"); strings.Contains(list().body, "troubles") {
		t.Errorf("one that works is listed as %s", list().body)
	}
	r.api("POST /plugins/one/settings", object{"values": object{"key": nil}})
	r.want(list(), http.StatusOK, `"brief":"needs key"`)
	r.api("POST /plugins/one/revoke", object{"capability": "exec:cat"})
	r.want(list(), http.StatusOK, `"brief":"needs a grant","text":"Off: the tool echo needs exec:cat`)
}

func TestARefusalGoesOnceAWiderGrantAllowsIt(t *testing.T) {
	r := newRig(t)
	r.add("one")
	r.write("notes/a.txt", "")
	r.check(r.state.Store.UpdateQuietly(t.Context(), func(tx *store.Tx) error {
		return tx.AddRefusal(store.Refusal{Plugin: "one", Needs: capability.ReadPath(r.dir + "/notes/a.txt"), Count: 1, Last: time.Now()})
	}))
	r.want(r.send(r.admin, "GET /api/v1/plugins/one", ""), http.StatusOK, `"grant":"paddock grant`)
	r.api("POST /plugins/one/grant", object{"capability": "fs:read:" + r.dir + "/notes"})
	r.want(r.send(r.admin, "GET /api/v1/plugins/one", ""), http.StatusOK, `"refusals":[]`)
}

func TestAnUpdateSaysThatItIsAnotherPluginOrOlder(t *testing.T) {
	r := newRig(t)
	r.add("one")
	for manifest, want := range map[string]string{
		"name = 'two'" + echoManifest:                                       "is named two",
		"name = 'one'" + strings.Replace(echoManifest, "1.0.0", "0.9.0", 1): "0.9.0 is older than 1.0.0",
	} {
		r.write("one/plugin.toml", manifest)
		r.api("POST /plugins/one/update", nil)
		r.want(r.send(r.admin, "POST /api/v1/plugins/one/review", ""), http.StatusOK, want)
	}
}

func TestTheAuditTrailIsSearchedAsPeopleType(t *testing.T) {
	r := newRig(t)
	r.add("one")
	r.api("POST /call", object{"tool": "plugin_one_echo"})
	until(func() bool { return r.calls("one") > 0 })
	for _, typed := range []string{"ECHO", "echo ", "plugin_one_echo", "plugin_one_ech", "mcp__paddock__plugin_one_echo"} {
		r.want(r.send(r.admin, "GET /api/v1/audit/totals?subject="+url.QueryEscape(typed), ""), http.StatusOK, `[{"kind":"call","outcome":"ok","count":1}]`)
	}
	r.want(r.send(r.admin, "GET /api/v1/audit?subject=plugin_one_other", ""), http.StatusOK, "[]")
}

func TestAFrameGetsOnlyItsPagesAndAssets(t *testing.T) {
	r := newRig(t)
	r.install("one")
	r.want(r.send(r.admin, "POST /api/v1/plugins/one/frame", ""), http.StatusUnprocessableEntity, "approved")
	r.approve("one")
	r.add("two")
	base := r.api("POST /plugins/one/frame", nil)["base"].(string)
	page := r.send("", "GET "+base+"board.html", "")
	r.want(page, http.StatusOK, `paddock.js"></script><p>the board`)
	if policy := page.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "sandbox allow-scripts allow-forms; default-src 'none';") {
		t.Errorf("the policy is %s", policy)
	}
	r.want(r.send("", "GET "+base+"assets/a.js", "", "Origin", "null"), http.StatusOK, "an asset")
	for _, path := range []string{
		base + "plugin.toml", base + "assets/", base + "assets/%2e%2e/plugin.toml", base + "assets%2f..%2fplugin.toml",
		strings.Replace(base, "/one/", "/two/", 1) + "board.html", "/frames/one/0/board.html",
	} {
		r.want(r.send("", "GET "+path, ""), http.StatusNotFound, "")
	}
	r.api("POST /plugins/one/disable", nil)
	r.want(r.send("", "GET "+base+"board.html", ""), http.StatusNotFound, "")
}

func TestBadInputIsNamed(t *testing.T) {
	r := newRig(t)
	r.install("one")
	for _, bad := range []struct {
		target, body string
		status       int
		text         string
	}{
		{"GET /plugins/nothing", "", http.StatusNotFound, "is not installed"},
		{"GET /plugins/one/log?limit=many", "", http.StatusBadRequest, "limit cannot be"},
		{"GET /plugins/one/log?limit=-1", "", http.StatusBadRequest, "limit cannot be"},
		{"DELETE /plugins/one?keepdata=true", "", http.StatusBadRequest, "no parameter"},
		{"DELETE /plugins/one?keep_data=true;", "", http.StatusBadRequest, "query cannot be read"},
		{"DELETE /plugins/one?keep_data=false&keep_data=true", "", http.StatusBadRequest, "give it once"},
		{"GET /nothing", "", http.StatusNotFound, `{"error":"there is no route`},
		{"GET /plugins/one/disable", "", http.StatusMethodNotAllowed, "takes only POST"},
		{"POST /plugins/one/disable", `{}},"tool":"echo"}`, http.StatusBadRequest, "more than one"},
		{"POST /plugins/one/grant", "\uFEFF{\"capability\":\"marked\"}\r\n", http.StatusUnprocessableEntity, "marked"},
		{"DELETE /plugins/one", `{"keep_data":true}`, http.StatusBadRequest, "takes no body"},
		{"POST /plugins/one/disable?workspace=/", "", http.StatusBadRequest, "takes no query"},
		{"POST /plugins/one/disable", `{"workspce":"/"}`, http.StatusBadRequest, "workspce"},
		{"POST /plugins/one/disable", `{} {}`, http.StatusBadRequest, "more than one"},
		{"POST /plugins/one/grant", `{"capability":"everything"}`, http.StatusUnprocessableEntity, "everything"},
		{"POST /plugins/one/grant", strings.Repeat(" ", defaultMaxBody+1), http.StatusRequestEntityTooLarge, "1 MiB"},
		{fmt.Sprint("GET /plugins/one/log?limit=", maxRows+1), "", http.StatusBadRequest, "up to 5000"},
		{"POST /servers", `{"name":"x","line":" "}`, http.StatusBadRequest, "either command or line"},
		{"POST /servers", `{"name":"x","line":"cat","command":["cat"]}`, http.StatusBadRequest, "either command or line"},
		{"POST /servers", `{"name":"x","line":"cat | cat"}`, http.StatusBadRequest, "needs a shell"},
		{"POST /servers", `{"name":"x","line":"cat","secrets":["KEY=hunter2"]}`, http.StatusBadRequest, "only the name"},
		{"POST /uploads?file=../x.zip", "", http.StatusBadRequest, "not a file's name"},
		{"POST /uploads?file=x.zip", "no archive", http.StatusUnprocessableEntity, `"error":"x.zip: `},
	} {
		r.want(r.send(r.admin, strings.Replace(bad.target, " ", " "+apiPath, 1), bad.body), bad.status, bad.text)
	}
	r.want(r.send(r.admin, "GET /api/v1/plugins/one", ""), http.StatusOK, `"enabled":true`)
}

func TestTheListFollowsChanges(t *testing.T) {
	r := newRig(t)
	r.install("one")
	r.want(r.send(r.admin, "GET /api/v1/plugins", ""), http.StatusOK, `"enabled":true`)
	r.check(ops.SetEnabled(t.Context(), r.state, "one", project.Find(r.workspace), false))
	r.want(r.send(r.admin, "GET /api/v1/plugins", ""), http.StatusOK, `"enabled":false`)
	r.want(r.send(r.admin, "GET /api/v1/plugins?workspace="+url.QueryEscape(r.dir), ""), http.StatusOK, `"enabled":true`)
}

// calls returns how many a plugin's figures show.
func (r *rig) calls(plugin string) (sum float64) {
	for _, count := range r.api("GET /figures?plugin="+plugin, nil)[plugin].(object)["calls"].([]any) {
		sum += count.(float64)
	}
	return sum
}

func TestFiguresCoverAnHour(t *testing.T) {
	r := newRig(t)
	r.fill(2)
	// Minutes may pass meanwhile.
	if busy, absent := r.calls("p1"), r.calls("absent"); busy > 5*60 || busy < 5*57 || absent != 0 {
		t.Errorf("got %v and %v calls, want 300 and none", busy, absent)
	}
}

func TestAQueryReadsAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, got := auditQuery{Subject: rapid.String().Draw(t, "subject"), Before: rapid.Int64().Draw(t, "before")}, auditQuery{}
		query := url.Values{"subject": {want.Subject}, "before": {fmt.Sprint(want.Before)}}
		if err := decodeQuery(query, reflect.ValueOf(&got).Elem()); err != nil || got != want {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

// BenchmarkViews makes the requests of each view, with one plugin and then with 100 busy ones and a log of 100 MiB.
func BenchmarkViews(b *testing.B) {
	for _, plugins := range []int{1, 100} {
		r := newRig(b)
		listed := r.fill(plugins)
		for _, view := range [][]string{
			{"plugins", "/plugins", "/status", "/figures?" + listed.Encode()},
			{"overview", "/plugins/p0", "/status", "/figures?plugin=p0"},
			{"log", "/plugins/p0", "/status", "/plugins/p0/log?limit=60"},
			{"audit", "/audit?limit=30"},
		} {
			b.Run(fmt.Sprintf("%s/%d", view[0], plugins), func(b *testing.B) {
				for b.Loop() {
					for _, path := range view[1:] {
						r.want(r.send(r.admin, "GET "+apiPath+path, ""), http.StatusOK, "")
					}
				}
			})
		}
	}
}

// fill gives each plugin an hour of figures and the first a MiB of log for each. It returns the query for those that the list shows.
func (r *rig) fill(plugins int) url.Values {
	listed := url.Values{}
	for i := range plugins {
		name := fmt.Sprint("p", i)
		if r.add(name); i < 15 {
			listed.Add("plugin", name)
		}
		r.check(r.state.Store.UpdateQuietly(r.Context(), func(tx *store.Tx) (err error) {
			for age := time.Duration(0); err == nil && age < time.Hour; age += time.Minute {
				err = tx.Count(store.Minute{Plugin: name, Start: time.Now().Add(-age), Calls: 5, Micros: 900})
			}
			return err
		}))
	}
	const line = "2026-01-02 03:04:05.000 [server] a line of a log, of 64 letters\n"
	r.check(os.WriteFile(r.state.LogPath("p0"), []byte(strings.Repeat(line, plugins<<20/len(line))), 0o600))
	return listed
}
