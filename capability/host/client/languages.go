package client

import (
	"fmt"
	"reflect"
	"strings"
	"text/tabwriter"
)

func writeGo(w *writer, a api) {
	for _, m := range a.methods {
		group, verb, _ := strings.Cut(m.name, ".")
		name := strings.Replace(capitalized(group), "Fs", "FS", 1) + capitalized(verb)
		declared, passed := "", "struct{}{}"
		if m.params != nil {
			declared, passed = "params "+m.params.name, "params"
		}
		w.line("")
		w.wrap("// ", name+" "+strings.ToLower(m.doc[:1])+m.doc[1:])
		if m.result == nil {
			w.line("func %s(%s) error {\n\t_, err := call[struct{}](%q, %s)\n\treturn err\n}", name, declared, m.name, passed)
		} else {
			w.line("func %s(%s) (%s, error) {\n\treturn call[%[3]s](%q, %s)\n}", name, declared, m.result.name, m.name, passed)
		}
	}
	for _, o := range a.objects {
		w.line("\ntype %s struct {", o.name)
		for line := range strings.Lines(goFields(o)) {
			w.WriteString("\t" + line)
		}
		w.line("}")
	}
}

// goFields is aligned as gofmt would have it.
func goFields(o *object) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	for _, f := range o.fields {
		typ, tag, comment := notation{"string", "[]byte", "time.Time", "int", "bool", "[]ITEM", "map[string]ITEM"}.of(f.typ), f.name, ""
		if f.typ.Kind() == reflect.Pointer && o.given { // an empty value differs from none
			typ = "*" + typ
		}
		if f.optional {
			tag += ",omitzero"
		}
		if f.doc != "" {
			comment = "\t// " + f.doc
		}
		fmt.Fprintf(columns, "%s\t%s\t`json:%q`%s\n", f.goName, typ, tag, comment)
	}
	_ = columns.Flush() // a strings.Builder takes everything
	return text.String()
}

func capitalized(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// eachGroup writes an object for each first part of a name, with a member for each of its methods.
func eachGroup(w *writer, a api, opening string, member func(verb string, m method)) {
	last := ""
	for _, m := range a.methods {
		group, verb, _ := strings.Cut(m.name, ".")
		if group != last && last != "" {
			w.line("};")
		}
		if group != last {
			w.line("\n"+opening, group)
		}
		last = group
		member(verb, m)
	}
	w.line("};")
}

func writeJavaScript(w *writer, a api) {
	eachGroup(w, a, "export const %s = {", func(verb string, m method) { w.line("  %s: method(%q),", verb, m.name) })
}

func writeTypeScript(w *writer, a api) {
	eachGroup(w, a, "export const %s: {", func(verb string, m method) {
		params, result := "", "void"
		if m.params != nil {
			params = "params" + optionalMark(!m.params.hasRequired()) + ": " + m.params.name
		}
		if m.result != nil {
			result = m.result.name
		}
		w.line("  /** %s */\n  %s(%s): Promise<%s>;", inJSDoc(m.doc), verb, params, result)
	})
	types := notation{"string", "string", "string", "number", "boolean", "ITEM[]", "Record<string, ITEM>"}
	for _, o := range a.objects {
		w.line("\nexport interface %s {", o.name)
		for _, f := range o.fields {
			if f.doc != "" {
				w.line("  /** %s */", inJSDoc(f.doc))
			}
			w.line("  %s%s: %s;", f.name, optionalMark(f.optional), types.of(f.typ))
		}
		w.line("}")
	}
}

func optionalMark(optional bool) string {
	if optional {
		return "?"
	}
	return ""
}

// inJSDoc keeps a glob from ending its comment.
func inJSDoc(text string) string { return strings.ReplaceAll(text, "*/", `*\/`) }

func writePython(w *writer, a api) {
	types := notation{"str", "str", "str", "int", "bool", "list[ITEM]", "dict[str, ITEM]"}
	for _, o := range a.objects {
		if !o.returned && strings.HasSuffix(o.name, "Params") { // its fields become keyword arguments
			continue
		}
		w.line("\n\nclass %s(TypedDict):", o.name)
		for _, f := range o.fields {
			typ := types.of(f.typ)
			if f.optional {
				typ = "NotRequired[" + typ + "]"
			}
			w.wrap("    # ", f.doc)
			w.line("    %s: %s", f.name, typ)
		}
	}
	for _, m := range a.methods {
		writePythonFunction(w, m, types)
	}
}

func writePythonFunction(w *writer, m method, types notation) {
	var declared, passed string
	var fields []field
	if m.params != nil {
		declared, fields = "\n    *,\n", m.params.fields
	}
	for _, f := range fields {
		typ := types.of(f.typ)
		if f.optional {
			typ += " | None = None"
		}
		declared += fmt.Sprintf("    %s: %s,\n", f.name, typ)
		passed += fmt.Sprintf("        %s=%[1]s,\n", f.name)
	}
	result, keep := "None", ""
	if m.result != nil {
		result, keep = m.result.name, "result: "+m.result.name+" = "
	}
	w.line("\n\ndef %s(%s) -> %s:\n    \"\"\"", m.snakeName(), declared, result)
	w.wrap("    ", m.doc)
	for _, f := range fields {
		if f.doc != "" {
			w.wrap("    ", ":param "+f.name+": "+f.doc)
		}
	}
	w.line("    \"\"\"\n    %s_call(\n        %q,\n%s    )", keep, m.name, passed)
	if m.result != nil {
		w.line("    return result")
	}
}

func writeShell(w *writer, a api) {
	for _, m := range a.methods {
		w.line("")
		w.wrap("# ", m.doc)
		w.wrap("# ", shellFields("Takes", m.params)+shellFields("Gives", m.result))
		w.line("paddock_%s() { paddock_call %s \"$@\"; }", m.snakeName(), m.name)
	}
}

func shellFields(verb string, o *object) string {
	if o == nil {
		return ""
	}
	var names []string
	for _, f := range o.fields {
		names = append(names, f.name+optionalMark(f.optional))
	}
	return verb + " {" + strings.Join(names, ", ") + "}. "
}
