package web

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

func TestTheAuditTrailSaysWho(t *testing.T) {
	r := newRig(t)
	r.add("a")
	var browser bearer
	_, code, _ := strings.Cut(r.Link(), "#code=")
	r.check(json.Unmarshal([]byte(r.send("", "POST "+apiPath+"/sign-in", `{"code":"`+code+`"}`).body), &browser))
	r.want(r.send(browser.Token, "POST "+apiPath+"/plugins/a/grant", `{"capability":"net:example.com"}`), http.StatusOK, "")
	for token, tool := range map[string]string{browser.Token: "echo", r.token(store.Token{Name: "ci", Scope: ops.ScopeCall}): "other"} {
		r.want(r.send(token, "POST "+apiPath+"/call", `{"tool":"plugin_a_`+tool+`"}`), http.StatusOK, "")
	}
	for subject, want := range map[string]string{"exec:cat": "token rig", "net:example.com": "page", "echo": "page", "other": "token ci"} {
		var entries []store.Entry
		until(func() bool {
			entries = must(ops.Audit(r.Context(), r.state, store.Filter{Plugin: "a", Subject: subject}))
			return len(entries) > 0
		})
		if slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Who != want }) {
			t.Errorf("want %q in %+v", want, entries)
		}
	}
}
