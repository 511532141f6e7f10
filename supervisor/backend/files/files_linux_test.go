package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"

	"paddock/capability/host"
	"paddock/sandbox/guard"
)

func TestASwappedLinkLeadsNowhere(t *testing.T) {
	base, err := filepath.EvalSymlinks(t.TempDir())
	at := func(name string) string { return filepath.Join(base, name) }
	for _, folder := range []string{"outside", "ws/protected", "ws/open"} {
		err = errors.Join(err, os.MkdirAll(at(folder), 0o700), os.WriteFile(at(folder+"/file"), []byte(folder), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	folder := NewFolder(at("ws"), guard.Rules{Hidden: []string{at("ws/protected")}})
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := range 1000 {
			target := []string{"open", "protected", "../outside"}[i%3]
			if err := errors.Join(os.Symlink(target, at("ws/next")), os.Rename(at("ws/next"), at("ws/link"))); err != nil {
				t.Error(err)
			}
		}
	}()
	for swapping := true; swapping; {
		select {
		case <-done:
			swapping = false
		default:
		}
		if data, err := folder.Read("link/file", 0, 0); string(data) != "ws/open" && (err == nil || !swapping) {
			t.Errorf("read %q, %v", data, err)
		}
	}
}

func TestPrivateFilesAreOutOfReach(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	private := []string{".env", "app/.env.local", "app/linked", "vault/file", "later.tfstate"}
	put := func(names ...string) {
		for _, name := range names {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(root+"/"+name), 0o700), os.WriteFile(root+"/"+name, []byte("text"), 0o600))
		}
	}
	put(".env.example", "app/.env.granted")
	put(private[:4]...)
	err = errors.Join(err, os.Symlink("linked", root+"/app/.env"), os.Symlink(".env", root+"/alias"))
	folder := NewFolder(root, guard.Rules{Folders: []string{root}, Patterns: []string{"vault/"}, Read: []string{root + "/app/.env.granted"}})
	if _, readErr := folder.Read(".env.example", 0, 0); errors.Join(err, readErr) != nil {
		t.Fatal(err, readErr)
	}
	put(private[4])
	for _, name := range append(private, "alias") {
		_, readErr := folder.Read(name, 0, 0)
		_, statErr := folder.Stat(name)
		_, openErr := NewFolder(root, guard.Rules{}).Read(name, 0, 0)
		if !errors.As(readErr, new(*host.Refusal)) || statErr == nil || openErr != nil {
			t.Errorf("%s: read %v, stat %v, unguarded %v", name, readErr, statErr, openErr)
		}
	}
	list, err := folder.Files(t.Context(), host.FilesParams{})
	if got := strings.Join(list.Files, " "); err != nil || got != ".env.example alias app/.env.granted" {
		t.Errorf("the files are %s, %v", got, err)
	}
	if entries, err := folder.List("app"); err != nil || len(entries) != 1 {
		t.Errorf("app holds %v, %v", entries, err)
	}
	if folder.Changeable(".vscode/tasks.json") == nil || folder.Changeable("app/main") != nil {
		t.Error("only what runs by itself is to be kept from the editor")
	}
}

func TestWhatCannotBeReadIsStillDescribed(t *testing.T) {
	root := t.TempDir()
	if err := errors.Join(syscall.Mknod(root+"/socket", syscall.S_IFSOCK|0o600, 0), os.WriteFile(root+"/closed", nil, 0)); err != nil {
		t.Fatal(err)
	}
	for name, kind := range map[string]string{"socket": "other", "closed": "file"} {
		if entry, err := NewFolder(root, guard.Rules{}).Stat(name); err != nil || entry.Name != name || entry.Kind != kind {
			t.Errorf("%s: got %+v, %v; want the kind %s", name, entry, err, kind)
		}
	}
}

