package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"paddock/mcpbridge/jsonscan"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line gives another
	m.Run()
}

// summaries returns "id method error" for each message in a stream.
func summaries(t interface{ Fatal(...any) }, in io.Reader) (got []string) {
	err := Read(in, func(m *Message) { got = append(got, fmt.Sprintf("%s %s %v", m.ID, m.Method, m.Err)) }, func() {})
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestParse(t *testing.T) {
	deep := strings.Repeat("[", jsonscan.MaxDepth)
	for _, c := range []struct {
		line, id string
		err      error
	}{
		{`{"id":1,"result":{}}`, "1", nil},
		{`{"\u0069d":"a","method":"m","params":null}`, `"a"`, nil},
		{`{"id":null,"error":{}}`, "", nil},
		{`{"id":1,"id":2,"result":{}}`, "2", ErrShape},
		{`{"id":1,"result":{},"result":{}}`, "1", ErrShape},
		{`{"jsonrpc":"2.0","id":1}`, "1", ErrShape},
		{`{"id":{},"method":"m"}`, "", ErrShape},
		{`{"id":1,"method":7}`, "", ErrShape},
		{`{"id":1,"msg":"a log line"}`, "", ErrShape},
		{`"text"`, "", ErrShape},
		{`{"result":{"id":9,"a":"}\"{",b},"id":1}`, "1", jsonscan.ErrSyntax},
		{`Loading [1/2] "x... {"id":1,"result":{}}`, "1", jsonscan.ErrSyntax},
		{`{"id":1,"result":{"text":"cut sho`, "1", jsonscan.ErrSyntax},
		{`{"id":1,"result":{"a":` + deep, "1", jsonscan.ErrDepth},
	} {
		var m Message
		if m.Parse([]byte(c.line)); string(m.ID) != c.id || !errors.Is(m.Err, c.err) {
			t.Errorf("%.60s: id %s, %v; want %s, %v", c.line, m.ID, m.Err, c.id, c.err)
		}
	}
}

// Whatever is read can be written as exactly one line that any reader accepts.
func FuzzMessage(f *testing.F) {
	f.Add([]byte("{\"id\":1,\"result\":{\"a\":\r{\"id\":2,\"result\":{}}\r,\"b\":\"\xff\"}}"))
	f.Add([]byte(`{"id":"a","method":"m","params":{"\u0000":[1]}}`))
	f.Add([]byte(`{"id":1e3,"error":{"code":1.5}}`))
	f.Add([]byte("x{\"method\":\"m\",\"id\":\"\xff\"]"))
	f.Fuzz(func(t *testing.T, line []byte) {
		var m Message
		m.Parse(line)
		var written bytes.Buffer
		w := NewWriter(&written)
		switch {
		case m.Err != nil:
			w.Respond(m.ID, Fail(1, "%s: %v", m.Method, m.Err))
		case m.Method != nil:
			w.Request(1, "m", m.Params)
		default:
			w.Respond(m.ID, m.Reply.Clone())
		}
		w.Flush()
		out := written.Bytes()
		if !json.Valid(out) || !utf8.Valid(out) || bytes.IndexAny(out, "\r\n") != len(out)-1 {
			t.Fatalf("%q became %q", line, out)
		}
	})
}

func TestAStrayByteAnywhereIsReplaced(t *testing.T) {
	const text = "größer 漢字かな текст 😀 and then plain words, past two blocks of the check"
	for at := range len(text) {
		for _, stray := range []string{"\x80", "\xc0\x80", "\xe6", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff"} {
			var m Message
			if m.Parse([]byte(`{"id":1,"result":{"a":"` + text[:at] + stray + text[at:] + `"}}`)); m.Err != nil || !utf8.Valid(m.Reply.Result) {
				t.Fatalf("%q: %v", m.Line, m.Err)
			}
		}
	}
}

func TestFraming(t *testing.T) {
	const stream = "\uFEFF{\"id\":1,\"method\":\"a\"}\r\n\n  \r\n{\"method\":\"b\"}"
	want := []string{"1 a <nil>", " b <nil>"}
	if got := summaries(t, iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(stream)))); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLinesOfAnyLengthInAnyPieces(t *testing.T) {
	lengths := rapid.OneOf(rapid.IntRange(0, 99), rapid.IntRange(bufferSize-40, bufferSize+40), rapid.IntRange(0, 6*bufferSize))
	rapid.Check(t, func(t *rapid.T) {
		var stream string
		var want []string
		for id, length := range rapid.SliceOfN(lengths, 1, 5).Draw(t, "lengths") {
			stream += fmt.Sprintf(`{"result":{"a":"%s"},"id":%d}`+"\n", strings.Repeat("x", length), id)
			want = append(want, fmt.Sprintf("%d  <nil>", id))
		}
		cut := rapid.IntRange(0, len(stream)).Draw(t, "cut")
		if got := summaries(t, io.MultiReader(strings.NewReader(stream[:cut]), strings.NewReader(stream[cut:]))); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestSizeLimit(t *testing.T) {
	filler := strings.Repeat("x", MaxMessage+bufferSize)
	line := func(head string, size int, tail string) io.Reader {
		return io.MultiReader(strings.NewReader(head), strings.NewReader(filler[:size-len(head)-len(tail)]), strings.NewReader(tail+"\n"))
	}
	got := summaries(t, io.MultiReader(
		line(`{"id":1,"result":{"a":"`, MaxMessage, `"}}`),
		line(`{"id":2,"result":{"a":"`, MaxMessage+1, `"}}`),
		line(`{"result":{"a":"`, len(filler), `"},"id":3}`),
		strings.NewReader(`{"id":4,"result":{}}`),
	))
	want := []string{"1  <nil>", "2  " + ErrTooLong.Error(), "3  " + ErrTooLong.Error(), "4  <nil>"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	held := func() int {
		regions.mu.Lock()
		defer regions.mu.Unlock()
		return len(regions.free)
	}
	for deadline := time.Now().Add(30 * time.Second); held() > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the memory of long lines is never returned")
		}
	}
}

func TestSpoolKeepsOrderForAChildThatReadsLate(t *testing.T) {
	stdout, childOut, _ := os.Pipe()
	childIn, stdin, _ := os.Pipe()
	from, spool, err := Pipes(stdout, stdin, func() { t.Error("the pipe broke") })
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []io.Closer{childOut, childIn, from, spool} {
		defer c.Close()
	}
	var sent bytes.Buffer
	for i := range 200 {
		part := bytes.Repeat([]byte{byte(i)}, i*499)
		sent.Write(part)
		if n, err := spool.Write(part); n != len(part) || err != nil {
			t.Fatalf("Write = %d, %v", n, err)
		}
	}
	got := make([]byte, sent.Len())
	if _, err := io.ReadFull(childIn, got); err != nil || !bytes.Equal(got, sent.Bytes()) {
		t.Fatalf("the child read something else: %v", err)
	}
}
