package signature

import (
	"bytes"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"paddock/manifest/archive"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKey(t *testing.T) Key {
	key, err := NewKey()
	must(t, err)
	return key
}

func newPackage(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "plugin.toml"), []byte(`name = "a"`), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "a.js"), nil, 0o644))
	return dir
}

func TestFolderAndArchiveShareASignature(t *testing.T) {
	key, dir, out := newKey(t), newPackage(t), t.TempDir()
	signedFirst, packedFirst := filepath.Join(out, "a.zip"), filepath.Join(out, "b.zip")
	_, err := archive.Pack(t.Context(), dir, packedFirst)
	must(t, err)
	if signer, err := Verify(t.Context(), packedFirst); signer != "" || err != nil {
		t.Errorf("unsigned: got %q, %v", signer, err)
	}
	must(t, errors.Join(Sign(t.Context(), packedFirst, newKey(t)), Sign(t.Context(), packedFirst, key), Sign(t.Context(), dir, key)))
	_, err = archive.Pack(t.Context(), dir, signedFirst)
	must(t, err)
	for _, source := range []string{dir, signedFirst, packedFirst} {
		if signer, err := Verify(t.Context(), source); signer != key.Public() {
			t.Errorf("%s: got %q, %v", source, signer, err)
		}
	}
	a, _ := os.ReadFile(signedFirst)
	if b, _ := os.ReadFile(packedFirst); !bytes.Equal(a, b) {
		t.Error("the order of signing and packing changes the archive")
	}
}

func TestEveryChangeBreaksTheSignature(t *testing.T) {
	key := newKey(t)
	for name, change := range map[string]func() error{
		"capability": func() error { return os.WriteFile("plugin.toml", []byte("name = \"a\"\nallow.terminal = true"), 0o644) },
		"added":      func() error { return os.WriteFile("b.js", nil, 0o644) },
		"removed":    func() error { return os.Remove("a.js") },
		"renamed":    func() error { return os.Rename("a.js", "b.js") },
		"mode":       func() error { return os.Chmod("a.js", 0o755) },
		"garbage":    func() error { return os.WriteFile(FileName, []byte("x"), 0o644) },
		"an environment": func() error {
			return errors.Join(os.MkdirAll("venv/bin", 0o755), os.Symlink("/usr/bin/python3", "venv/bin/python"))
		},
		"other key": func() error {
			signed, _ := os.ReadFile(FileName)
			return os.WriteFile(FileName, bytes.Replace(signed, []byte(key.Public()), []byte(newKey(t).Public()), 1), 0o644)
		},
	} {
		t.Chdir(newPackage(t))
		must(t, errors.Join(Sign(t.Context(), ".", key), change()))
		if signer, err := Verify(t.Context(), "."); signer != "" || !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %q, %v", name, signer, err)
		}
	}
}

func TestKeysAsPeoplePasteThem(t *testing.T) {
	key := newKey(t)
	file, err := key.File("")
	must(t, err)
	secret, public := string(file), string(key.Public().File())
	for _, paste := range []func(string) string{
		strings.Clone, keyLine,
		strings.NewReplacer("\n", "\r\n").Replace, strings.NewReplacer("\n", " ").Replace,
		func(text string) string { return "\ufeff" + text },
	} {
		parsed, err := ParseKey([]byte(paste(secret)), "")
		must(t, err)
		if got, err := ParsePublicKey(paste(public)); got != key.Public() || parsed.Public() != got {
			t.Errorf("%q: got %q, %v", paste(public), got, err)
		}
	}
	if _, err := ParseKey([]byte(public), ""); err == nil {
		t.Error("a public key was read as a secret one")
	}
	if _, err := ParsePublicKey(secret); err == nil || strings.Contains(err.Error(), keyLine(secret)) {
		t.Errorf("a secret key as a public one: %v", err)
	}
	raw, _ := base64.StdEncoding.DecodeString(keyLine(secret))
	copy(raw[2:], "Sc") // marks it as encrypted, without the seconds that encrypting takes
	if _, err := ParseKey(base64.StdEncoding.AppendEncode(nil, raw), ""); !errors.Is(err, ErrPassword) {
		t.Errorf("an encrypted key without a password: %v", err)
	}
}

func TestCheckPinned(t *testing.T) {
	for pair, accepted := range map[[2]PublicKey]bool{{"", ""}: true, {"", "a"}: true, {"a", "a"}: true, {"a", "b"}: false, {"a", ""}: false} {
		if err := CheckPinned(pair[0], pair[1]); (err == nil) != accepted {
			t.Errorf("CheckPinned%q = %v", pair, err)
		}
	}
}
