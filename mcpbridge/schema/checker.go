package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"paddock/mcpbridge/jsonscan"
)

// A Checker checks arguments against one schema, which it compiles when first
// needed. It is safe for concurrent use, and must not be copied.
type Checker struct {
	Schema []byte // valid, by [Mend]

	once    sync.Once
	full    *jsonschema.Resolved // nil if the schema cannot be enforced
	deepest int                  // how deep a value full can check in bounded time
}

// Check returns the arguments for the tool: as they are if they fit the schema,
// and else without what harnesses add or misspell. The error names the field at
// fault. A schema that cannot be compiled, or would take without end to apply, finds no fault.
func (c *Checker) Check(arguments []byte) ([]byte, error) {
	if c.validate(arguments) == nil {
		return arguments, nil
	}
	schema := jsonscan.Parse(c.Schema)
	members := jsonscan.Parse(arguments)
	if members.Get(harnessArgument) != nil && jsonscan.Parse(schema.Get("properties")).Get(harnessArgument) == nil {
		arguments = members.Delete(harnessArgument).JSON()
	}
	arguments = adapt(arguments, schema)
	return arguments, c.validate(arguments)
}

func (c *Checker) validate(arguments []byte) error {
	c.once.Do(c.compile)
	if c.full == nil {
		return nil
	}
	s := jsonscan.New(arguments)
	value, depth := decode(&s)
	if depth > c.deepest {
		return nil
	}
	if err := c.full.Validate(value); err != nil {
		return explain(err)
	}
	return nil
}

func (c *Checker) compile() {
	s := jsonscan.New(c.Schema)
	value, _ := decode(&s)
	root, ok := value.(map[string]any)
	if !ok {
		return
	}
	setDialect(root)
	c.deepest = deepestAffordable(root)
	var parsed jsonschema.Schema
	if text, err := json.Marshal(root); err == nil && json.Unmarshal(text, &parsed) == nil {
		c.full, _ = parsed.Resolve(nil) // nil if it cannot be compiled
	}
}

// setDialect picks the nearer of the two dialects that the library knows.
func setDialect(root map[string]any) {
	declared, _ := root["$schema"].(string)
	delete(root, "$schema")
	if strings.Contains(declared, "draft-0") {
		root["$schema"] = "http://json-schema.org/draft-07/schema#"
	}
}

// decode consumes a value, and also says how deep it nests. Unlike
// encoding/json, it takes numbers of any size.
func decode(s *jsonscan.Scanner) (value any, depth int) {
	nested := func() any {
		inner, innerDepth := decode(s)
		depth = max(depth, innerDepth+1)
		return inner
	}
	switch s.Kind() {
	case jsonscan.KindObject:
		object := map[string]any{}
		for name := range s.Members() {
			object[string(name)] = nested()
		}
		return object, depth
	case jsonscan.KindArray:
		array := []any{}
		for range s.Elements() {
			array = append(array, nested())
		}
		return array, depth
	case jsonscan.KindString:
		return string(jsonscan.Text(s.Value())), 0
	case jsonscan.KindNumber:
		n, _ := strconv.ParseFloat(string(s.Value()), 64) // one that is too large becomes infinite
		return min(max(n, -math.MaxFloat64), math.MaxFloat64), 0
	case jsonscan.KindBool:
		return string(s.Value()) == "true", 0
	default:
		s.Value()
		return nil, 0
	}
}

// explain turns the library's trail of schema locations into a field's path.
func explain(err error) error {
	var path []string
	for inner := errors.Unwrap(err); inner != nil; err, inner = inner, errors.Unwrap(inner) {
		location := strings.TrimSuffix(err.Error(), ": "+inner.Error())
		steps := strings.Split(location, "/")
		if last := len(steps) - 1; last > 0 && steps[last-1] == "properties" {
			path = append(path, unescapePointer(steps[last]))
		}
	}
	cause := shorten(strings.ReplaceAll(err.Error(), "<invalid reflect.Value>", "null"))
	if len(path) == 0 {
		return errors.New(cause)
	}
	return fmt.Errorf("field %q: %s", shorten(strings.Join(path, ".")), cause)
}

// shorten cuts out the middle of a text, which may quote a whole argument.
func shorten(text string) string {
	const keep = 200
	if len(text) <= 2*keep {
		return text
	}
	return strings.ToValidUTF8(text[:keep]+"…"+text[len(text)-keep:], "")
}
