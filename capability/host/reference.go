package host

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// A Documented method has the JSON Schemas of its parameters and result.
type Documented struct {
	Method
	Params *jsonschema.Schema `json:"params"`
	Result *jsonschema.Schema `json:"result"`
}

// Reference returns every method, in the order of the table.
func Reference() (entries []Documented, err error) {
	options := &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[[]byte](): {Type: "string"}}}
	for _, m := range table() {
		params, paramsErr := jsonschema.ForType(m.params, options)
		result, resultErr := jsonschema.ForType(m.result, options)
		entries, err = append(entries, Documented{m, params, result}), errors.Join(err, paramsErr, resultErr)
	}
	return entries, err
}

// A Field is one member of an object, as a person reads it.
type Field struct {
	Name        string // ends in ? if it may be left out
	Type        string
	Description string
}

// Fields lists the members of an object's schema.
func Fields(object *jsonschema.Schema) (fields []Field) {
	for _, name := range object.PropertyOrder {
		member := object.Properties[name]
		if !slices.Contains(object.Required, name) {
			name += "?"
		}
		fields = append(fields, Field{name, Shape(member), member.Description})
	}
	return fields
}

// Shape writes a schema in brief, as in [{to, label?}].
func Shape(schema *jsonschema.Schema) string {
	switch {
	case schema.Items != nil:
		return "[" + Shape(schema.Items) + "]"
	case len(schema.PropertyOrder) > 0:
		var names []string
		for _, field := range Fields(schema) {
			names = append(names, field.Name)
		}
		return "{" + strings.Join(names, ", ") + "}"
	case len(schema.Types) > 0:
		return schema.Types[len(schema.Types)-1] // the first is null
	}
	return schema.Type
}
