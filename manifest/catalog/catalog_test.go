package catalog

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"paddock/manifest/signature"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, file, content string) {
	t.Helper()
	_ = os.MkdirAll(filepath.Dir(file), 0o755)
	if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func build(t *testing.T, key signature.Key) (dir string, index, signed []byte) {
	dir = t.TempDir()
	for i, p := range [][3]string{
		{"notes", "1.9.0", ""}, {"notes", "1.10.0", ""}, {"notes", "2.0.0-rc.1", ""},
		{"diary", "0.1.0-a", `Daily\nNotes\u001b`}, {"my-notes", "1", ""}, {"tides", "1", ""},
	} {
		write(t, filepath.Join(dir, fmt.Sprint(i), "plugin.toml"), fmt.Sprintf(`name="%s"%sversion="%s"%[2]sdescription="%[4]s"`, p[0], "\n", p[1], p[2]))
	}
	write(t, filepath.Join(dir, "assets", "logo.svg"), "")
	for _, folder := range []string{"1", "2"} {
		if err := signature.Sign(t.Context(), filepath.Join(dir, folder), key); err != nil {
			t.Fatal(err)
		}
	}
	must(Build(t.Context(), dir, Options{Key: key, Now: time.Unix(1000, 0)}))
	return dir, must(os.ReadFile(Locate(dir, IndexFile))), must(os.ReadFile(Locate(dir, SignatureFile)))
}

func TestBuildFindAndSearch(t *testing.T) {
	key := must(signature.NewKey())
	dir, index, signed := build(t, key)
	x := must(Open(index, signed, Pin{}))
	crlf := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")) }
	if _, err := Open(crlf(index), crlf(signed), x.Pin()); err != nil {
		t.Errorf("checked out with CRLF: %v", err)
	}
	e, _ := x.Find("notes")
	sum := fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile(e.Location(dir)))))
	if e.Version != "1.10.0" || e.SHA256 != sum || e.Publisher != key.Public() || x.Pin().Key != key.Public() {
		t.Errorf("notes is %+v", e)
	}
	for spec, want := range map[string]string{"notes@1.9.0": "1.9.0", "diary": "0.1.0-a", "notes@3": "", "note": ""} {
		if e, found := x.Find(spec); e.Version != want || found != (want != "") {
			t.Errorf("Find(%q) = %+v", spec, e)
		}
	}
	for query, want := range map[string]string{"NOTES": "notes my-notes diary ", "notes daily": "diary ", "": "diary my-notes notes tides ", "x": ""} {
		got := ""
		for _, e := range x.Search(query) {
			got += e.Name + " "
		}
		if got != want {
			t.Errorf("Search(%q) = %q; want %q", query, got, want)
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	key := must(signature.NewKey())
	_, index, signed := build(t, key)
	edited := func(old, replacement string) []byte { return bytes.Replace(index, []byte(old), []byte(replacement), 1) }
	outside, escape, future := edited(`"file": "`, `"file": "../`), edited("Daily", `\u001b`), edited(`"catalog": 1`, `"catalog": 2`)
	for _, c := range []struct {
		want          string
		index, signed []byte
		pin           Pin
	}{
		{"changed after", edited("tides", "tidal"), signed, Pin{}},
		{"bad signature", index, nil, Pin{}},
		{"key changed", index, must(signature.NewKey()).Sign(index), Pin{Key: key.Public()}},
		{"older", index, signed, Pin{key.Public(), time.Unix(1001, 0)}},
		{"malformed", outside, key.Sign(outside), Pin{}},
		{"malformed", escape, key.Sign(escape), Pin{}},
		{"update Paddock", future, key.Sign(future), Pin{}},
	} {
		if _, err := Open(c.index, c.signed, c.pin); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v; want %q", err, c.want)
		}
	}
}

func TestBuildNamesEveryBadPackageAndKeepsTheIndex(t *testing.T) {
	key := must(signature.NewKey())
	dir, index, _ := build(t, key)
	write(t, filepath.Join(dir, "broken.zip"), "x")
	write(t, filepath.Join(dir, "twin.zip"), string(must(os.ReadFile(filepath.Join(dir, "tides-1.zip")))))
	write(t, filepath.Join(dir, "1", "unsigned.js"), "")
	write(t, filepath.Join(dir, "bare", "plugin.toml"), `name = "bare"`)
	_, err := Build(t.Context(), dir, Options{Key: key, Now: time.Now()})
	for _, want := range []string{"not a ZIP", "so is tides-1.zip", "bad signature", "bare: it has no version"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
	if !bytes.Equal(index, must(os.ReadFile(Locate(dir, IndexFile)))) {
		t.Error("the index was replaced")
	}
}

func TestLocate(t *testing.T) {
	for catalog, want := range map[string]string{
		"https://example.com":              "https://example.com/a%20%231.zip",
		"https://example.com/c/index.json": "https://example.com/c/a%20%231.zip",
		"/srv/c/":                          "/srv/c/a #1.zip",
	} {
		if got := Locate(catalog, "a #1.zip"); got != want {
			t.Errorf("Locate(%q) = %q; want %q", catalog, got, want)
		}
	}
}

func TestBuildRefusesWhatUsersWould(t *testing.T) {
	key, other, later := must(signature.NewKey()), must(signature.NewKey()), time.Unix(2000, 0)
	for name, c := range map[string]struct {
		manifest string
		signer   *signature.Key
		options  Options
		want     string
	}{
		"a signed release":       {`version = "3.0.0"`, &key, Options{Key: key, Now: later}, ""},
		"an unsigned one":        {`version = "3.0.0"`, nil, Options{Key: key, Now: later, NewKey: true}, "notes-3.0.0.zip: it is unsigned"},
		"the same one, unsigned": {`version = "1.10.0"`, nil, Options{Key: key, Now: later}, "notes-1.10.0.zip: it is unsigned"},
		"an older unsigned one":  {`version = "1.0.0"`, nil, Options{Key: key, Now: later}, ""},
		"another publisher":      {`version = "3.0.0"`, &other, Options{Key: key, Now: later}, "signed by another key"},
		"another catalog key":    {`version = "3.0.0"`, &key, Options{Key: other, Now: later}, "users have pinned"},
		"new keys, on purpose":   {`version = "3.0.0"`, &other, Options{Key: other, Now: later, NewKey: true}, ""},
		"a clock that is behind": {`version = "3.0.0"`, &key, Options{Key: key, Now: time.Unix(1, 0)}, "clock"},
		"an unsigned module":     {"version = '1.0.0'\nmain = 'a.wasm'", nil, Options{Key: key, Now: later}, "a module runs only"},
	} {
		_, index, signed := build(t, key)
		dir := t.TempDir() // the earlier archives are gone
		write(t, Locate(dir, IndexFile), string(index))
		write(t, Locate(dir, SignatureFile), string(signed))
		write(t, filepath.Join(dir, "next", "plugin.toml"), "name = 'notes'\n"+c.manifest)
		if c.signer != nil {
			must(0, signature.Sign(t.Context(), filepath.Join(dir, "next"), *c.signer))
		}
		if _, err := Build(t.Context(), dir, c.options); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v; want %q", name, err, c.want)
		}
	}
}
