package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"paddock/manifest/plain"
)

// A console prints and asks. Whatever it prints is made plain first, since much of it is a plugin's words.
type console struct {
	stdin, stdout, stderr *os.File
	answers               *bufio.Reader
	json                  bool
	lost                  error // why something could not be printed, which fails the command
}

func newConsole(stdin, stdout, stderr *os.File) console {
	return console{stdin: stdin, stdout: stdout, stderr: stderr, answers: bufio.NewReader(stdin)}
}

// say prints a line for a person. With --json that goes to stderr, to keep stdout for the facts.
func (c *console) say(format string, args ...any) {
	c.print(c.prose(), plain.Text(fmt.Sprintf(format, args...))+"\n")
}

func (c *console) print(to *os.File, text string) {
	if _, err := io.WriteString(to, text); err != nil {
		c.lost = err
	}
}

func (c *console) prose() *os.File {
	if c.json {
		return c.stderr
	}
	return c.stdout
}

func (c *console) warn(format string, args ...any) {
	fmt.Fprintln(c.stderr, "paddock: "+plain.Text(fmt.Sprintf(format, args...)))
}

// report prints facts as JSON if that was asked for, and otherwise has them told.
func (c *console) report(facts any, tell func()) error {
	if !c.json {
		tell()
		return nil
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(facts); err != nil {
		return err
	}
	_, err := io.WriteString(c.stdout, escapeInvisible(encoded.String()))
	return err
}

// escapeInvisible escapes what JSON allows in a string and a terminal would obey. The value stays the same.
func escapeInvisible(document string) string {
	var escaped strings.Builder
	for _, r := range document {
		if r == '\n' || unicode.IsGraphic(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}

// table prints rows in aligned columns, each cell on one line.
func (c *console) table(indent string, rows [][]string) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(columns, plain.Line(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	columns.Flush()
	var trimmed strings.Builder
	for line := range strings.Lines(text.String()) {
		trimmed.WriteString(indent + strings.TrimRight(line, " \n") + "\n")
	}
	c.print(c.prose(), trimmed.String())
}

// section prints rows under a title, unless there are none.
func (c *console) section(title string, rows [][]string) {
	if len(rows) > 0 {
		c.say("\n%s", title)
		c.table("  ", rows)
	}
}

// gist returns the start of a description, for a table.
func gist(text string) string {
	const width = 72
	if runes := []rune(plain.Line(text)); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return plain.Line(text)
}

// indented sets each line of text in, so that a plugin's words cannot pass for Paddock's.
func indented(indent, text string) string {
	return indent + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n"+indent)
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
