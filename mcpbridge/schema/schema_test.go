package schema

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/mcpbridge/jsonscan"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line gives another
	m.Run()
}

func TestMend(t *testing.T) {
	for _, c := range []struct{ schema, mended, flaw string }{
		{`{"type":["object","null"], "properties":{"type":{"properties":{"a":true}}},"x":{"type":5},"default":{"type":"nonsense"}}`, "", ""},
		{`{"$ref":"https://example.com/s","pattern":"(?<=a)","not":{"$ref":"#/$defs/a~1b/anyOf/0"},"$defs":{"a/b":{"anyOf":[{}]}}}`, "", ""},
		{`{"properties":{"a":{"type":"text"},"A":{"required":true,"title":"t"}}}`, `{"properties":{"a":{},"A":{"title":"t"}}}`, "/properties/a/type must be one of"},
		{`{"properties":{"a":"string","b":true,"c":false}}`, `{"properties":{"a":{},"b":{}}}`, "/properties/a must be a schema"},
		{`{"properties":[]}`, `{}`, "/properties must be an object"},
		{`{"anyOf":[{},{"items":{"minItems":-1}}]}`, `{"anyOf":[{},{"items":{}}]}`, "/anyOf/1/items/minItems must be a count"},
		{`{"exclusiveMinimum":true,"minimum":1.50,"exclusiveMaximum":false}`, `{"exclusiveMinimum":1.50,"minimum":1.50}`, "/exclusiveMinimum must be a number"},
		{`{"items":[{"type":"string"},true]}`, `{"items":{"anyOf":[{"type":"string"},true]}}`, "/items must be one schema"},
		{`{"not":{"$ref":"#/$defs/Missing","title":"t"}}`, `{"not":{"title":"t"}}`, "/not/$ref must be a pointer"},
		{`{"required":[1],"enum":[ ],"oneOf":[],"type":[]}`, `{}`, "/required must be an array of names"},
	} {
		mended, flaw := Mend([]byte(c.schema))
		if string(mended) != cmp.Or(c.mended, c.schema) || (flaw == nil) != (c.flaw == "") || flaw != nil && !strings.HasPrefix(flaw.Error(), c.flaw) {
			t.Errorf("%s: %s, %v; want %s, %q", c.schema, mended, flaw, c.mended, c.flaw)
		}
	}
}

func TestCommonOutputSchemasAreNotDoubted(t *testing.T) {
	for _, schema := range []string{
		`{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","properties":{"id":{"type":"string","nullable":true}},"additionalProperties":false}`,
		`{"properties":{"kids":{"items":{"$ref":"#/$defs/Node"}}},"$defs":{"Node":{"properties":{"next":{"anyOf":[{"$ref":"#/$defs/Node"},{"type":"null"}]}}}}}`,
		`{"pattern":"^(?:[0-9a-fA-F]{8}-\\d+|[\\w.+-]+@[^\\s@]+\\.\\p{L}{2,})$"}`,
	} {
		if flaw := Doubt([]byte(schema)); flaw != nil {
			t.Errorf("%s: %v", schema, flaw)
		}
	}
}

func FuzzMend(f *testing.F) {
	f.Add(`{"items":[1,{"exclusiveMinimum":true,"minimum":0}],"properties":{"a":{"$ref":"#/items/1"},"b":true}}`)
	f.Fuzz(func(t *testing.T, schema string) {
		if jsonscan.Validate([]byte(schema)) != nil {
			return
		}
		mended, flaw := Mend([]byte(schema))
		if jsonscan.Validate(mended) != nil || flaw != nil && Doubt([]byte(schema)) == nil {
			t.Errorf("%s became %s, for %v", schema, mended, flaw)
		}
	})
}

func TestCheck(t *testing.T) {
	const tree = `{"type":"object","properties":{"kids":{"items":{"$ref":"#"}},"age":{"$ref":"#/$defs/age"}},"$defs":{"age":{"minimum":0}}}`
	for _, c := range []struct{ schema, arguments, want string }{
		{tree, `{"kids":[{"age":3}]}`, ""},
		{tree, `{"kids":[{"age":-3}]}`, `field "kids.age": minimum`},
		{`{"properties":{"a/b":{"enum":["x"]}}}`, `{"a/b":"y"}`, `field "a/b": enum`},
		{`{"properties":{"a":{"type":"string"}},"required":["a"]}`, `{"a":null}`, `field "a": type: null has type "null"`},
		{`{"properties":{"a":{"type":"integer"}}}`, `{"a":1e999}`, ""},
		{`{"properties":{"a":{"maxLength":1}}}`, `{"a":"` + strings.Repeat("é", 9999) + `"}`, "9999 Unicode code points, more than 1"},
		{`{"additionalProperties":false}`, `{"b":1}`, `unexpected additional properties ["b"]`},
		{`{"$schema":"http://json-schema.org/draft-04/schema#","required":["a"]}`, `{}`, `missing properties: ["a"]`},
		{`{"properties":{"a":{"multipleOf":0.01}}}`, `{"a":0.07}`, ""},
		{`{"properties":{"a":{"multipleOf":2}}}`, `{"a":3}`, "multipleOf"},

		// Valid schemas that cannot be enforced.
		{`{"required":["a"],"properties":{"b":{"pattern":"(?<=x)"}}}`, `{}`, ""},
		{`{"required":["a"],"$ref":"https://example.com/schema"}`, `{}`, ""},
		{`{"required":["a"],"$ref":"#"}`, `{}`, ""},
		{`{"properties":{"a":{"$ref":"#/$defs/x"}},"$defs":{"x":{"not":{"$ref":"#/$defs/x"}}}}`, `{"a":1}`, ""},
		{`{"propertyNames":{"$ref":"#/$defs/x"},"$defs":{"x":{"$ref":"#/$defs/x"}}}`, `{"a":1}`, ""},
		{`{"$ref":"#x","$defs":{"x":{"$anchor":"x","$ref":"#x"}}}`, `{}`, ""},
		{fanOut(60), `{}`, ""},
		{`{"allOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"}}]}`, strings.Repeat("[", 60) + strings.Repeat("]", 60), ""},
	} {
		_, err := (&Checker{Schema: []byte(c.schema)}).Check([]byte(c.arguments))
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || len(err.Error()) > 1000) {
			t.Errorf("%.99s with %.99s: %v; want %q", c.schema, c.arguments, err, c.want)
		}
	}
}

