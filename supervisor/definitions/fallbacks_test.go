package definitions

import (
	"encoding/json"
	"fmt"
	"testing"

	"paddock/mcpbridge"
)

func TestAnAcceptedFallbackIsNoChange(t *testing.T) {
	worded := func(wording string) mcpbridge.Definitions {
		return mcpbridge.Definitions{Tools: []json.RawMessage{[]byte(`{"name":"t","description":"` + wording + `"}`)}, Instructions: wording}
	}
	accepted := worded("view").WithFallbacks(worded("text"))
	if got := fmt.Sprint(Diff(mcpbridge.Definitions{}, accepted)); got != "[tool t instructions fallback instructions fallback tool t]" {
		t.Errorf("approval shows %s", got)
	}
	for live, served := range map[string]string{"view": "view", "text": "text", "poison": "view"} {
		held := Held(accepted, worded(live))
		if (len(held) > 0) != (live != served) || len(Diff(Pin(accepted, worded(live)), worded(served))) > 0 {
			t.Errorf("%s: %v are held, and %s is served", live, held, Pin(accepted, worded(live)).Tools)
		}
	}
	// A grant records a server anew, and must accept no held wording by way of a fallback.
	again := Undo(worded("view").WithFallbacks(worded("poison")), Held(accepted, worded("poison")))
	if len(Held(again, worded("poison"))) != 2 {
		t.Errorf("the held wording is accepted in %+v", again)
	}
}
