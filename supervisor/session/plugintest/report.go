package plugintest

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"paddock/capability"
)

// A Result is how a check ended.
type Result string

// The results.
const (
	Passed  Result = "passed"
	Failed  Result = "failed"
	Skipped Result = "skipped"
)

// A Check is one thing that was tested.
type Check struct {
	Name    string  `json:"name"`
	Result  Result  `json:"result"`
	Detail  string  `json:"detail,omitempty"`
	Output  string  `json:"output,omitempty"` // the start of what a call gave
	Seconds float64 `json:"seconds"`
}

// A Report is the outcome of testing one plugin.
type Report struct {
	Plugin  string  `json:"plugin"`
	Version string  `json:"version,omitempty"`
	Checks  []Check `json:"checks"`
	// Declared is what the manifest asks for, and Wanted what the run needed beyond that.
	Declared capability.Set `json:"declared,omitempty"`
	Wanted   capability.Set `json:"wanted,omitempty"`
}

// Count returns how many checks ended with a result.
func (r *Report) Count(result Result) (n int) {
	for _, check := range r.Checks {
		if check.Result == result {
			n++
		}
	}
	return n
}

// AllowLines returns the lines of [allow] that would change for the manifest to ask for what was wanted.
func (r *Report) AllowLines() []string {
	values := map[string][]string{}
	var changed []string
	for _, c := range r.Declared.With(r.Wanted...) {
		key, value, _ := strings.Cut(string(c), ":")
		values[key] = append(values[key], strconv.Quote(value))
		if r.Wanted.Has(c) && !slices.Contains(changed, key) {
			changed = append(changed, key)
		}
	}
	var lines []string
	for _, key := range changed {
		lines = append(lines, fmt.Sprintf("%s = [%s]", key, strings.Join(values[key], ", ")))
	}
	return lines
}

// WriteJUnit writes the report in the XML that CI systems read.
func (r *Report) WriteJUnit(w io.Writer) error {
	type outcome struct {
		Message string `xml:"message,attr"`
		Detail  string `xml:",chardata"`
	}
	type testcase struct {
		Class   string   `xml:"classname,attr"`
		Name    string   `xml:"name,attr"`
		Time    string   `xml:"time,attr"`
		Failure *outcome `xml:"failure"`
		Skipped *outcome `xml:"skipped"`
	}
	type testsuite struct {
		Name     string     `xml:"name,attr"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Skipped  int        `xml:"skipped,attr"`
		Cases    []testcase `xml:"testcase"`
	}
	suite := testsuite{Name: r.Plugin, Tests: len(r.Checks), Failures: r.Count(Failed), Skipped: r.Count(Skipped)}
	for _, check := range r.Checks {
		c := testcase{Class: r.Plugin, Name: check.Name, Time: strconv.FormatFloat(check.Seconds, 'f', 3, 64)}
		message, _, _ := strings.Cut(check.Detail, "\n")
		switch check.Result {
		case Failed:
			c.Failure = &outcome{message, check.Detail}
		case Skipped:
			c.Skipped = &outcome{Message: message}
		}
		suite.Cases = append(suite.Cases, c)
	}
	document, err := xml.MarshalIndent(struct {
		XMLName xml.Name  `xml:"testsuites"`
		Suite   testsuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, document)
	return err
}
