package web

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

type object = map[string]any

func (c *call) openAPI(none) (object, error) {
	failed, err := schemaOf(reflect.TypeFor[failure]())
	if err != nil {
		return nil, err
	}
	paths := map[string]object{}
	for _, r := range routes() {
		path, inAPI := strings.CutPrefix(r.path, apiPath)
		if !inAPI {
			continue
		}
		if paths[path] == nil {
			paths[path] = object{}
		}
		if paths[path][strings.ToLower(r.method)], err = r.describe(path); err != nil {
			return nil, err
		}
	}
	return object{
		"openapi": "3.1.0",
		"info":    object{"title": "Paddock", "version": c.options.Version},
		"servers": []object{{"url": c.URL() + apiPath}},
		"paths":   paths,
		"components": object{
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer", "description": "From `paddock token create`."}},
			"responses":       object{"failure": object{"description": "Why it failed", "content": jsonContent(failed)}},
		},
	}, nil
}

func (r route) describe(path string) (object, error) {
	in, err := schemaOf(r.in)
	if err != nil {
		return nil, err
	}
	out, err := schemaOf(r.out)
	if err != nil {
		return nil, err
	}
	id, parameters := strings.ToLower(r.method), []object{}
	for segment := range strings.SplitSeq(path[1:], "/") {
		name := strings.Trim(segment, "{}")
		if id += "_" + strings.NewReplacer(".", "_", "-", "_").Replace(name); name != segment {
			parameters = append(parameters, object{"name": name, "in": "path", "required": true, "schema": object{"type": "string"}})
		}
	}
	operation := object{
		"operationId": id, "summary": r.summary, "security": []object{{"token": []string{r.scope}}},
		"responses": object{
			"200":     object{"description": "Done", "content": jsonContent(out)},
			"default": object{"$ref": "#/components/responses/failure"},
		},
	}
	if r.scope == public {
		operation["security"] = []object{}
	}
	if r.upload {
		operation["requestBody"] = object{"required": true, "content": object{"application/octet-stream": object{}}}
	}
	if r.inQuery() {
		for _, name := range slices.Sorted(maps.Keys(in.Properties)) {
			parameters = append(parameters, object{"name": name, "in": "query", "required": slices.Contains(in.Required, name), "schema": in.Properties[name]})
		}
	} else if len(in.Properties) > 0 {
		operation["requestBody"] = object{"required": len(in.Required) > 0, "content": jsonContent(in)}
	}
	operation["parameters"] = parameters
	return operation, nil
}

func schemaOf(t reflect.Type) (*jsonschema.Schema, error) {
	return jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {},
	}})
}

func jsonContent(schema *jsonschema.Schema) object {
	return object{"application/json": object{"schema": schema}}
}
