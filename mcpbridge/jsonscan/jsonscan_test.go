package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/mcpbridge/jsontest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line gives another
	m.Run()
}

// walk consumes a value through the iterators, where Value would skip it.
func walk(s *Scanner) {
	switch s.Kind() {
	case KindObject:
		for range s.Members() {
			walk(s)
		}
	case KindArray:
		for range s.Elements() {
			walk(s)
		}
	default:
		s.Value()
	}
}

type reporter interface{ Fatalf(string, ...any) }

// agreeWithLibrary holds the scanner to what encoding/json says of data.
func agreeWithLibrary(t reporter, data []byte) {
	skipped := Validate(data)
	s := New(data)
	walk(&s)
	if walked := s.Finish(); !errors.Is(walked, skipped) {
		t.Fatalf("%q: skipping says %v, walking %v", data, skipped, walked)
	}
	if errors.Is(skipped, ErrDepth) {
		return
	} else if valid := json.Valid(data); valid != (skipped == nil) {
		t.Fatalf("%q: Validate = %v, but json.Valid = %v", data, skipped, valid)
	}
	var want map[string]json.RawMessage
	members := Parse(data)
	if json.Unmarshal(data, &want) != nil || !bytes.Equal(data, bytes.ToValidUTF8(data, nil)) || members == nil && len(data) > MaxMembers {
		return
	}
	again := Parse(members.JSON())
	for name, value := range want {
		if !bytes.Equal(members.Get(name), value) || !bytes.Equal(again.Get(name), value) {
			t.Fatalf("%q: member %q is %s, then %s; want %s", data, name, members.Get(name), again.Get(name), value)
		}
	}
}

func FuzzScanner(f *testing.F) {
	for _, seed := range []string{
		``, ` `, `{}`, `[]`, `[,]`, `[1,]`, `{"a":1,}`, `{"a"}`, `{"a":}`, `{1:1}`, `[}`, `{} {}`, "[\x00]", "\xef\xbb\xbf1",
		`-`, `-0`, `01`, `1.`, `.1`, `1e`, `1E+9`, `-.e1`, `nul`, `truee`, `"`, `"\`, `"\x"`, `"\u12g4"`, `"\ud800"`,
		"\"12345678\n\"", "\"1234567\xff\x80\xa2\xdc! \\\"#\"", `{"a":1,"\u0061":[2, {"b":null}]}`,
		`["` + strings.Repeat(`text \"\\\u00e9\n`, 20) + `",1]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) { agreeWithLibrary(t, data) })
}

func TestDamagedDocuments(t *testing.T) {
	documents := jsontest.Value(3)
	rapid.Check(t, func(t *rapid.T) {
		data := []byte(documents.Draw(t, "document"))
		if err := Validate(data); err != nil {
			t.Fatalf("%s: %v", data, err)
		}
		agreeWithLibrary(t, data)
		at := rapid.IntRange(0, len(data)-1).Draw(t, "at")
		agreeWithLibrary(t, data[:at])
		data[at] = rapid.Byte().Draw(t, "byte")
		agreeWithLibrary(t, data)
	})
}

func TestEveryByteAtEveryPlaceInAString(t *testing.T) {
	for _, filler := range []string{"a", " ", "!", "]", "\x80", "\xff", `\\`, `\"]`, `\u005c`} {
		for at := range 3 * blockSize {
			for b := range 256 {
				data := []byte(`"` + strings.Repeat(filler, 3*blockSize) + `"`)
				data[1+at] = byte(b)
				if err := Validate(data); json.Valid(data) != (err == nil) {
					t.Fatalf("%q: %v", data, err)
				}
			}
		}
	}
}

func TestLimits(t *testing.T) {
	nested := func(n int) []byte { return []byte(strings.Repeat("[", n) + strings.Repeat("]", n)) }
	if err := Validate(nested(MaxDepth)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if err := Validate(nested(MaxDepth + 1)); !errors.Is(err, ErrDepth) {
		t.Errorf("past the limit: %v", err)
	}
	agreeWithLibrary(t, nested(MaxDepth+1))
	s := New([]byte(`{` + strings.Repeat(`"a":1,`, MaxMembers) + `"a":1}`))
	if s.Object(nil); !errors.Is(s.Finish(), ErrMembers) {
		t.Errorf("too wide: %v", s.Finish())
	}
}

func TestEditingRemovesLookalikes(t *testing.T) {
	const object = `{"ID":1,"a":1.0,"i\u0064":2,"b":[ ],"id":3}`
	for want, got := range map[string]Object{
		`{"a":1.0,"id":9,"b":[ ]}`:             Parse([]byte(object)).Set("id", []byte("9")),
		`{"a":1.0,"b":[ ]}`:                    Parse([]byte(object)).Delete("id"),
		`{"a":1.0,"b":[ ],"Id":"<\"\u0000é>"}`: Parse([]byte(object)).SetText("Id", "<\"\x00é>"),
	} {
		if string(got.JSON()) != want {
			t.Errorf("got %s, want %s", got.JSON(), want)
		}
	}
}

func BenchmarkValidate(b *testing.B) {
	for name, unit := range map[string]string{
		"prose":   `"` + strings.Repeat(`the \"quick\" brown fox jumps over the lazy dog, again and again.\n`, 999) + `"`,
		"base64":  `"` + strings.Repeat("iVBORw0KGgo+/AAA", 4096) + `"`,
		"escapes": `"` + strings.Repeat(`\u00e9\n\"\\`, 4096) + `"`,
		"records": `{"id":12345,"tags":["a","b"],"owner":{"name":"Ada","admin":true}}`,
	} {
		data := []byte("[" + strings.Repeat(unit+",", 1<<20/len(unit)) + "0]")
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if err := Validate(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
