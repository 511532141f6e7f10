package mqtt

import (
	"strings"
	"testing"
)

func TestWidest(t *testing.T) {
	for given, want := range map[string]string{
		"a/b a/# a a/+":        "a/#",
		"a/+ a/b a/b/c a":      "a/+ a/b/c a",
		"a/b a/b":              "a/b",
		"a/+ a/+/#":            "a/+/#",
		"a/+/c a/b/+":          "a/+/c a/b/+",
		"# $SYS/up $SYS/# +/a": "# $SYS/#",
	} {
		if got := strings.Join(widest(strings.Fields(given)), " "); got != want {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}

func TestCheckFilters(t *testing.T) {
	for filter, valid := range map[string]bool{"#": true, "+/a//#": true, "": false, "a/#/b": false, "a#": false, "a/+b": false} {
		if err := checkFilters([]string{filter}); (err == nil) != valid {
			t.Errorf("%q: got %v", filter, err)
		}
	}
}