// fanOut returns a schema that applies 2^n others.
func fanOut(n int) string {
	var definitions string
	for i := range n {
		definitions += fmt.Sprintf(`"%d":{"allOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]},`, i, i+1)
	}
	return fmt.Sprintf(`{"$ref":"#/$defs/0","$defs":{%s"%d":{}}}`, definitions, n)
}

func schemas(depth int) *rapid.Generator[any] {
	return rapid.Custom(func(t *rapid.T) any {
		schema := map[string]any{}
		maybe := func(keyword string, values *rapid.Generator[any]) {
			if rapid.IntRange(0, 3).Draw(t, "has "+keyword) == 0 {
				schema[keyword] = values.Draw(t, keyword)
			}
		}
		maybe("type", rapid.SampledFrom([]any{"object", "array", "string", "integer", "number", []any{"null", "boolean"}}))
		maybe("enum", rapid.SampledFrom([]any{[]any{}, []any{"a", 1, nil}}))
		maybe("minimum", rapid.SampledFrom([]any{0, 1.5}))
		maybe("maximum", rapid.SampledFrom([]any{1, 2}))
		maybe("required", rapid.SampledFrom([]any{[]any{"a"}, []any{"a", "b", "a"}}))
		maybe("maxLength", rapid.Just[any](0))
		if depth > 0 {
			inner := rapid.OneOf(schemas(depth-1), rapid.Bool().AsAny())
			maybe("properties", rapid.MapOf(names, inner).AsAny())
			maybe("additionalProperties", inner)
			maybe("items", inner)
			maybe("anyOf", rapid.SliceOfN(inner, 1, 2).AsAny())
		}
		return schema
	})
}

var names = rapid.SampledFrom([]string{"a", "b", "c"})

func values(depth int) *rapid.Generator[any] {
	scalars := rapid.SampledFrom([]any{nil, true, "", "a", "1", "[1]", -1, 1, 1.5, 3})
	if depth == 0 {
		return scalars
	}
	return rapid.OneOf(scalars, rapid.SliceOfN(values(depth-1), 0, 2).AsAny(), rapid.MapOf(names, values(depth-1)).AsAny())
}

func TestWhatHarnessesAddIsUndone(t *testing.T) {
	c := Checker{Schema: []byte(`{"additionalProperties":false,"required":["kind"],"properties":{"kind":{"enum":["png","5"],"default":"png"},
		"n":{"type":"integer"},"s":{"type":"string"},"maybe":{"type":["string","null"]},
		"rows":{"type":"array","items":{"type":"object","properties":{"on":{"type":"boolean"}}}}}}`)}
	for arguments, want := range map[string]string{
		`{ "kind":"5", "n":1.0 }`:               `{ "kind":"5", "n":1.0 }`,
		`{}`:                                    `{"kind":"png"}`,
		`{"kind":"5","wait_for_previous":true}`: `{"kind":"5"}`,
		`{"kind":"5","n":"9007199254740993","s":"5"}`:               `{"kind":"5","n":9007199254740993,"s":"5"}`,
		`{"kind":"5","n":null,"maybe":null}`:                        `{"kind":"5","maybe":null}`,
		`{"kind":"5","rows":"[{\"on\":\"true\"},\n{\"on\":null}]"}`: `{"kind":"5","rows":[{"on":true},{}]}`,
		`{"n":"five"}`: `field "n": type`,
		`{"typo":1}`:   `unexpected additional properties ["typo"]`,
	} {
		if got, err := c.Check([]byte(arguments)); err == nil && string(got) != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: %s, %v; want %s", arguments, got, err, want)
		}
	}
}

func TestCheckedArgumentsFitTheirSchema(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		schema, _ := json.Marshal(schemas(2).Draw(t, "schema"))
		c := Checker{Schema: schema}
		for _, value := range rapid.SliceOfN(values(2), 20, 20).Draw(t, "values") {
			arguments, _ := json.Marshal(value)
			if checked, err := c.Check(arguments); err == nil && (!json.Valid(checked) || c.validate(checked) != nil) {
				t.Fatalf("%s became %s under %s", arguments, checked, schema)
			}
		}
	})
}

// No schema that is served can crash or hang the check, or make it say too much.
func FuzzChecker(f *testing.F) {
	f.Add(`{"properties":{"a":{"$ref":"#/properties/b"},"b":{"type":"string"}},"required":["a"]}`, `{"a":[1]}`)
	f.Add(`{"type":"object","additionalProperties":{"anyOf":[{"enum":[1]},{"items":{"maximum":2}}]}}`, `{"a":[1]}`)
	f.Add(fanOut(3), `{}`)
	f.Fuzz(func(t *testing.T, schema, arguments string) {
		if jsonscan.Validate([]byte(schema)) != nil || jsonscan.Validate([]byte(arguments)) != nil {
			return
		}
		var c Checker
		c.Schema, _ = Mend([]byte(schema))
		if _, err := c.Check([]byte(arguments)); err != nil && len(err.Error()) > 4000 {
			t.Errorf("the error is %d bytes long", len(err.Error()))
		}
	})
}
