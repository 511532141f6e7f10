package pluginlog

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func read(t *testing.T, path string, lines int) string {
	t.Helper()
	var text strings.Builder
	if err := Read(t.Context(), path, &text, ReadOptions{Lines: lines}); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestSecretsAndControlCharactersStayOut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p.log")
	book := New(path)
	book.Conceal([]string{"hunter", `hunter2"&x`, "{\nprivate-key-line\n}"})
	book.Print("child", `a hunter2"&x b hunter2%22%26x c {private-key-line}`+"\r\n\x1b[2J\u202e\n")
	got := read(t, path, 0)
	for _, want := range []string{"[child] a ******** b ******** c {********}\n", `[child] \x1b[2J\u202e` + "\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("log lacks %q:\n%s", want, got)
		}
	}
}

func TestOnlyNewsIsPrintedAsNews(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p.log")
	New(path).PrintNews("paddock", "first\athing")
	New(path).Print("child", "second")
	New(path).PrintNews("paddock", "first\athing\nsecond")
	New(path).PrintNews("paddock", "second")
	if got := read(t, path, 0); strings.Count(got, "\n") != 3 || !strings.HasSuffix(got, "[paddock] second\n") {
		t.Errorf("want each line once for each source:\n%s", got)
	}
}

func TestManyWritersKeepTheLogBoundedAndWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p.log")
	line := strings.Repeat("x", 32<<10)
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 100 {
				New(path).Print("child", line)
			}
		})
	}
	writers.Wait()
	got := read(t, path, 0)
	if len(got) < fileLimit || len(got) > 2*fileLimit+8*len(line) {
		t.Errorf("the log holds %d bytes, want one to two files of %d", len(got), fileLimit)
	}
	for entry := range strings.Lines(got) {
		if !strings.HasSuffix(entry, "] "+line+"\n") {
			t.Fatalf("torn entry of %d bytes", len(entry))
		}
	}
}

func TestLastLines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p.log")
	if got := read(t, path, 2); got != "" {
		t.Errorf("an unwritten log holds %q", got)
	}
	New(path).Print("child", "one\ntwo\nthree")
	if got := read(t, path, 2); strings.Contains(got, "one") || strings.Count(got, "\n") != 2 {
		t.Errorf("got %q, want the last two lines", got)
	}
}

func TestFollowCrossesARotation(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p.log")
	book := New(path)
	book.Print("child", "first")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, w := io.Pipe()
	go func() { w.CloseWithError(Read(ctx, path, w, ReadOptions{Follow: true})) }()
	lines := bufio.NewScanner(r)
	expect := func(want string) {
		t.Helper()
		if !lines.Scan() || !strings.HasSuffix(lines.Text(), want) {
			t.Fatalf("got %q (%v), want %q", lines.Text(), lines.Err(), want)
		}
	}
	expect("first")
	book.Print("child", "second")
	if err := os.Rename(path, older(path)); err != nil {
		t.Fatal(err)
	}
	book.Print("child", "third")
	expect("second")
	expect("third")
}
