package sandbox

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestJavaGetsItsFolders(t *testing.T) {
	home := filepath.Join(tempDir(t), `Ada's "own" home`)
	writeFile(t, home+"/A.java", `import java.nio.file.*; class A { public static void main(String[] a) throws Exception {
		System.out.println(Files.createTempFile("a", "").startsWith(System.getenv("TMPDIR")) + " " + System.getProperty("own") + " " + System.getProperty("user.home")); } }`)
	java := tool(t, "java")
	here(t).run(t, job{
		Policy: Policy{Read: []string{prefixOf(java)}, Home: home}, args: []string{java, "A.java"}, env: []string{"JAVA_TOOL_OPTIONS=-Down=kept"}, quiet: true,
	}).want(t, "true kept "+home+"\n")
}

func TestDotfilesStayInHome(t *testing.T) {
	home, outside := tempDir(t), tempDir(t)
	check(t, os.Symlink(outside, home+"/link"), unix.Mkfifo(home+"/fifo", 0o600), os.WriteFile(home+"/old", []byte("new and more"), 0o600))
	writeDotfiles(home, map[string]string{"a/b": "new", "link/c": "new", "fifo": "new", "old": "new"})
	for _, name := range []string{"a/b", "fifo", "old"} {
		if text := must(os.ReadFile(filepath.Join(home, name))); string(text) != "new" {
			t.Errorf("%s holds %q", name, text)
		}
	}
	if written := must(os.ReadDir(outside)); len(written) > 0 {
		t.Errorf("a link led %v out of HOME", written)
	}
}
