package schema

import (
	"bytes"
	"encoding/json"
	"slices"

	"paddock/mcpbridge/jsonscan"
)

// harnessArgument is the one that Gemini CLI adds to every call.
const harnessArgument = "wait_for_previous"

// adapt undoes what harnesses and models do to a value that was meant to fit a
// schema: "5" for 5, null for a field that is left out, and a required field left
// to its default. It follows only properties and items.
func adapt(value []byte, schema jsonscan.Object) []byte {
	if text := jsonscan.Text(value); text != nil && !admits(schema, "string") && jsonscan.Validate(text) == nil {
		value = jsonscan.Flatten(slices.Clone(bytes.TrimSpace(text)))
	}
	switch jsonscan.KindOf(value) {
	case jsonscan.KindObject:
		s := jsonscan.New(value)
		if members := s.Object(nil); s.Finish() == nil && schema.Get("properties") != nil {
			return adaptMembers(members, schema).JSON()
		}
	case jsonscan.KindArray:
		if items := jsonscan.Parse(schema.Get("items")); items != nil {
			elements := jsonscan.Split(value)
			for i, element := range elements {
				elements[i] = adapt(element, items)
			}
			return jsonscan.Join(elements)
		}
	}
	return value
}

func adaptMembers(members, schema jsonscan.Object) (adapted jsonscan.Object) {
	properties, required := jsonscan.Parse(schema.Get("properties")), textsOf(schema.Get("required"))
	for _, m := range members {
		property := jsonscan.Parse(properties.Get(string(m.Name)))
		if string(m.Value) != "null" || admits(property, "null") || slices.Contains(required, string(m.Name)) {
			adapted = append(adapted, jsonscan.Member{Name: m.Name, Value: adapt(m.Value, property)})
		}
	}
	for _, name := range required {
		if fallback := jsonscan.Parse(properties.Get(name)).Get("default"); fallback != nil && adapted.Get(name) == nil {
			adapted = append(adapted, jsonscan.Member{Name: []byte(name), Value: jsonscan.Flatten(slices.Clone(fallback))})
		}
	}
	return adapted
}

// admits reports whether a schema may allow a type, to judge by "type", "enum" and "anyOf".
func admits(schema jsonscan.Object, typeName string) bool {
	if types := schema.Get("type"); types != nil {
		return slices.Contains(textsOf(types), typeName)
	} else if choices := jsonscan.Split(schema.Get("enum")); choices != nil {
		kind := map[string]jsonscan.Kind{"string": jsonscan.KindString, "null": jsonscan.KindNull}[typeName]
		return slices.ContainsFunc(choices, func(choice json.RawMessage) bool { return jsonscan.KindOf(choice) == kind })
	}
	options := jsonscan.Split(schema.Get("anyOf"))
	return options == nil || slices.ContainsFunc(options, func(option json.RawMessage) bool { return admits(jsonscan.Parse(option), typeName) })
}

// textsOf returns a string, or the strings of an array.
func textsOf(value []byte) (texts []string) {
	if text := jsonscan.Text(value); text != nil {
		return []string{string(text)}
	}
	for _, element := range jsonscan.Split(value) {
		texts = append(texts, string(jsonscan.Text(element)))
	}
	return texts
}