func TestTheQuotaHoldsAmongWriters(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	write := func(name string, size int) error {
		_, err := NewData(path).Write(t.Context(), host.WriteParams{Path: name, Content: host.Content{Base64: make([]byte, size)}})
		return err
	}
	if err := errors.Join(os.Mkdir(path, 0o700), os.WriteFile(filepath.Join(path, "large"), nil, 0o600),
		os.Truncate(filepath.Join(path, "large"), maxDataBytes-250)); err != nil {
		t.Fatal(err)
	}
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			if err := write(fmt.Sprint(i), 100); err != nil && !strings.Contains(err.Error(), "quota") {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	entries, err := NewData(path).List("")
	if err != nil || len(entries) != 3 {
		t.Fatalf("got %v, %v; want the large file and two more", entries, err)
	}
	if err := write(entries[0].Name, 150); err != nil {
		t.Errorf("a file that is replaced counted twice: %v", err)
	}
}

func TestTheQuotaCountsFoldersAndWhatIsRemoved(t *testing.T) {
	data := NewData(t.TempDir())
	for i := range maxDataFiles - 2 {
		if err := os.Symlink("x", filepath.Join(data.path, fmt.Sprint(i))); err != nil {
			t.Fatal(err)
		}
	}
	text := host.Content{Text: new("x")}
	for _, step := range []struct {
		host.WriteParams
		refused bool
	}{
		{host.WriteParams{Path: "a/b", Content: text}, false},
		{host.WriteParams{Path: "c", Content: text}, true},
		{host.WriteParams{Path: "a/b", Remove: true}, false},
		{host.WriteParams{Path: "c", Content: text}, false},
	} {
		if _, err := data.Write(t.Context(), step.WriteParams); step.refused != (err != nil) || err != nil && !strings.Contains(err.Error(), "4096 files") {
			t.Errorf("%+v: %v", step, err)
		}
	}
}

func TestAGlobStartsAtItsFolder(t *testing.T) {
	root := t.TempDir()
	err := errors.Join(os.CopyFS(root, fstest.MapFS{".gitignore": {Data: []byte("out/\n")}, "a/b/c/x": {}, "a/bc/y": {}, "out/b/z": {}}),
		os.Symlink("a", filepath.Join(root, "link")))
	if err != nil {
		t.Fatal(err)
	}
	for glob, want := range map[string]string{
		"a/b/c/x": "a/b/c/x", "./a/b/**": "a/b/c/x", "a/b*/y": "a/bc/y", "out/b/z": "", "link/bc/y": "", "gone/b/*": "", "../a/b/*": "", "a/../a/bc/y": "",
	} {
		if list, err := NewFolder(root, guard.Rules{}).Files(t.Context(), host.FilesParams{Glob: glob}); err != nil || strings.Join(list.Files, " ") != want {
			t.Errorf("%s: got %q, %v; want %q", glob, list.Files, err, want)
		}
	}
}

func TestPastALimitNothingIsWritten(t *testing.T) {
	data := NewData(t.TempDir())
	large := filepath.Join(data.path, "large")
	if err := errors.Join(os.WriteFile(large, nil, 0o600), os.Truncate(large, host.MaxContent+1)); err != nil {
		t.Fatal(err)
	}
	_, whole := data.Read("large", 0, 0)
	_, long := data.Stat(strings.Repeat("x", maxPath+1))
	_, deep := data.Write(t.Context(), host.WriteParams{Path: strings.Repeat("x/", maxDataPath/2) + "y", Content: host.Content{Text: new("x")}})
	_, braces := data.Files(t.Context(), host.FilesParams{Glob: strings.Repeat("{a,b}", maxBraces+1)})
	for want, err := range map[string]error{"16 MiB; read it in parts": whole, "4096 bytes": long, "1024 bytes": deep, "at most 4 {": braces} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.300v, want %q", err, want)
		}
	}
	if entries, err := data.List(""); len(entries) != 1 {
		t.Errorf("the folder holds %v, %v", entries, err)
	}
}
