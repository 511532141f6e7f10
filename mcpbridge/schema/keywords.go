package schema

import (
	"bytes"
	"strings"

	"paddock/mcpbridge/jsonscan"
)

// keyword consumes a keyword's value, and judges it. whole is at the start of the schema that has it.
func (m *mender) keyword(s *jsonscan.Scanner, keyword []byte, whole jsonscan.Scanner) fix {
	switch kind := s.Kind(); string(keyword) {
	case "additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems",
		"propertyNames", "contains", "not", "if", "then", "else":
		return m.schema(s)
	case "items":
		return m.items(s)
	case "allOf", "anyOf", "oneOf", "prefixItems":
		return m.schemas(s)
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
		return m.namedSchemas(s, keyword)
	case "$ref":
		return m.reference(s.Value())
	case "type":
		return require(isType(s.Value()), "one of string, number, integer, boolean, array, object and null")
	case "required":
		return require(isArrayOf(s.Value(), isString), "an array of names")
	case "enum":
		return require(isFilledArray(s.Value()), "an array that is not empty")
	case "examples":
		return require(kind == jsonscan.KindArray, "an array")
	case "pattern":
		return require(kind == jsonscan.KindString && (!m.strict || portablePattern(jsonscan.Text(s.Value()))), "a regular expression")
	case "title", "description", "format", "$id", "$schema", "$comment":
		return require(kind == jsonscan.KindString, "a string")
	case "minimum", "maximum", "multipleOf":
		return require(kind == jsonscan.KindNumber, "a number")
	case "exclusiveMinimum":
		return exclusiveBound(s.Value(), "minimum", whole)
	case "exclusiveMaximum":
		return exclusiveBound(s.Value(), "maximum", whole)
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains", "maxContains":
		return require(kind == jsonscan.KindNumber && s.Peek() != '-', "a count")
	case "uniqueItems", "deprecated", "readOnly", "writeOnly":
		return require(kind == jsonscan.KindBool, "true or false")
	}
	return require(!m.strict || portableKeyword(keyword, s, whole), "left out, for some validators")
}

// items turns the tuples of older drafts into a choice, which every draft can read.
func (m *mender) items(s *jsonscan.Scanner) fix {
	if s.Kind() != jsonscan.KindArray {
		return m.schema(s)
	}
	start := s.Mark()
	f := m.schemas(s)
	if f.flaw == nil {
		f = fix{&Flaw{Want: "one schema"}, s.Since(start)}
	}
	f.value = jsonscan.Object{}.Set("anyOf", f.value).JSON()
	return f
}

func (m *mender) namedSchemas(s *jsonscan.Scanner, keyword []byte) fix {
	if s.Kind() != jsonscan.KindObject {
		return require(false, "an object")
	}
	return mendMembers(s, func(name []byte) fix {
		switch {
		case m.strict && string(keyword) == "patternProperties" && !portablePattern(name):
			return require(false, "a regular expression")
		case m.depth > 1 || string(keyword) != "properties" || s.Kind() != jsonscan.KindBool:
			return m.schema(s)
		case string(s.Value()) == "true": // MCP wants an object for each of a tool's own properties
			return fix{&Flaw{Want: "an object"}, []byte("{}")}
		}
		return require(false, "an object")
	})
}

func (m *mender) reference(value []byte) fix {
	reference := string(jsonscan.Text(value))
	if m.strict {
		return m.portableReference(reference)
	}
	elsewhere := reference != "" && !strings.HasPrefix(reference, "#/") // by an anchor or an address
	found := elsewhere || jsonscan.KindOf(m.resolve(reference))&(jsonscan.KindObject|jsonscan.KindBool) != 0
	return require(found, "a pointer to a schema that exists")
}

// exclusiveBound turns draft 4's flag, which qualifies another keyword, into a bound of its own.
func exclusiveBound(value []byte, qualified string, whole jsonscan.Scanner) fix {
	f := require(jsonscan.KindOf(value) == jsonscan.KindNumber, "a number")
	if string(value) == "true" {
		if bound := whole.Object(nil).Get(qualified); jsonscan.KindOf(bound) == jsonscan.KindNumber {
			f.value = bound
		}
	}
	return f
}

func isString(value []byte) bool { return jsonscan.KindOf(value) == jsonscan.KindString }

func isType(value []byte) bool {
	return isTypeName(value) || isFilledArray(value) && isArrayOf(value, isTypeName)
}

func isTypeName(value []byte) bool {
	switch string(jsonscan.Text(value)) {
	case "null", "boolean", "number", "integer", "string", "array", "object":
		return true
	}
	return false
}

func isFilledArray(value []byte) bool {
	return jsonscan.KindOf(value) == jsonscan.KindArray && len(bytes.TrimSpace(value[1:])) > len("]")
}

func isArrayOf(value []byte, is func([]byte) bool) bool {
	ok, s := true, jsonscan.New(value)
	for range s.Elements() {
		ok = is(s.Value()) && ok
	}
	return ok && s.Finish() == nil
}
