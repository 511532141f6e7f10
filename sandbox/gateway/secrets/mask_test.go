package secrets

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func TestStandInsKeepTheirShape(t *testing.T) {
	for value, shape := range map[string]string{
		"ghp_" + strings.Repeat("aB3", 12):              `ghp_[0-9A-Za-z]{36}`,
		"xoxb-123456789012-" + strings.Repeat("aB", 12): `xoxb-\d{12}-[0-9A-Za-z]{24}`,
		"sk-ant-api03-" + strings.Repeat("zY9", 20):     `sk-ant-api03-[0-9A-Za-z]{60}`,
		"AIza" + strings.Repeat("Sy0", 12):              `AIza[0-9A-Za-z]{36}`,
		"abcdefab-0123-4abc-8def-0123456789ab":          `[0-9a-f]{8}-\d{4}(-[0-9a-f]{4}){2}-[0-9a-f]{12}`,
		strings.Repeat("0f", 16) + "-us21":              `[0-9a-f]{32}-us21`,
		"eyJhbGc.eyJzdWI." + strings.Repeat("sI", 20):   `eyJhbGc\.eyJzdWI\.[0-9A-Za-z]{40}`,
	} {
		standIn := StandIn(value, "a")
		if !regexp.MustCompile("^"+shape+"$").MatchString(standIn) || standIn == StandIn(value, "b") || !Fits(standIn, value) || strings.HasPrefix(standIn, "abcdefab") {
			t.Errorf("%s got %s", value, standIn)
		}
	}
	if Fits(StandIn("sk_test_"+strings.Repeat("aB", 12), "a"), "sk_live_"+strings.Repeat("aB", 12)) {
		t.Error("a test key's stand-in serves for a live key")
	}
}

func TestEveryTokenHasAStandIn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`[!#-~]{8,60}|[-_.:=]{8}`).Filter(func(s string) bool { return Check(s) == nil }).Draw(t, "value")
		if standIn := StandIn(value, "a"); standIn == value || len(standIn) != len(value) || Check(standIn) != nil {
			t.Fatalf("got %q", standIn)
		}
	})
}

const (
	value   = "tok_Real/Value+0123456789abcdefXYZ"
	standIn = "tok_Fake/Fakes+FakeFakeFakeFakeABC"
)

// pieces cuts a text with tokens and parts of tokens at random places.
func pieces(t *rapid.T) (whole string, cut []string) {
	whole = strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{value, value[:9], value[9:], "x", " ", strings.Repeat("y", 200)})).Draw(t, "parts"), "")
	for rest := whole; rest != ""; {
		n := rapid.IntRange(1, len(rest)).Draw(t, "n")
		cut, rest = append(cut, rest[:n]), rest[n:]
	}
	return whole, cut
}

func TestStreamsAreMaskedWhereverTheyAreCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		replacement := rapid.SampledFrom([]string{standIn, standIn[:10], standIn + standIn}).Draw(t, "stand-in")
		whole, cut := pieces(t)
		var readers []io.Reader
		for _, piece := range cut {
			readers = append(readers, strings.NewReader(piece))
		}
		found, m := false, newMask(value, replacement)
		var masked io.Reader = &maskedReader{mask: m, source: &watchedReader{mask: m, source: io.MultiReader(readers...), found: func() { found = true }}}
		if rapid.Bool().Draw(t, "slowly") {
			masked = iotest.OneByteReader(masked)
		}
		if got, err := io.ReadAll(masked); err != nil || string(got) != strings.ReplaceAll(whole, value, replacement) || found != strings.Contains(whole, value) {
			t.Fatalf("got %q, %v; found %v", got, err, found)
		}
	})
}

