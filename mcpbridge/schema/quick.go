package schema

import (
	"bytes"
	"math"
	"strconv"

	"paddock/mcpbridge/jsonscan"
)

// A rule is the commonest keywords of a schema, in a form that can pass a value
// without decoding it or allocating. It only ever says "certainly valid":
// what it does not pass goes to the library, which has the last word.
type rule struct {
	kinds      jsonscan.Kind // none if the schema says more than a rule can
	choices    map[string]bool
	min, max   float64
	anyOf      []*rule
	items      *rule
	properties map[string]property
	others     *rule
	required   uint64 // the bits of the required properties
}

type property struct {
	rule *rule
	bit  uint64
}

// compileRule consumes a schema. A nil rule passes everything.
func compileRule(s *jsonscan.Scanner) *rule {
	if s.Kind() != jsonscan.KindObject {
		if string(s.Value()) == "true" {
			return nil
		}
		return &rule{}
	}
	r := &rule{kinds: math.MaxUint8, min: math.Inf(-1), max: math.Inf(1), properties: map[string]property{}}
	var required []byte
	understood := true
	for keyword := range s.Members() {
		if string(keyword) == "required" {
			required = s.Value()
		} else if !r.learn(string(keyword), s) {
			understood = false
		}
	}
	if !understood || !r.require(required) {
		return &rule{}
	}
	return r
}

// learn adds a keyword to r, and reports whether it could.
func (r *rule) learn(keyword string, s *jsonscan.Scanner) bool {
	switch keyword {
	case "type":
		names := s.Value()
		r.kinds = typeNamed(names)
		for _, name := range jsonscan.Split(names) {
			r.kinds |= typeNamed(name)
		}
	case "enum":
		r.choices = map[string]bool{}
		for range s.Elements() {
			r.choices[string(s.Value())] = true
		}
	case "minimum":
		r.min = number(s.Value())
	case "maximum":
		r.max = number(s.Value())
	case "anyOf":
		for range s.Elements() {
			r.anyOf = append(r.anyOf, compileRule(s))
		}
		return r.anyOf != nil
	case "items":
		r.items = compileRule(s)
	case "properties":
		for name := range s.Members() {
			r.properties[string(name)] = property{rule: compileRule(s)}
		}
	case "additionalProperties":
		r.others = compileRule(s)
	case "title", "description", "default", "examples", "format", "deprecated", "readOnly", "writeOnly",
		"$schema", "$comment", "$defs", "definitions":
	default:
		return false
	}
	return true
}

// require gives each required property a bit, and reports whether there were enough.
func (r *rule) require(list []byte) bool {
	for i, quoted := range jsonscan.Split(list) {
		name := string(jsonscan.Text(quoted))
		p, declared := r.properties[name]
		if !declared || i >= 64 {
			return false
		}
		p.bit |= 1 << i
		r.required |= p.bit
		r.properties[name] = p
	}
	return true
}

func (r *rule) passesBytes(value []byte) bool {
	s := jsonscan.New(value)
	return r.passes(&s)
}

// passes consumes a value if it passes; otherwise it abandons s.
func (r *rule) passes(s *jsonscan.Scanner) bool {
	if r == nil {
		s.Value()
		return true
	}
	start, kind := s.Mark(), s.Kind()
	var ok bool
	switch {
	case kind == jsonscan.KindNumber:
		ok = r.passesNumber(s.Value())
	case r.kinds&kind == 0:
	case kind == jsonscan.KindObject:
		ok = r.passesObject(s)
	case kind == jsonscan.KindArray:
		ok = r.passesArray(s)
	default:
		ok = s.Value() != nil
	}
	return ok && r.passesAlternatives(s.Since(start))
}

func (r *rule) passesNumber(value []byte) bool {
	if r.kinds&jsonscan.KindNumber == 0 && (r.kinds&kindInteger == 0 || bytes.ContainsAny(value, ".eE")) {
		return false
	}
	n := number(value)
	return r.min <= n && n <= r.max
}

func (r *rule) passesObject(s *jsonscan.Scanner) bool {
	var present uint64
	for name := range s.Members() {
		p, declared := r.properties[string(name)]
		if !declared {
			p.rule = r.others
		}
		if !p.rule.passes(s) {
			return false
		}
		present |= p.bit
	}
	return present == r.required
}

func (r *rule) passesArray(s *jsonscan.Scanner) bool {
	for range s.Elements() {
		if !r.items.passes(s) {
			return false
		}
	}
	return true
}

func (r *rule) passesAlternatives(value []byte) bool {
	if r.choices != nil && !r.choices[string(value)] {
		return false
	}
	for _, alternative := range r.anyOf {
		if alternative.passesBytes(value) {
			return true
		}
	}
	return r.anyOf == nil
}

// number returns the float nearest to a JSON number, however large that is.
func number(value []byte) float64 {
	n, _ := strconv.ParseFloat(string(value), 64) // out of range gives an infinity
	return max(-math.MaxFloat64, min(n, math.MaxFloat64))
}

const kindInteger = jsonscan.KindObject << 1

func typeNamed(value []byte) jsonscan.Kind {
	return map[string]jsonscan.Kind{"null": jsonscan.KindNull, "boolean": jsonscan.KindBool, "number": jsonscan.KindNumber, "integer": kindInteger,
		"string": jsonscan.KindString, "array": jsonscan.KindArray, "object": jsonscan.KindObject}[string(jsonscan.Text(value))]
}
