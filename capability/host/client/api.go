package client

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"paddock/capability/host"
)

// api is the table of methods, as every language needs it.
type api struct {
	methods []method
	objects []*object // each comes after those that it holds
}

type method struct {
	name, doc      string
	params, result *object // nil if it has none
}

// An object is a named JSON object.
type object struct {
	name            string
	fields          []field
	given, returned bool // by some method, at any depth
}

type field struct {
	name, goName, doc string
	optional          bool
	typ               reflect.Type
}

func describe() (a api) {
	for _, m := range host.Methods() {
		doc := m.Summary
		if m.Capability != "" {
			doc += " Needs " + m.Capability + "."
		}
		params, result := m.Types()
		a.methods = append(a.methods, method{m.Name, doc, a.add(params, true), a.add(result, false)})
	}
	return a
}

// add notes the objects within a type, and returns the outermost.
func (a *api) add(t reflect.Type, given bool) *object {
	if t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer {
		return a.add(t.Elem(), given)
	} else if t.Kind() != reflect.Struct || t == reflect.TypeFor[time.Time]() || t == reflect.TypeFor[host.Nothing]() {
		return nil
	}
	o := &object{name: t.Name()}
	for _, f := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			a.add(f.Type, given)
			o.fields = append(o.fields, field{name, f.Name, f.Tag.Get("jsonschema"), strings.Contains(options, "omit"), f.Type})
		}
	}
	if i := slices.IndexFunc(a.objects, func(other *object) bool { return other.name == o.name }); i >= 0 {
		o = a.objects[i]
	} else {
		a.objects = append(a.objects, o)
	}
	o.given, o.returned = o.given || given, o.returned || !given
	return o
}

func (o *object) hasRequired() bool {
	return slices.ContainsFunc(o.fields, func(f field) bool { return !f.optional })
}

// notation is how a language writes JSON's types. list and mapping have a place for the item's.
type notation struct{ text, bytes, time, integer, boolean, list, mapping string }

func (n notation) of(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return n.time
	case t == reflect.TypeFor[[]byte]():
		return n.bytes
	case kind == reflect.Pointer:
		return n.of(t.Elem())
	case kind == reflect.Slice:
		return strings.Replace(n.list, "ITEM", n.of(t.Elem()), 1)
	case kind == reflect.Map:
		return strings.Replace(n.mapping, "ITEM", n.of(t.Elem()), 1)
	case kind == reflect.String:
		return n.text
	case kind == reflect.Bool:
		return n.boolean
	case kind == reflect.Int || kind == reflect.Int64:
		return n.integer
	}
	return t.Name()
}

// snakeName turns fs.writeData into fs_write_data.
func (m method) snakeName() string {
	var name strings.Builder
	for _, r := range strings.ReplaceAll(m.name, ".", "_") {
		if 'A' <= r && r <= 'Z' {
			name.WriteByte('_')
		}
		name.WriteRune(r)
	}
	return strings.ToLower(name.String())
}
