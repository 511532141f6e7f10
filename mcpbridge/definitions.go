package mcpbridge

import (
	"encoding/json"

	"paddock/mcpbridge/jsonscan"
)

// Definitions are what a child offers, with each definition as the child wrote it.
type Definitions struct {
	Tools        []json.RawMessage `json:"tools,omitempty"`
	Prompts      []json.RawMessage `json:"prompts,omitempty"`
	Templates    []json.RawMessage `json:"templates,omitempty"`
	Resources    []json.RawMessage `json:"resources,omitempty"`
	Instructions string            `json:"instructions,omitempty"`
	Protocol     string            `json:"protocol,omitempty"` // the revision that it agreed to
	Features     Features          `json:"features,omitzero"`
	// Capabilities are those that it was told the harness has.
	Capabilities string `json:"told,omitempty"`
	// Fallbacks are what it offers to less able harnesses, if any of that differs. See [Definitions.WithFallbacks].
	Fallbacks []Definitions `json:"fallbacks,omitempty"`
	// Checked names the tools whose schemas come from a manifest. Their code leaves it to Paddock to check arguments.
	Checked []string `json:"-"`
}

// Features are what a child can do beside answering for its definitions.
type Features struct {
	Resources   bool `json:"resources,omitempty"` // it reads resources, listed or not
	Subscribe   bool `json:"subscribe,omitempty"`
	Completions bool `json:"completions,omitempty"`
	Logging     bool `json:"logging,omitempty"`
	Tasks       bool `json:"tasks,omitempty"`
	Initialize  bool `json:"initialize,omitempty"` // it is stateless, but takes a handshake too
}

// A Problem is a tool that cannot be served as its server defined it.
type Problem struct {
	Tool     string `json:"tool"`
	Withheld bool   `json:"withheld"` // if not, it is served repaired
	Reason   string `json:"reason"`
}

func (p Problem) String() string {
	verdict := "repaired"
	if p.Withheld {
		verdict = "withheld"
	}
	return "tool " + string(jsonscan.Quote(p.Tool)) + " is " + verdict + ": " + p.Reason
}

// Problems returns the tools that would be withheld or repaired, and why.
func (o Definitions) Problems() []Problem {
	_, problems := vetTools(o.Tools)
	return problems
}

// Describe returns the name and description in a definition, and whether it
// claims to change nothing.
func Describe(definition json.RawMessage) (name, description string, readOnly bool) {
	members := jsonscan.Parse(definition)
	hint := jsonscan.Parse(members.Get("annotations")).Get("readOnlyHint")
	return members.Text("name"), members.Text("description"), string(hint) == "true"
}

// ParseDefinitions reads Definitions from their JSON, several times faster than a decoder
// would. The definitions refer to data.
func ParseDefinitions(data []byte) (Definitions, error) {
	var o Definitions
	var rest jsonscan.Object
	lists := map[string]*[]json.RawMessage{"tools": &o.Tools, "prompts": &o.Prompts, "templates": &o.Templates, "resources": &o.Resources}
	s := jsonscan.New(data)
	for name := range s.Members() {
		if list := lists[string(name)]; list != nil && s.Kind() == jsonscan.KindArray {
			for range s.Elements() {
				*list = append(*list, s.Value())
			}
		} else {
			rest = append(rest, jsonscan.Member{Name: name, Value: s.Value()})
		}
	}
	if err := s.Finish(); err != nil {
		return Definitions{}, err
	}
	err := json.Unmarshal(rest.JSON(), &o)
	return o, err
}
