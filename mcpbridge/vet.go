package mcpbridge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/schema"
)

// A definition is a tool or prompt that is fit to be listed. One that is not
// would make a harness refuse the whole list, and so every other plugin's tools.
type definition struct {
	text        []byte
	name        string
	quotedName  []byte // as it stands in text
	nameAt      int
	inputSchema []byte
	looseOutput bool // it has an output schema that is not of an object
	taskOnly    bool // its server runs it only as a task
}

// A repair sets one member of a definition, or with no value drops it.
type repair struct {
	member string
	value  []byte
	reason string
}

// vetTools sorts a child's tools into those that can be served and problems.
func vetTools(tools []json.RawMessage) (fit []definition, problems []Problem) {
	fit = make([]definition, 0, len(tools))
	seen := make(map[string]bool, len(tools))
	for _, text := range tools {
		d, repairs, err := vet(text, true)
		if err == nil && seen[d.name] {
			err = errors.New("an earlier tool of the same server has that name")
		}
		if err != nil {
			problems = append(problems, Problem{Tool: d.name, Withheld: true, Reason: err.Error()})
			continue
		}
		for _, r := range repairs {
			problems = append(problems, Problem{Tool: d.name, Reason: r.reason})
		}
		fit, seen[d.name] = append(fit, d), true
	}
	return fit, problems
}

// vet returns a definition with any repairs made, or why it must be withheld.
func vet(text []byte, isTool bool) (definition, []repair, error) {
	e := examine(text, isTool)
	if e.err != nil || len(e.repairs) == 0 {
		return e.definition, nil, e.err
	}
	members := jsonscan.Parse(text)
	for _, r := range e.repairs {
		members = members.Set(r.member, r.value)
	}
	repaired := examine(members.JSON(), isTool)
	return repaired.definition, e.repairs, repaired.err
}

// An examination reads a definition in one pass, since every one is read at
// every start.
type examination struct {
	definition
	repairs []repair
	err     error
}

func examine(text []byte, isTool bool) examination {
	e := examination{definition: definition{text: text}}
	names := 0
	s := jsonscan.New(text)
	for member := range s.Members() {
		switch {
		case bytes.EqualFold(member, []byte("name")):
			names++
			if string(member) == "name" {
				e.nameAt, e.quotedName = s.Mark(), s.Value()
				e.name = string(jsonscan.Text(e.quotedName))
			}
		case isTool && string(member) == "inputSchema":
			e.readInputSchema(&s)
		case isTool && string(member) == "outputSchema":
			e.readOutputSchema(&s)
		case isTool && string(member) == "execution":
			e.readExecution(s.Value())
		case !wellTyped(&s, member):
			e.drop(string(member), "is of the wrong type")
		}
	}
	switch {
	case s.Finish() != nil:
		e.err = errors.New("its definition is not a JSON object")
	case names != 1 || e.name == "":
		e.err = errors.New("it must have exactly one name")
	case isTool && e.inputSchema == nil:
		e.repairs = append(e.repairs, repair{"inputSchema", []byte(`{"type":"object"}`), "it has no input schema, so it takes any object"})
	}
	return e
}

func (e *examination) readInputSchema(s *jsonscan.Scanner) {
	if kind := s.Kind(); kind != jsonscan.KindObject {
		if kind != jsonscan.KindNull {
			e.err = errors.New("its input schema is not a JSON object")
		}
		return
	}
	mended, flaw := schema.Mend(s.Value())
	e.inputSchema = mended
	if flaw != nil {
		e.repairs = append(e.repairs, repair{"inputSchema", mended, "its input schema is not valid JSON Schema: " + flaw.Error()})
	}
	switch declared := typeOf(mended); {
	case declared == nil:
		typed := jsonscan.Parse(mended).SetText("type", "object").JSON()
		e.repairs = append(e.repairs, repair{"inputSchema", typed, `its input schema lacks "type": "object", which is supplied`})
	case string(jsonscan.Text(declared)) != "object":
		e.err = fmt.Errorf(`its input schema is of type %.100s; it must be "object"`, declared)
	}
}

