package cli

import (
	"fmt"
	"strings"

	"paddock/manifest/plain"
	"paddock/sandbox"
	"paddock/supervisor/ops/importer"
	"paddock/supervisor/state"
)

// checkHarnesses lists the servers that harnesses use without Paddock, for the user and in this folder.
func (a *app) checkHarnesses() (sandbox.Check, []importer.Kept) {
	const promise = "every server in your harnesses' files goes through Paddock"
	dir, _ := a.stateDir() // with no state there has been no import
	workspace, _ := state.NamedWorkspace(".")
	outside, lines, err := importer.Outside(dir, workspace)
	if err != nil {
		return checkOf(promise, err, true), nil
	}
	var names []string
	for i, k := range outside {
		if names = append(names, k.Entry); k.New {
			names[len(names)-1] += " (new since the last import)"
		}
		if i+1 == len(outside) || outside[i+1].File != k.File {
			lines, names = append(lines, plain.Line(fmt.Sprintf("%s, %s: %s", k.Harness.Title(), fromHome(k.Path), strings.Join(names, ", ")))), nil
		}
	}
	check := sandbox.Check{Promise: promise, Holds: len(lines) == 0, Optional: true, Detail: strings.Join(lines, "\n")}
	if !check.Holds {
		check.Remedy = "`paddock import` moves them, or says why it cannot"
	}
	return check, outside
}
