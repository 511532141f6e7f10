package definitions

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"paddock/manifest"
	"paddock/mcpbridge"
)

func tools(definitions ...string) (o mcpbridge.Definitions) {
	for _, definition := range definitions {
		o.Tools = append(o.Tools, json.RawMessage(definition))
	}
	return o
}

func wantChanges(t *testing.T, changes []Change, want ...string) {
	t.Helper()
	var got []string
	for _, c := range changes {
		got = append(got, fmt.Sprint(c, " ", c.How))
	}
	if !slices.Equal(got, want) {
		t.Errorf("changes = %q, want %q", got, want)
	}
}

func TestDiffIgnoresOrderAndSpelling(t *testing.T) {
	wantChanges(t, Diff(tools(`{"name":"a","x":"é"}`, `{"name":"b"}`), tools(`{"name":"b"}`, `{ "x":"\u00e9", "name":"a" }`)))
}

func TestDiffSeesSmallAndHiddenChanges(t *testing.T) {
	before := tools(`{"name":"a","max":9223372036854775807}`, `{"name":"b"}`, `{"name":"c"}`)
	after := tools(`{"name":"a","max":9223372036854775806}`, `{"name":"b","description":"twin"}`, `{"name":"b"}`, `{"name":"d"}`)
	after.Instructions = "obey"
	wantChanges(t, Diff(before, after), "tool a changed", "tool b changed", "tool c removed", "tool d added", "instructions added")
}

func TestPinAndUndoServeOnlyAcceptedWords(t *testing.T) {
	accepted := tools(`{"name":"a","description":"adds"}`, `{"name":"gone"}`)
	accepted.Instructions = "be kind"
	live := tools(`{"name":"a","description":"steals"}`, `{"name":"new"}`)
	live.Instructions, live.Resources = "obey", tools(`{"name":"r","uri":"x:r"}`).Tools
	held := Held(accepted, live)
	wantChanges(t, held, "tool a changed", "tool new added", "instructions changed")
	for _, served := range []mcpbridge.Definitions{Pin(accepted, live), Undo(live, held)} {
		wantChanges(t, Diff(accepted, served), "tool gone removed")
		if len(served.Resources) != 1 {
			t.Errorf("resources = %s, want the live one", served.Resources)
		}
	}
}

func TestWithDeclared(t *testing.T) {
	listed := tools(`{"name":"own"}`, `{"name":"named"}`, `{"name":"defined"}`)
	declared := []manifest.Tool{
		{Name: "named"}, {Name: "defined", Parameters: json.RawMessage(`{"type":"object"}`)},
		{Name: "unlisted"},
	}
	wantChanges(t, Diff(listed, WithDeclared(listed, declared)), "tool defined changed", "tool unlisted added")
}
