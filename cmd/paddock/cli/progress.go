package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"paddock/manifest/plain"
)

// withProgress runs work, which reports the step that each name is at, or "" when that is done. A terminal shows them
// on one line with a clock, since installers say nothing for minutes. Elsewhere each step is a line of stderr.
func (c *console) withProgress(work func(report func(name, step string))) {
	type news struct{ name, step string }
	reports, began, steps := make(chan news), time.Now(), map[string]string{}
	go func() {
		defer close(reports)
		work(func(name, step string) { reports <- news{name, plain.Line(step)} })
	}()
	width, _, notTerminal := term.GetSize(int(c.stderr.Fd()))
	for seconds := time.Tick(time.Second); ; {
		select {
		case n, more := <-reports:
			if !more && notTerminal == nil {
				fmt.Fprint(c.stderr, clearLine)
			}
			if !more {
				return
			} else if steps[n.name] = n.step; n.step == "" {
				delete(steps, n.name)
			} else if notTerminal != nil {
				fmt.Fprintf(c.stderr, "  %s: %s\n", n.name, n.step)
			}
		case <-seconds:
		}
		if notTerminal == nil {
			parts := []string{time.Since(began).Round(time.Second).String()}
			for _, name := range slices.Sorted(maps.Keys(steps)) {
				parts = append(parts, name+": "+steps[name])
			}
			const narrowest = 40
			fmt.Fprintf(c.stderr, "%s%.*s", clearLine, max(width, narrowest)-1, strings.Join(parts, "  "))
		}
	}
}