func TestOtherSpellingsAreMasked(t *testing.T) {
	m := newMask(value, standIn)
	for _, text := range []string{
		"tok_Real%2FValue%2B0123456789abcdefXYZ", `tok_Real\/Value+0123456789abcdefXYZ`,
		"tok_Real%2FValue+0123456789abcdefXYZ", "tok_Real%2fValue%2b0123456789abcdefXYZ", `tok_Real/Value\u002B0123456789abcdefXYZ`,
	} {
		if got := m.text(text); strings.Count(got, "Fake") != 6 || len(got) != len(text) {
			t.Errorf("%s became %s", text, got)
		}
	}
	for _, user := range []string{"", "a:", "abc:"} {
		decoded, err := base64.StdEncoding.DecodeString(m.text(base64.StdEncoding.EncodeToString([]byte(user + value + ":"))))
		if err != nil || !bytes.Contains(decoded, []byte(standIn[1:len(standIn)-1])) {
			t.Errorf("after %q: %q, %v", user, decoded, err)
		}
	}
}

func TestEverySpellingOfEveryTokenIsFound(t *testing.T) {
	token := rapid.StringMatching(`(ghp_|sk-ant-|eyJh\.eyJz\.)?[!#-~]{8,100}(-us21)?`)
	rapid.Check(t, func(t *rapid.T) {
		first, second := token.Draw(t, "first"), token.Draw(t, "second")
		m, before := newMask(first, first, second, second), strings.Repeat(" ", rapid.IntRange(0, 2*longestStride).Draw(t, "offset"))
		for _, form := range spellings(first) {
			if !m.finds([]byte(before + form)) {
				t.Fatalf("missed %q", form)
			}
		}
	})
}

func TestAGuessAtAFewCharactersStartsNoSearch(t *testing.T) {
	const secret = "0123456789abcdef0123456789ABCDEF"
	for _, ends := range [][2]string{{"ghp_", ""}, {"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJtZSJ9.", ""}, {"", "-us21"}} {
		m := newMask(ends[0]+secret+ends[1], standIn)
		for offset := range longestStride {
			for _, guess := range []string{ends[0] + secret[:sampleWidth-1], secret[len(secret)-sampleWidth+1:] + ends[1]} {
				if m.filter.mayHold([]byte(strings.Repeat(" ", offset) + guess + strings.Repeat(" ", sampleWidth))) {
					t.Fatalf("%q passed the filter", guess)
				}
			}
		}
	}
}

func TestWhatIsHeldBackTellsNothing(t *testing.T) {
	m := newMask(value, standIn)
	for _, guess := range []string{"tok_R", "tok_Q"} {
		if ready, _ := m.piece([]byte("a "+guess), false); string(ready) != "a " {
			t.Errorf("%s: passed %q", guess, ready)
		}
	}
}

func readFrames(data []byte, m *mask) ([]byte, error) {
	return io.ReadAll(&maskedFrames{mask: m, source: bufio.NewReader(bytes.NewReader(data))})
}

func TestFragmentsAreMasked(t *testing.T) {
	const text, ping = 1, finalBit | 9
	rapid.Check(t, func(t *rapid.T) {
		whole, cut := pieces(t)
		frames := appendFrame(nil, text, nil)
		for _, piece := range cut {
			frames = appendFrame(appendFrame(frames, 0, []byte(piece)), ping, []byte(value))
		}
		masked, err := readFrames(appendFrame(frames, finalBit, nil), newMask(value, standIn))
		var message []byte
		for f := (&maskedFrames{source: bufio.NewReader(bytes.NewReader(masked))}); f.readHeader() == nil; {
			payload := make([]byte, f.remaining)
			if _, _ = io.ReadFull(f.source, payload); f.first != ping {
				message = append(message, payload...)
			}
		}
		if err != nil || string(message) != strings.ReplaceAll(whole, value, standIn) || bytes.Contains(masked, []byte(value)) {
			t.Fatalf("got %q, %v", message, err)
		}
	})
}

func FuzzFrames(f *testing.F) {
	f.Add(appendFrame(nil, finalBit|1, []byte(value)))
	f.Add(appendFrame(nil, 2, bytes.Repeat([]byte("x"), 300)))
	m := newMask(value, standIn)
	f.Fuzz(func(t *testing.T, data []byte) {
		once, _ := readFrames(data, m)
		if _, err := readFrames(once, m); err != nil {
			t.Errorf("%q became %q, which is not frames: %v", data, once, err)
		}
	})
}
