package schema

import (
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

func TestInspect(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":["object","null"],"properties":{"type":true,"required":{"items":[{}]}},"x":{"type":5}}`: "",
		`{"$ref":"https://example.com/s","pattern":"(?<=a)","exclusiveMinimum":true}`:                    "",
		`{"default":{"type":"nonsense"}}`:          "",
		`{"properties":{"a":{"type":"text"}}}`:     "/properties/a/type must be one of",
		`{"properties":{"a":{"required":true}}}`:   "/properties/a/required must be an array",
		`{"properties":{"a":"string"}}`:            "/properties/a must be a schema",
		`{"properties":[]}`:                        "/properties must be an object",
		`{"anyOf":[{},{"items":{"minItems":-1}}]}`: "/anyOf/1/items/minItems must be a count",
		`{"$defs":{"a":{"maximum":"9"}}}`:          "/$defs/a/maximum must be a number",
		`{"required":[1],"enum":1}`:                "/required/0 must be a string",
	} {
		s := jsonscan.New([]byte(schema))
		_, flaw := Inspect(&s)
		if s.Finish() != nil || (flaw == nil) != (want == "") || flaw != nil && !strings.HasPrefix(flaw.Error(), want) {
			t.Errorf("%s: %v, %v; want %q", schema, flaw, s.Finish(), want)
		}
	}
}

func TestCheck(t *testing.T) {
	const tree = `{"type":"object","properties":{"kids":{"items":{"$ref":"#"}},"age":{"$ref":"#/$defs/age"}},"$defs":{"age":{"minimum":0}}}`
	for _, c := range []struct{ schema, arguments, want string }{
		{tree, `{"kids":[{"age":3}]}`, ""},
		{tree, `{"kids":[{"age":-3}]}`, `field "kids.age": minimum`},
		{`{"properties":{"a/b":{"enum":["x"]}}}`, `{"a/b":"y"}`, `field "a/b": enum`},
		{`{"properties":{"a":{"type":"string"}}}`, `{"a":null}`, `field "a": type: null has type "null"`},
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
		err := (&Checker{Schema: []byte(c.schema)}).Check([]byte(c.arguments))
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
	scalars := rapid.SampledFrom([]any{nil, true, "", "a", -1, 1, 1.5, 3})
	if depth == 0 {
		return scalars
	}
	return rapid.OneOf(scalars, rapid.SliceOfN(values(depth-1), 0, 2).AsAny(), rapid.MapOf(names, values(depth-1)).AsAny())
}

func TestWhatPassesQuicklyIsValid(t *testing.T) {
	passed := 0
	rapid.Check(t, func(t *rapid.T) {
		schema, _ := json.Marshal(schemas(2).Draw(t, "schema"))
		c := Checker{Schema: schema}
		for _, value := range rapid.SliceOfN(values(2), 20, 20).Draw(t, "values") {
			if arguments, _ := json.Marshal(value); c.Passes(arguments) {
				passed++
				if err := c.Check(arguments); err != nil {
					t.Fatalf("%s passes %s, but: %v", arguments, schema, err)
				}
			}
		}
	})
	if passed == 0 {
		t.Error("nothing passed, so nothing was compared")
	}
}

// No schema that is served can crash or hang the check, or make it say too much.
func FuzzChecker(f *testing.F) {
	f.Add(`{"properties":{"a":{"$ref":"#/properties/b"},"b":{"type":"string"}},"required":["a"]}`, `{"a":[1]}`)
	f.Add(`{"type":"object","additionalProperties":{"anyOf":[{"enum":[1]},{"items":{"maximum":2}}]}}`, `{"a":[1]}`)
	f.Add(fanOut(3), `{}`)
	f.Fuzz(func(t *testing.T, schema, arguments string) {
		s := jsonscan.New([]byte(schema))
		if _, flaw := Inspect(&s); flaw != nil || s.Finish() != nil || jsonscan.Validate([]byte(arguments)) != nil {
			return
		}
		c := Checker{Schema: []byte(schema)}
		c.Passes([]byte(arguments))
		if err := c.Check([]byte(arguments)); err != nil && len(err.Error()) > 4000 {
			t.Errorf("the error is %d bytes long", len(err.Error()))
		}
	})
}
