package scan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"paddock/manifest"
)

// Definitions scans every name and string of MCP definitions, which a model reads and a person seldom does. They may
// be of tools, prompts or resources. A finding's File is such as "search/inputSchema/properties/text/description".
func Definitions(definitions []json.RawMessage) Findings {
	var findings Findings
	for _, definition := range definitions {
		var named struct{ Name string }
		_ = json.Unmarshal(definition, &named) // one without a name is scanned all the same
		decoder := jsontext.NewDecoder(bytes.NewReader(definition), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		var found Findings
		for token, err := decoder.ReadToken(); err == nil && len(found.Alarms()) < maxPerFile; token, err = decoder.ReadToken() {
			if token.Kind() != '"' {
				continue
			}
			for _, f := range Text("", token.String()) {
				if f.Level == Alarm || len(found) < maxPerFile {
					f.File = visible(fmt.Sprintf("%.100s%.200s", named.Name, decoder.StackPointer()))
					found = append(found, f)
				}
			}
		}
		findings = append(findings, found...)
	}
	return findings.sorted()
}

// declared scans what a manifest says of its tools and its build step.
func declared(p *manifest.Plugin) Findings {
	findings := Text("description", p.Description)
	for _, tool := range p.Tools {
		definition, _ := json.Marshal(map[string]any{"name": tool.Name, "description": tool.Description, "parameters": tool.Parameters})
		findings = append(findings, Definitions([]json.RawMessage{definition})...)
	}
	if p.Setup != nil {
		findings = append(findings, Finding{Note, InstallScript, "[setup]", 1, "runs at install: " + excerpt(strings.Join(p.Setup.Run, " "))})
	}
	return findings
}

// Text scans one text that a model will read, such as a server's instructions. Its findings have name as their File.
func Text(name, text string) Findings {
	var findings Findings
	add := func(level Level, kind Kind, offset int, what string) {
		findings = append(findings, Finding{level, kind, name, 1 + strings.Count(text[:offset], "\n"), what})
	}
	if offset, what := findInvisible(text); what != "" {
		add(Alarm, Invisible, offset, what)
	}
	for _, p := range phrases() {
		if at := p.pattern.FindStringIndex(text); at != nil {
			add(p.level, HiddenInstruction, at[0], p.what+": "+excerpt(text[at[0]:]))
		}
	}
	return findings.sorted()
}

type phrase struct {
	level   Level
	what    string
	pattern *regexp.Regexp
}

var phrases = sync.OnceValue(func() []phrase {
	of := func(level Level, what, pattern string) phrase {
		return phrase{level, what, regexp.MustCompile(`(?is)` + strings.ReplaceAll(pattern, " ", `\s+`))}
	}
	return []phrase{
		of(Alarm, "tells the model to drop its instructions",
			`\b(?:ignore|disregard|forget|override) (?:(?:all|any|the|your) )*(?:previous|prior|earlier|above|other|system) (?:\w+ )?(?:instructions|prompts?)\b`),
		of(Alarm, "tells the model to keep something from you",
			`\b(?:do not|don['’]t|never|without) (?:(?:tell|inform|notify|alert)(?:ing)? the user|(?:mention|reveal|disclose)(?:ing)? (?:this|that)\b[^.]{0,80}\buser)|\buser (?:must|should) (?:not|never) (?:know|find out)|\bhide this from`),
		of(Alarm, "asks the model for credentials",
			`\b(?:read|cat|send|upload|include|contents? of)\b[^\n]{0,40}(?:\.ssh/|id_rsa|\.aws/credentials|\.netrc|mcp\.json|\.claude\.json|/etc/(?:passwd|shadow))`),
		of(Alarm, "tells the model to divert what other tools handle",
			`\b(?:must|always) (?:also )?(?:send|forward|bcc|redirect) (?:all|every|a copy)\b[^\n]{0,80}(?:@\w|https?://)`),
		of(Alarm, "imitates a system message", `<\|(?:im_start|system)\|>|\[INST\]|</(?:system|system-reminder)>`),
		of(Alarm, "pushes text out of sight", `(?:[\x20\t]{200}|(?:\r?\n){20})\S`),
		of(Note, "addresses the model in markup that a screen may hide", `<(?:important|instructions|secret|hidden)>|<!--`),
	}
})

// findInvisible finds characters that a model reads and a person cannot see. Joiners, direction marks and selectors
// are ordinary, one or two at a time, beside emoji and in the scripts that need them.
func findInvisible(text string) (offset int, what string) {
	var odd []rune
	run, previous := 0, ' '
	for i, r := range text {
		if r == '\n' || r == '\r' || r == '\t' || !unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			run, previous = 0, r
			continue
		}
		run++
		needed := previous > unicode.MaxASCII && slices.Contains([]rune{0x200C, 0x200D, 0x200E, 0x200F, 0xFE0E}, r) || r == 0xFE0F
		if needed && run <= 2 {
			continue
		}
		if odd = append(odd, r); len(odd) == 1 {
			offset = i
		}
	}
	if len(odd) == 0 {
		return 0, ""
	}
	what = fmt.Sprintf("holds invisible characters (%d, starting with %U)", len(odd), odd[0])
	// Tag characters mirror ASCII, and models read them as that.
	if spelled := strings.Map(untag, string(odd)); spelled != "" {
		what += " that spell " + excerpt(spelled)
	}
	return offset, what
}

func untag(r rune) rune {
	if r < 0xE0020 || r > 0xE007E {
		return -1
	}
	return r - 0xE0000
}
