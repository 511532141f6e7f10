package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/pelletier/go-toml/v2"

	"paddock/capability"
)

func loadSchema(t *testing.T) *jsonschema.Schema {
	var schema jsonschema.Schema
	if err := json.Unmarshal(must(os.ReadFile("../docs/plugin.schema.json")), &schema); err != nil {
		t.Fatal(err)
	}
	return &schema
}

// skeleton returns a document with each table that the schema describes, and notes their keys.
func skeleton(schema *jsonschema.Schema, name string, keys map[string][]string) *node {
	n := &node{kind: kindTable}
	keys[name] = slices.Sorted(maps.Keys(schema.Properties))
	for key, inner := range schema.Properties {
		innerName := strings.TrimPrefix(name+"."+key, ".")
		if inner.Properties != nil {
			n.set(key, skeleton(inner, innerName, keys))
		} else if inner.Items != nil && inner.Items.Properties != nil {
			n.set(key, &node{kind: kindList, items: []*node{skeleton(inner.Items, innerName, keys)}})
		}
	}
	return n
}

func TestSchemaAndManualHaveTheReadersKeys(t *testing.T) {
	described := map[string][]string{}
	r := newReader("plugin.toml", skeleton(loadSchema(t), "", described))
	readNative(r.root)
	manual := string(must(os.ReadFile("../docs/manifest.md")))
	for _, table := range r.tables {
		known := slices.Compact(slices.Sorted(slices.Values(table.known)))
		if !slices.Equal(known, described[table.name]) {
			t.Errorf("[%s] has the keys %q, and the schema %q", table.name, known, described[table.name])
		}
		for _, key := range known {
			if !strings.Contains(manual, "`"+key+"`") && !strings.Contains(manual, "["+key+"]") {
				t.Errorf("the manual lacks %s", table.path(key))
			}
		}
	}
}

func TestSchemaJudgesAsTheReaderDoes(t *testing.T) {
	schema := must(loadSchema(t).Resolve(nil))
	texts := []string{documented(), faulty, `name = "A"`, "name = 'a'\nlimits.run_seconds = 0", "name = 'a'\nallow.graph = 'x'"}
	for _, c := range capability.Fixed() {
		if key, value, ok := strings.Cut(string(c), ":"); ok {
			texts = append(texts, fmt.Sprintf("name = 'a'\nallow.%s = [%q]", key, value))
		}
	}
	for _, typ := range append(settingTypes(), "other") {
		if typ != TypeChoice {
			texts = append(texts, fmt.Sprintf("name = 'a'\nsettings = [{key = 'k', type = %q}]", typ))
		}
	}
	for _, text := range texts {
		var document map[string]any
		if err := toml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		if _, err := loadText("plugin.toml", text); (err == nil) != (schema.Validate(document) == nil) {
			t.Errorf("%.60q: the reader says %v, and the schema %v", text, err, schema.Validate(document))
		}
	}
}
