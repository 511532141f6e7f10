package poll

import (
	"slices"
	"testing"

	"paddock/manifest"
)

func TestNews(t *testing.T) {
	for raw, want := range map[string][]string{
		`{"content": [{"text": "2 new"}], "metadata": {"messages": [{"id": "a"}, {"z": 1, "y": 2}]}}`: {"a", `{"y":2,"z":1}`},
		`{"structuredContent": {"messages": [{"id": 7}]}}`:                                            {"7"},
		`{"content": [{"text": "[{\"id\": 8}]"}]}`:                                                    {"8"},
		`{"content": [{"text": "none"}], "metadata": {"messages": []}}`:                               nil,
		`{"content": [{"text": "green"}]}`:                                                            {""},
	} {
		var answer result
		if err := answer.read([]byte(raw)); err != nil {
			t.Fatal(err)
		}
		messages, marks := answer.news(manifest.Source{}, "")
		var keys []string
		for _, m := range messages {
			keys = append(keys, m.Key)
		}
		if !slices.Equal(keys, want) {
			t.Errorf("%s: got the keys %q, want %q", raw, keys, want)
		}
		if again, _ := answer.news(manifest.Source{}, marks[lastAnswer]); len(again) > 0 && again[0].Key == "" {
			t.Errorf("%s: the same answer was news twice", raw)
		}
	}
}
