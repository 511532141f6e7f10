package plugin

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/capability"
	"paddock/manifest"
	"paddock/supervisor/project"
)

const policyFile = "/policy.toml"

// withholds gives, for each rule that the machine draws, the grants that must not survive it in any project.
var withholds = map[capability.Pattern]capability.Set{
	"net:*.com":          {"net:example.com"},
	"fs:read:/link":      {"fs:read:/link", "fs:write:/link"},
	"fs:write:/link":     {"fs:write:/link"},
	"fs:write:workspace": {capability.WriteWorkspace},
	"fs:write:/":         {"fs:write:/link", "fs:write:${project}/out", capability.WriteWorkspace},
	"fs:read:workspace":  {capability.WriteWorkspace},
	"exec:/opt/*":        {"exec:git", "exec:db"},
}

func drawPolicy(t *rapid.T) Policy {
	policy := Policy{File: policyFile}
	policy.Deny = rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(withholds))), 0, 2).Draw(t, "deny")
	policy.NoQuestions, policy.Limits.MemoryMB = rapid.Bool().Draw(t, "no questions"), rapid.SampledFrom([]int{0, 512, 4096}).Draw(t, "ceiling")
	switch rapid.IntRange(0, 9).Draw(t, "forbid") {
	case 0:
		policy.Problem = errors.New(policyFile + " is damaged")
	case 1:
		policy.Sources = []manifest.SourcePattern{"npm:other"}
	case 2:
		policy.RequireSignatures = true
	}
	return policy
}

// checkPolicy compares a record under a policy with the same record under none, with a session's answers on top of both.
func checkPolicy(t *rapid.T, r *Record, policy Policy, place project.Place) {
	facts := Facts{Place: place, Trial: true, Session: capability.Set{"net:example.com", "fs:write:/link"}}
	free, unasked := Resolve(r, r.Current(), facts), Resolve(r, r.Current(), Facts{Place: place})
	facts.Policy = policy
	bound := Resolve(r, r.Current(), facts)
	if policy.NoQuestions {
		free = unasked
	}
	forbids := policy.Problem != nil || policy.Sources != nil || policy.RequireSignatures
	if forbids && !strings.Contains(bound.Off, policyFile) || !forbids && bound.Off != free.Off {
		t.Fatalf("it is off because it %q, and without the policy %q", bound.Off, free.Off)
	}
	if gained := bound.Grants.Without(free.Grants...); len(gained) > 0 || len(bound.Added.Without(bound.Grants...)) > 0 {
		t.Fatalf("the policy gave it %q, or left it %q", gained, bound.Added)
	} else if bound.Limits.MemoryMB != min(free.Limits.MemoryMB, cmp.Or(policy.Limits.MemoryMB, free.Limits.MemoryMB)) {
		t.Fatalf("it may use %d MiB", bound.Limits.MemoryMB)
	}
	lost := free.Grants.Without(bound.Grants...)
	if len(policy.Deny) == 0 && len(lost) > 0 || slices.ContainsFunc(lost, func(c capability.Capability) bool { return !strings.Contains(bound.Lacks(c), policyFile) }) {
		t.Fatalf("it lost %q without a reason", lost)
	}
	asking := *bound
	asking.Trial = false
	for _, rule := range policy.Deny {
		for _, c := range withholds[rule] {
			if place.Workspace != "" && (bound.Grants.Has(c) || asking.MayAsk(c)) {
				t.Fatalf("it has %s or may ask for it, despite %s", c, rule)
			}
		}
		if child := bound.Children[0]; rule == "fs:read:workspace" && child.Off == "" && !child.NoWorkspace {
			t.Fatal("it reads the workspace")
		}
	}
	if policy.NoQuestions && asking.MayAsk("net:other.example") {
		t.Fatal("it may ask")
	}
}

func TestTheSourceOfACommand(t *testing.T) {
	for command, want := range map[string]string{
		"npx -y @corp/a@1.2 --port 1":                  "npm:@corp/a",
		"uvx corp-a==1":                                "pypi:corp-a",
		"npx -p @corp/a -p other x":                    "npm:@corp/a npm:other",
		"npx @corp/a@npm:other":                        "command:npx",
		"npx @corp/a@someone/repository":               "command:npx",
		"npx --registry https://other.example @corp/a": "command:npx",
		"/opt/server --token made-up":                  "command:/opt/server",
	} {
		words := strings.Fields(command)
		v := &Version{Manifest: &manifest.Plugin{Name: "a", Servers: []manifest.Server{{Name: "server", Command: words[0], Args: words[1:]}}}}
		if got := strings.Join(Resolve(New("a", "a", project.Everywhere), v, Facts{}).sources(), " "); got != want {
			t.Errorf("%s: got %s, want %s", command, got, want)
		}
	}
}
