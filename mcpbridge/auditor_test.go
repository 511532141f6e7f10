package mcpbridge

import (
	"encoding/json"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"paddock/mcpbridge/jsonscan"
)

// The protocol's own schemas are not ours to copy. They are used if they lie
// beside the repository.
const sharedFolder = "../../shared/"

// An auditor checks all that the bridge writes to one party against the schema
// of that party's revision.
type auditor struct {
	t        *testing.T
	revision revision
	methods  map[string]string // of the party's requests, by id
}

func newAuditor(t *testing.T, r revision) *auditor {
	return &auditor{t, r, map[string]string{}}
}

// wrote notes a line that the party sent.
func (a *auditor) wrote(line string) {
	for _, message := range messagesIn(line) {
		method := member(message, "method")
		if method == "" {
			continue
		}
		a.methods[member(message, "id")] = strings.Trim(method, `"`)
		if asked := member(message, "params", "protocolVersion"); asked != "" {
			a.revision = min(revision(strings.Trim(asked, `"`)), lastHandshaking)
		} else if member(message, "params", "_meta", "io.modelcontextprotocol/protocolVersion") != "" {
			a.revision = latest
		}
	}
}

// read checks a line that the party received.
func (a *auditor) read(line string) {
	a.t.Helper()
	spec := specifications()[a.revision]
	if spec == nil {
		return
	}
	for _, message := range messagesIn(line) {
		a.check(spec, "JSONRPCMessage", message)
		result := member(message, "result")
		switch method := member(message, "method"); {
		case a.revision.stateless() && strings.HasPrefix(method, `"tasks/`):
		case method != "":
			a.check(spec, spec.byMethod[strings.Trim(method, `"`)], message)
		case member(result, "resultType") == `"input_required"`:
			a.check(spec, "InputRequiredResult", result)
		case member(result, "task") != "":
			a.check(spec, "CreateTaskResult", result)
		case member(result, "resultType") == `"task"`: // the extension has a schema of its own
		case result != "":
			name := strings.TrimSuffix(spec.byMethod[a.methods[member(message, "id")]], "Request") + "Result"
			if spec.definitions[name] == nil {
				name = "Result"
			}
			a.check(spec, name, result)
		}
	}
}

func (a *auditor) check(spec *specification, definition, document string) {
	a.t.Helper()
	if spec.definitions[definition] == nil {
		a.t.Errorf("%s has no such message: %s", a.revision, document)
		return
	}
	var value any
	if err := json.Unmarshal([]byte(document), &value); err != nil {
		a.t.Fatal(err)
	}
	if err := spec.resolved.Validate(map[string]any{definition: value}); err != nil {
		a.t.Errorf("%s is no %s of %s: %.1000s", document, definition, a.revision, err)
	}
}

func messagesIn(line string) (messages []string) {
	for _, element := range jsonscan.Split([]byte(line)) {
		messages = append(messages, string(element))
	}
	if messages == nil {
		return []string{line}
	}
	return messages
}

type specification struct {
	definitions map[string]*jsonschema.Schema
	resolved    *jsonschema.Resolved // of an object with a property for each definition
	byMethod    map[string]string    // the name of each method's definition
}

var specifications = sync.OnceValue(func() map[revision]*specification {
	all := map[revision]*specification{}
	for _, r := range []revision{withLinks, lastHandshaking, latest} {
		text, err := os.ReadFile(sharedFolder + "mcp-schema/" + string(r) + ".json")
		var root jsonschema.Schema
		if err != nil || json.Unmarshal(text, &root) != nil {
			continue
		}
		spec, prefix := &specification{definitions: root.Defs, byMethod: map[string]string{}}, "#/$defs/"
		if root.Defs == nil {
			spec.definitions, prefix = root.Definitions, "#/definitions/"
		}
		root.Properties = map[string]*jsonschema.Schema{}
		for name, definition := range spec.definitions {
			root.Properties[name] = &jsonschema.Schema{Ref: prefix + name}
			if method := definition.Properties["method"]; method != nil && method.Const != nil {
				spec.byMethod[(*method.Const).(string)] = name
			}
		}
		if spec.resolved, err = root.Resolve(nil); err == nil {
			all[r] = spec
		}
	}
	return all
})

func TestTranscriptsAreAudited(t *testing.T) {
	if _, err := os.Stat(sharedFolder + "mcp-schema"); err != nil {
		t.Skip("the protocol's schemas are not beside the repository")
	}
	if got := len(specifications()); got != 3 {
		t.Fatalf("%d of 3 schemas could be read", got)
	}
	empty := map[string]any{"ListToolsResult": map[string]any{"tools": []any{}}}
	if specifications()[lastHandshaking].resolved.Validate(empty) != nil || specifications()[latest].resolved.Validate(empty) == nil {
		t.Error("a list with no resultType should be valid before 2026-07-28, and only then")
	}
}
