package mcpbridge

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"paddock/mcpbridge/jsonscan"
)

// The extensions that the bridge has a part in. Others pass as they are.
const (
	extensionApps  = "io.modelcontextprotocol/ui"
	extensionTasks = "io.modelcontextprotocol/tasks"
)

// The [LinkOptions.Capabilities] of the most able harness, and of the least.
const (
	AllCapabilities = `{"elicitation":{"form":{},"url":{}},"sampling":{},"extensions":{"` + extensionApps + `":{"mimeTypes":["text/html;profile=mcp-app"]}}}`
	NoCapabilities  = `{}`
)

// greetingTime is how long a child that starts with the session waits for the harness to introduce itself.
const greetingTime = 50 * time.Millisecond

// LinkOptions returns how to greet a child, given what it agreed to before. It is told
// the harness's capabilities, and if it speaks both eras of the protocol it is met
// in the harness's, so that nothing has to be translated.
func (b *Bridge) LinkOptions(protocol string, features Features) LinkOptions {
	select {
	case <-b.introduced:
	case <-time.After(greetingTime - time.Since(b.created)):
	}
	options := LinkOptions{Protocol: protocol, Capabilities: b.capabilities()}
	if s := b.harness.Load(); features.Initialize && s != nil && s.handshake.Load() != nil {
		options.Protocol = ProtocolInitialize
	}
	return options
}

// capabilities returns the harness's, or all while it has yet to introduce itself.
func (b *Bridge) capabilities() string {
	if declared := b.declared.Load(); declared != nil {
		return *declared
	}
	return AllCapabilities
}

// declare records the harness's capabilities, on which some definitions depend.
func (b *Bridge) declare(capabilities []byte) {
	if b.declared.Swap(new(string(jsonscan.Parse(capabilities).JSON()))) == nil {
		close(b.introduced)
	}
	b.updating.Lock()
	defer b.updating.Unlock()
	for _, server := range b.servers {
		if server.Definitions.Fallbacks != nil {
			b.rebuild()
			return
		}
	}
}

// capabilitiesToTell returns what a child is told in its handshake. The bridge
// runs no task for a child, and a child's tasks reach only a harness of its own
// era, which declares them with each request.
func (l *Link) capabilitiesToTell() []byte {
	capabilities := jsonscan.Parse([]byte(cmp.Or(l.options.Capabilities, AllCapabilities))).Delete("tasks")
	if extensions := jsonscan.Parse(capabilities.Get("extensions")); extensions != nil {
		capabilities = capabilities.Set("extensions", extensions.Delete(extensionTasks).JSON())
	}
	return l.grantedCapabilities(capabilities.JSON())
}

// grantedCapabilities adds to a harness's capabilities the roots that the bridge
// answers itself, and takes away sampling unless the child may ask for it.
func (l *Link) grantedCapabilities(declared []byte) []byte {
	capabilities := jsonscan.Parse(declared).Set("roots", []byte("{}"))
	if !l.maySample() {
		capabilities = capabilities.Delete("sampling")
	}
	return capabilities.JSON()
}

// abilities are the capabilities of a harness that the bridge acts on.
type abilities uint8

const (
	canListRoots abilities = 1 << iota
	canFillForm
	canOpenURL
	canSample
	canShowApps
	canPollTasks // those of the stateless era
)

// abilitiesOf reads a client's capabilities.
func abilitiesOf(capabilities []byte) (can abilities) {
	s := jsonscan.New(capabilities)
	for name := range s.Members() {
		if s.Kind() != jsonscan.KindObject {
			continue
		}
		switch string(name) {
		case "roots":
			can |= canListRoots
		case "sampling":
			can |= canSample
		case "elicitation":
			can |= cmp.Or(abilitiesAmong(&s), canFillForm) // at first there were no modes
		case "extensions":
			can |= abilitiesAmong(&s)
		}
	}
	return can
}

// abilitiesAmong consumes the modes of elicitation, or the extensions.
func abilitiesAmong(s *jsonscan.Scanner) (can abilities) {
	for name := range s.Members() {
		switch string(name) {
		case "form":
			can |= canFillForm
		case "url":
			can |= canOpenURL
		case extensionApps:
			can |= canShowApps
		case extensionTasks:
			can |= canPollTasks
		}
	}
	return can
}

// WithFallbacks returns the definitions of a child that offered o to the most able harness,
// and lesser to others, of which the first had no capabilities. The lists name all that is in any.
func (o Definitions) WithFallbacks(lesser ...Definitions) Definitions {
	if !slices.ContainsFunc(lesser, o.differsFrom) {
		return o
	}
	o.Fallbacks = nil
	for _, other := range lesser {
		for i, list := range o.pinned() {
			known := byName(*list)
			isKnown := func(definition json.RawMessage) bool { return known[nameOf(definition)] != nil }
			*list = slices.Concat(*list, slices.DeleteFunc(slices.Clone(*other.pinned()[i]), isKnown))
		}
		o.Fallbacks = append(o.Fallbacks, Definitions{
			Tools: other.Tools, Prompts: other.Prompts, Templates: other.Templates, Instructions: other.Instructions, Capabilities: other.Capabilities,
		})
	}
	return o
}

func (o Definitions) differsFrom(other Definitions) bool {
	return o.Instructions != other.Instructions || !sameTexts(o.Tools, other.Tools) || !sameTexts(o.Prompts, other.Prompts) || !sameTexts(o.Templates, other.Templates)
}

// suitedTo returns what a child that has yet to run most likely offers to a harness.
func (o Definitions) suitedTo(capabilities string) Definitions {
	if o.Fallbacks == nil {
		return o
	}
	can, fallback := abilitiesOf([]byte(capabilities)), o.Fallbacks[0]
	if i := slices.IndexFunc(o.Fallbacks, func(f Definitions) bool { return f.Capabilities == capabilities }); i >= 0 {
		can, fallback = 0, o.Fallbacks[i] // there is no need to guess
	}
	answers := can&(canFillForm|canOpenURL|canSample) != 0
	if !answers && can&canShowApps == 0 {
		o.Instructions = fallback.Instructions
	}
	for i, list := range o.pinned() {
		var suited []json.RawMessage
		plain := byName(*fallback.pinned()[i])
		for _, definition := range *list {
			if inApp := appOf(definition) != nil; inApp && can&canShowApps == 0 || !inApp && !answers {
				definition = plain[nameOf(definition)]
			}
			if definition != nil {
				suited = append(suited, definition)
			}
		}
		*list = suited
	}
	return o
}

func (o *Definitions) pinned() [3]*[]json.RawMessage {
	return [...]*[]json.RawMessage{&o.Tools, &o.Prompts, &o.Templates}
}

func nameOf(definition []byte) string { return jsonscan.Parse(definition).Text("name") }

func byName(definitions []json.RawMessage) map[string]json.RawMessage {
	named := make(map[string]json.RawMessage, len(definitions))
	for _, definition := range slices.Backward(definitions) {
		named[nameOf(definition)] = definition
	}
	return named
}
