package pluginlog

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTailAgreesWithReadingItAll(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	text := rapid.Custom(func(t *rapid.T) string {
		return rapid.StringMatching(`[abÉ]{1,4}`).Draw(t, "word") + strings.Repeat("-", rapid.SampledFrom([]int{0, 900, tailChunk}).Draw(t, "pad"))
	})
	rapid.Check(t, func(t *rapid.T) {
		count, search := rapid.IntRange(1, 12).Draw(t, "count"), rapid.SampledFrom([]string{"", "A", "éb"}).Draw(t, "search")
		var want, got []string
		for _, file := range Files(path) {
			var content strings.Builder
			for _, line := range rapid.SliceOfN(text, 0, 8).Draw(t, "lines") {
				content.WriteString("2026-01-02 03:04:05.000 [x] " + line + "\n")
				if strings.Contains(strings.ToLower(line), strings.ToLower(search)) {
					want = append(want, line)
				}
			}
			if err := os.WriteFile(file, []byte(content.String()), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		entries, err := Tail(path, count, search)
		for _, entry := range entries {
			got = append(got, entry.Text)
		}
		if want = want[max(0, len(want)-count):]; err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %.8q, %v; want %.8q", got, err, want)
		}
	})
}
