//go:build linux

package main

import (
	"slices"
	"testing"

	"paddock/manifest"
	"paddock/manifest/recipe"
)

func TestEveryRecipeIsChecked(t *testing.T) {
	servers, err := chooseServers(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range recipe.All() {
		if r.Package != "" && !slices.ContainsFunc(servers, func(s server) bool { return s.NPM == r.Package+"@"+r.Checked }) {
			t.Errorf("servers.toml does not run %s@%s", r.Package, r.Checked)
		}
	}
	for _, s := range servers {
		words, err := manifest.SplitCommand(s.Command)
		if err != nil || len(s.Calls) == 0 || s.Want == "" {
			t.Fatalf("%s needs a command, a call and an answer: %v", s.Name, err)
		}
		if s.Unseen && recipe.For(words[0], words[1:]) != nil {
			t.Errorf("%s has a recipe, and so is not unseen", s.Name)
		}
	}
}
