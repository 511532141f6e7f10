package mcpbridge

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestEveryPluginGetsItsShareOfTheInstructions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var servers []Server
		for i, length := range rapid.SliceOfN(rapid.IntRange(1, 2000), 1, 60).Draw(t, "lengths") {
			servers = append(servers, Server{Plugin: fmt.Sprint("p", i), Definitions: Definitions{Instructions: fmt.Sprint(strings.Repeat("é😀", length), "end ", i, ".")}})
		}
		b, _ := exposedNames(Options{}, servers...)
		whole, shared := b.instructions("codex"), b.instructions("claude-code")
		if width(shared) > claudeCodeRoom || !utf8.ValidString(shared) || width(whole) < claudeCodeRoom-1 && shared != whole {
			t.Fatalf("%d units became %d", width(whole), width(shared))
		}
		for _, server := range servers {
			text, uri := server.Definitions.Instructions, instructionsURI+server.Plugin
			reply, _ := b.readInstructions(uri)
			if !strings.Contains(whole, text) || !strings.Contains(shared, text) && !strings.Contains(shared, uri) || !strings.Contains(string(reply.JSON()), text) {
				t.Fatalf("the instructions of %s are lost", server.Plugin)
			}
		}
	})
}
