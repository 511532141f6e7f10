package archive

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"paddock/manifest/tree"
)

type fataler interface {
	Helper()
	Fatal(...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func scratch(t testing.TB) string {
	dir := t.TempDir()
	t.Cleanup(func() { must(t, tree.Remove(dir)) })
	return dir
}

type member struct {
	name, content string
	mode          fs.FileMode
	size          uint64 // as declared, if that is not the truth
	flags, method uint16
}

func zipOf(t testing.TB, members ...member) []byte {
	var data bytes.Buffer
	writer := zip.NewWriter(&data)
	for _, m := range members {
		header := &zip.FileHeader{
			Name: m.name, Flags: m.flags, Method: m.method, CRC32: crc32.ChecksumIEEE([]byte(m.content)),
			CompressedSize64: uint64(len(m.content)), UncompressedSize64: cmp.Or(m.size, uint64(len(m.content))),
		}
		header.SetMode(m.mode | 0o644)
		out, err := writer.CreateRaw(header)
		must(t, err)
		_, err = out.Write([]byte(m.content))
		must(t, err)
	}
	must(t, writer.Close())
	return data.Bytes()
}

// unpack also checks that a failure leaves nothing, and that a success has the folder's own hash.
func unpack(t *testing.T, data []byte) (hash string, err error) {
	t.Helper()
	dir := scratch(t)
	file, to := filepath.Join(dir, "p.zip"), filepath.Join(dir, "out")
	must(t, os.WriteFile(file, data, 0o644))
	hash, err = Unpack(t.Context(), file, to)
	if left, _ := os.ReadDir(dir); err != nil && len(left) != 1 {
		t.Errorf("%v left %v", err, left)
	}
	if onDisk, _ := tree.Hash(t.Context(), to); onDisk != hash {
		t.Errorf("Unpack gave %q, and the folder has %q", hash, onDisk)
	}
	return hash, err
}

func TestOrdinaryArchivesAreOnePackage(t *testing.T) {
	const script = "#!/bin/sh\n"
	clean := zipOf(t, member{name: "plugin.toml", content: "x"}, member{name: "bin/run", content: script, mode: 0o755})
	trailer := "MCPB_SIG_V1\x03\x00\x00\x00derMCPB_SIG_END"
	covered := append(bytes.Clone(clean), trailer...)
	binary.LittleEndian.PutUint16(covered[len(clean)-2:], uint16(len(trailer)))
	want, err := unpack(t, clean)
	must(t, err)
	for name, data := range map[string][]byte{
		"wrapper and Mac litter": zipOf(t, member{name: "w/"}, member{name: "__MACOSX/w/._plugin.toml"}, member{name: ".DS_Store"},
			member{name: "w/.git/HEAD"}, member{name: "w/plugin.toml", content: "x"}, member{name: "w/bin/run", content: script}),
		"Windows":         zipOf(t, member{name: `bin\`}, member{name: `bin\run`, content: script}, member{name: "plugin.toml", content: "x"}),
		"dot":             zipOf(t, member{name: "./"}, member{name: "./bin/run", content: script}, member{name: "./plugin.toml", content: "x"}),
		"trailer":         append(bytes.Clone(clean), trailer...),
		"covered trailer": covered,
	} {
		if got, err := unpack(t, data); got != want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
		file := filepath.Join(t.TempDir(), "p.mcpb")
		must(t, os.WriteFile(file, data, 0o644))
		if HasCertificate(file) != strings.Contains(name, "trailer") {
			t.Errorf("%s: HasCertificate is wrong", name)
		}
	}
}

func TestBadArchives(t *testing.T) {
	ok := member{name: "plugin.toml", content: "content"}
	link := func(name, target string) member { return member{name: name, content: target, mode: fs.ModeSymlink} }
	many := make([]member, tree.MaxEntries+1)
	for i := range many {
		many[i].name = fmt.Sprint(i)
	}
	overlapping := zipOf(t, ok)
	binary.LittleEndian.PutUint32(overlapping[bytes.Index(overlapping, []byte("PK\x01\x02"))+20:], 1<<20)
	for _, c := range []struct {
		want string
		data []byte
	}{
		{"leaves", zipOf(t, member{name: "../x"})},
		{"leaves", zipOf(t, ok, member{name: `a\..\..\x`})},
		{"leaves", zipOf(t, member{name: "/x"})},
		{"leaves", zipOf(t, member{name: `C:\x`})},
		{"outside the package", zipOf(t, ok, link("l", "../x"))},
		{"outside the package", zipOf(t, member{name: "w/a"}, link("w/l", "../w/a"))},
		{"two entries", zipOf(t, ok, ok)},
		{"two entries", zipOf(t, ok, link("l", "."), member{name: "l/x"})},
		{"pipe", zipOf(t, member{name: "p", mode: fs.ModeNamedPipe})},
		{"1 GiB", zipOf(t, member{name: "a", size: 600 << 20}, member{name: "b", size: 600 << 20})},
		{"1 GiB", zipOf(t, member{name: "a", size: 1 << 63})},
		{"200,000", zipOf(t, many...)},
		{"overlap", overlapping},
		{"damaged", zipOf(t, ok, member{name: "a", content: "more than it says", size: 1})},
		{"damaged", bytes.Replace(zipOf(t, ok), []byte("content"), []byte("CONTENT"), 1)},
		{"password", zipOf(t, member{name: "a", flags: encrypted})},
		{"method 14", zipOf(t, member{name: "a", method: 14})},
		{"no files", zipOf(t, member{name: "w/"})},
		{"not a ZIP", []byte("<html>")},
		{"cut short", zipOf(t, ok)[:60]},
	} {
		if _, err := unpack(t, c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v; want %q", err, c.want)
		}
	}
}

func TestPackIsReproducibleAndUnpacksToTheSame(t *testing.T) {
	names := rapid.StringMatching(`(d/|d/e/)?[a-cé ]{1,3}`)
	rapid.Check(t, func(rt *rapid.T) {
		dir := scratch(t)
		must(rt, os.MkdirAll(filepath.Join(dir, "d/e"), 0o755))
		must(rt, os.Symlink("d", filepath.Join(dir, "link")))
		for _, name := range rapid.SliceOfN(names, 0, 4).Draw(rt, "names") {
			mode := rapid.SampledFrom([]fs.FileMode{0o600, 0o755}).Draw(rt, "mode")
			must(rt, os.WriteFile(filepath.Join(dir, name), rapid.SliceOf(rapid.Byte()).Draw(rt, "content"), mode))
		}
		want, err := tree.Hash(t.Context(), dir)
		must(rt, err)
		pack := func() []byte {
			file := filepath.Join(dir, "p-2.zip")
			hash, err := Pack(t.Context(), dir, file, "p-1.*")
			must(rt, err)
			data, _ := os.ReadFile(file)
			if unpacked, _ := unpack(t, data); hash != want || unpacked != want {
				rt.Fatalf("packed %s and unpacked %s; want %s", hash, unpacked, want)
			}
			return data
		}
		first := pack()
		must(rt, os.WriteFile(filepath.Join(dir, "p-1.zip"), first, 0o644))
		must(rt, os.Chtimes(filepath.Join(dir, "d"), time.Time{}, time.Unix(1, 0)))
		if !bytes.Equal(first, pack()) {
			rt.Fatal("the second archive differs")
		}
	})
}

func TestPackKeepsSecretsIn(t *testing.T) {
	for name, content := range map[string]string{".env": "A=1", ".env.local": "A=1", "my.key": "untrusted comment: minisign encrypted secret key\nRWQ"} {
		dir, out := scratch(t), scratch(t)
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		_, err := Pack(t.Context(), dir, filepath.Join(out, "p.zip"))
		if left, _ := os.ReadDir(out); err == nil || !strings.Contains(err.Error(), name) || len(left) > 0 {
			t.Errorf("%s: got %v, leaving %v", name, err, left)
		}
	}
}

func TestPackLeavesOut(t *testing.T) {
	dir, file := scratch(t), filepath.Join(scratch(t), "p.zip")
	for _, name := range []string{".env.example", "a.log", "cache/x", "src/b.log", "src/cache/y"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	for pattern, want := range map[string]string{
		"cache":     ".env.example a.log src/b.log",
		"cache/":    ".env.example a.log src/b.log",
		"./cache":   ".env.example a.log src/b.log src/cache/y",
		"*.log":     ".env.example cache/x src/cache/y",
		"/*.log":    ".env.example cache/x src/b.log src/cache/y",
		"src/cache": ".env.example a.log cache/x src/b.log",
	} {
		_, err := Pack(t.Context(), dir, file, pattern)
		must(t, err)
		packed, err := zip.OpenReader(file)
		must(t, err)
		var names []string
		for _, f := range packed.File {
			names = append(names, f.Name)
		}
		if packed.Close(); strings.Join(names, " ") != want {
			t.Errorf("without %s it holds %s; want %s", pattern, names, want)
		}
	}
	if _, err := Pack(t.Context(), dir, file, "["); err == nil {
		t.Error("a broken pattern was taken")
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(zipOf(f, member{name: "w/a", content: "x"}, member{name: "w/l", content: "a", mode: fs.ModeSymlink}))
	f.Fuzz(func(t *testing.T, data []byte) { _, _ = unpack(t, data) })
}