func (e *examination) readOutputSchema(s *jsonscan.Scanner) {
	if s.Kind() != jsonscan.KindObject {
		e.drop("outputSchema", "is not a JSON object")
		return
	}
	text := s.Value()
	if flaw := schema.Doubt(text); flaw != nil {
		e.drop("outputSchema", "might make a harness refuse every tool: "+flaw.Error())
	}
	e.looseOutput = string(jsonscan.Text(typeOf(text))) != "object"
}

func (e *examination) readExecution(value []byte) {
	if s := jsonscan.New(value); !membersWellTyped(&s, "") {
		e.drop("execution", "is of the wrong type")
	}
	e.taskOnly = bytes.Contains(value, []byte("required")) && jsonscan.Parse(value).Text("taskSupport") == "required"
}

func typeOf(schema []byte) []byte {
	var room [8]jsonscan.Member
	return jsonscan.ParseInto(room[:], schema).Get("type")
}

func (e *examination) drop(member, why string) {
	e.repairs = append(e.repairs, repair{member: member, reason: fmt.Sprintf("its %s is left out, since it %s", member, why)})
}

// wellTyped reports whether the next value has the type that the protocol gives
// to that member of a definition, or of its annotations, icons or arguments.
func wellTyped(s *jsonscan.Scanner, member []byte) bool {
	switch string(member) {
	case "name", "title", "description", "mimeType", "uri", "uriTemplate", "src":
		return s.Kind() == jsonscan.KindString
	case "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint", "required":
		return s.Kind() == jsonscan.KindBool
	case "size":
		return s.Kind() == jsonscan.KindNumber
	case "priority":
		priority, err := strconv.ParseFloat(string(s.Value()), 64)
		return err == nil && 0 <= priority && priority <= 1
	case "lastModified":
		text := string(jsonscan.Text(s.Value()))
		_, err := time.Parse(time.RFC3339, text)
		return err == nil && text[len("2006-01-02T15")] == ':' && !strings.Contains(text, ",") // Go is lenient about both
	case "taskSupport":
		return isOneOf(s, "required", "optional", "forbidden")
	case "theme":
		return isOneOf(s, "light", "dark")
	case "audience":
		return eachElement(s, func() bool { return isOneOf(s, "user", "assistant") })
	case "sizes":
		return eachElement(s, func() bool { return s.Kind() == jsonscan.KindString })
	case "_meta":
		return s.Kind() == jsonscan.KindObject
	case "annotations":
		return membersWellTyped(s, "")
	case "icons":
		return eachElement(s, func() bool { return membersWellTyped(s, "src") })
	case "arguments":
		return eachElement(s, func() bool { return membersWellTyped(s, "name") })
	}
	return true
}

func isOneOf(s *jsonscan.Scanner, choices ...string) bool {
	return slices.Contains(choices, string(jsonscan.Text(s.Value())))
}

func eachElement(s *jsonscan.Scanner, holds func() bool) bool {
	ok := s.Kind() == jsonscan.KindArray
	if ok {
		for range s.Elements() {
			ok = holds() && ok
		}
	}
	return ok
}

// membersWellTyped also wants the member that is named, if any is.
func membersWellTyped(s *jsonscan.Scanner, needed string) bool {
	ok, found := s.Kind() == jsonscan.KindObject, needed == ""
	if ok {
		for member := range s.Members() {
			ok, found = wellTyped(s, member) && ok, found || string(member) == needed
		}
	}
	return ok && found
}

// vetResource returns a resource or template fit to be listed, and its address,
// which is empty if it has none.
func vetResource(text []byte, addressMember string) (fit json.RawMessage, address string) {
	members := jsonscan.Parse(text)
	address = members.Text(addressMember)
	kept := slices.DeleteFunc(slices.Clone(members), func(m jsonscan.Member) bool {
		s := jsonscan.New(m.Value)
		return !wellTyped(&s, m.Name)
	})
	if len(kept) == len(members) && kept.Count(addressMember) == 1 && kept.Get("name") != nil {
		return text, address
	}
	if kept.Get("name") == nil {
		kept = kept.SetText("name", address)
	}
	return kept.SetText(addressMember, address).JSON(), address
}
