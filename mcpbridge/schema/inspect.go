// Package schema judges the JSON Schemas of tools, and arguments by them.
//
// [Inspect] says whether a schema is valid, cheaply enough to run on every
// tool at every start. A [Checker] checks arguments: plain ones straight from
// their bytes, and all others with the jsonschema library.
package schema

import (
	"fmt"
	"strconv"

	"paddock/mcpbridge/jsonscan"
)

// A shape is what JSON Schema requires of a keyword's value.
type shape int

const (
	anything shape = iota
	aSchema
	schemaOrList
	schemaList
	schemaMap
	typeNames
	stringList
	aList
	aString
	aNumber
	aBound // a number; a boolean in draft 4
	aCount
	aBool
)

func shapeOf(keyword []byte) shape {
	switch string(keyword) {
	case "additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems",
		"propertyNames", "contains", "not", "if", "then", "else":
		return aSchema
	case "items":
		return schemaOrList
	case "allOf", "anyOf", "oneOf", "prefixItems":
		return schemaList
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
		return schemaMap
	case "type":
		return typeNames
	case "required":
		return stringList
	case "enum", "examples":
		return aList
	case "title", "description", "pattern", "format", "$ref", "$id", "$schema", "$comment":
		return aString
	case "minimum", "maximum", "multipleOf":
		return aNumber
	case "exclusiveMinimum", "exclusiveMaximum":
		return aBound
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains", "maxContains":
		return aCount
	case "uniqueItems", "deprecated", "readOnly", "writeOnly":
		return aBool
	}
	return anything
}

// A Flaw is a place where a schema breaks the rules of JSON Schema.
type Flaw struct {
	Path string // a JSON pointer, without escapes
	Want string
}

func (f *Flaw) Error() string { return fmt.Sprintf("%.200s must be %s", f.Path, f.Want) }

// Inspect consumes a schema object. It returns the value of its "type", if it
// has one, and its first flaw.
func Inspect(s *jsonscan.Scanner) (declared []byte, flaw *Flaw) {
	for keyword := range s.Members() {
		start := s.Mark()
		if found := inspect(s, shapeOf(keyword)); found != nil && flaw == nil {
			flaw = found.under(string(keyword))
		}
		if string(keyword) == "type" {
			declared = s.Since(start)
		}
	}
	return declared, flaw
}

func inspect(s *jsonscan.Scanner, want shape) *Flaw {
	kind := s.Kind()
	switch want {
	case aSchema:
		if kind != jsonscan.KindObject {
			return require(kind == jsonscan.KindBool, "a schema")
		}
		_, flaw := Inspect(s)
		return flaw
	case schemaOrList:
		if kind == jsonscan.KindArray {
			return inspectElements(s, aSchema)
		}
		return inspect(s, aSchema)
	case schemaList:
		return inspectElements(s, aSchema)
	case stringList:
		return inspectElements(s, aString)
	case schemaMap:
		return inspectMembers(s)
	case typeNames:
		if kind == jsonscan.KindArray {
			return inspectElements(s, typeNames)
		}
		return require(typeNamed(s.Value()) != 0, "one of string, number, integer, boolean, array, object and null")
	default:
		return inspectPlain(s, want)
	}
}

func inspectPlain(s *jsonscan.Scanner, want shape) *Flaw {
	switch kind := s.Kind(); want {
	case aList:
		return require(kind == jsonscan.KindArray, "an array")
	case aString:
		return require(kind == jsonscan.KindString, "a string")
	case aNumber:
		return require(kind == jsonscan.KindNumber, "a number")
	case aBound:
		return require(kind == jsonscan.KindNumber || kind == jsonscan.KindBool, "a number")
	case aCount:
		return require(kind == jsonscan.KindNumber && s.Peek() != '-', "a count")
	case aBool:
		return require(kind == jsonscan.KindBool, "true or false")
	default:
		return nil
	}
}

func inspectElements(s *jsonscan.Scanner, want shape) (flaw *Flaw) {
	if s.Kind() != jsonscan.KindArray {
		return &Flaw{Want: "an array"}
	}
	for i := range s.Elements() {
		if found := inspect(s, want); found != nil && flaw == nil {
			flaw = found.under(strconv.Itoa(i))
		}
	}
	return flaw
}

func inspectMembers(s *jsonscan.Scanner) (flaw *Flaw) {
	if s.Kind() != jsonscan.KindObject {
		return &Flaw{Want: "an object"}
	}
	for name := range s.Members() {
		if found := inspect(s, aSchema); found != nil && flaw == nil {
			flaw = found.under(string(name))
		}
	}
	return flaw
}

func require(ok bool, want string) *Flaw {
	if ok {
		return nil
	}
	return &Flaw{Want: want}
}

func (f *Flaw) under(step string) *Flaw {
	f.Path = "/" + step + f.Path
	return f
}

// kindInteger extends scan's kinds with the one type that JSON itself lacks.
const kindInteger = jsonscan.KindObject << 1

func typeNamed(value []byte) jsonscan.Kind {
	switch string(jsonscan.Text(value)) {
	case "null":
		return jsonscan.KindNull
	case "boolean":
		return jsonscan.KindBool
	case "number":
		return jsonscan.KindNumber
	case "integer":
		return kindInteger
	case "string":
		return jsonscan.KindString
	case "array":
		return jsonscan.KindArray
	case "object":
		return jsonscan.KindObject
	}
	return 0
}
