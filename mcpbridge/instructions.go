package mcpbridge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

const (
	// claudeCodeRoom is how much of one server's instructions Claude Code shows
	// its model, in UTF-16 units. Other harnesses show all.
	claudeCodeRoom = 4096
	// instructionsURI, with a plugin's name, is where the model can read what did not fit.
	instructionsURI = "paddock://instructions/"
	sectionBreak    = "\n\n"
)

// A section is one plugin's instructions.
type section struct{ plugin, heading, text string }

func (c *catalog) sections(options *Options) (sections []section) {
	for _, r := range c.routes {
		switch text, last := r.server.Load().Definitions.Instructions, len(sections)-1; {
		case text == "":
		case last >= 0 && sections[last].plugin == r.plugin:
			sections[last].text += sectionBreak + text
		case options.Only:
			sections = append(sections, section{r.plugin, "", text})
		default:
			heading := fmt.Sprintf("# From plugin %s, whose tools begin %s", r.plugin, strings.Join(c.tools.prefixes(r.plugin), " or "))
			sections = append(sections, section{r.plugin, heading + sectionBreak, text})
		}
	}
	return sections
}

// instructions returns the plugins' instructions as one text for a harness.
func (b *Bridge) instructions(harness string) string {
	sections := b.catalog.Load().sections(&b.options)
	var texts []string
	room := claudeCodeRoom
	if b.options.Notice != nil {
		if notice := b.options.Notice(); notice != "" {
			texts, room = append(texts, notice), room-width(notice+sectionBreak)
		}
	}
	if harness == "claude-code" {
		for _, plugin := range share(sections, room) {
			go b.log(plugin, "its instructions are cut short, since Claude Code shows %d characters for all plugins together; the model is told to read the rest at %s",
				claudeCodeRoom, instructionsURI+plugin)
		}
	}
	for _, s := range sections {
		texts = append(texts, s.heading+s.text)
	}
	return strings.Join(texts, sectionBreak)
}

// share cuts the longest sections until all fit the room, and returns their plugins.
func share(sections []section, room int) (cut []string) {
	size := func(s *section) int { return width(s.heading + s.text + sectionBreak) }
	shortestFirst := make([]*section, len(sections))
	for i := range sections {
		shortestFirst[i] = &sections[i]
	}
	slices.SortStableFunc(shortestFirst, func(a, b *section) int { return cmp.Compare(size(a), size(b)) })
	for i, s := range shortestFirst {
		if allowed := room / (len(sections) - i); size(s) > allowed {
			s.cutTo(allowed)
			cut = append(cut, s.plugin)
		}
		room -= size(s)
	}
	return cut
}

func (s *section) cutTo(size int) {
	notice := "[Cut to fit. Read all of it in the resource " + instructionsURI + s.plugin + "]"
	left := size - width(s.heading+"\n"+notice+sectionBreak)
	if left < 0 { // with dozens of plugins, there is room for the address alone
		s.heading, s.text = "", "Read "+instructionsURI+s.plugin
		return
	}
	end := strings.IndexFunc(s.text, func(r rune) bool { left -= utf16.RuneLen(r); return left < 0 })
	s.text = s.text[:end] + "\n" + notice
}

func width(text string) int { return len(utf16.Encode([]rune(text))) }

// readInstructions returns a plugin's whole instructions, if uri is their address.
func (b *Bridge) readInstructions(uri string) (reply wire.Reply, found bool) {
	if plugin, ok := strings.CutPrefix(uri, instructionsURI); ok {
		for _, s := range b.catalog.Load().sections(&b.options) {
			if s.plugin == plugin {
				content := jsonscan.Object{}.SetText("uri", uri).SetText("mimeType", "text/markdown").SetText("text", s.text)
				reply.Set("contents", jsonscan.Join([]json.RawMessage{content.JSON()}))
				return reply, true
			}
		}
	}
	return reply, false
}
