package gitindex

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func git(t testing.TB, folder, script string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = folder, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + folder}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

// sample returns a repository with paths of every length modulo eight, and one long enough for a two-byte prefix.
func sample(t testing.TB, hash string, version int) (folder string, index []byte) {
	folder = t.TempDir()
	git(t, folder, fmt.Sprintf(`git init -q --object-format=%s; git config index.version %d; git config index.threads 2
		mkdir d; touch a ab abc abcd abcde abcdef abcdefg abcdefgh d/%s z; git add .; git write-tree; touch new; git add -N new`, hash, version, strings.Repeat("x", 200)))
	index, err := os.ReadFile(folder + "/.git/index")
	if err != nil {
		t.Fatal(err)
	}
	return folder, index
}

func TestGitReadsWhatIsWritten(t *testing.T) {
	for hash, version := range map[string]int{"sha1": 4, "sha256": 2} {
		folder, content := sample(t, hash, version)
		const list = "git ls-files --stage; git fsck --no-dangling; git status --short"
		before := git(t, folder, list)
		x, err := Parse(content)
		if err != nil {
			t.Fatal(err)
		}
		was, _ := Parse(bytes.Clone(content))
		for _, i := range []int{1, 2, 3} {
			x.Entries[i].Mark()
		}
		x.Find([]byte("abc")).Unmark(&was.Entries[2], 0)
		x.Find([]byte("abcd")).Unmark(&was.Entries[3], math.MaxInt64)
		if err := os.WriteFile(folder+"/.git/index", x.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := git(t, folder, "git ls-files -t | grep ^S; git diff-files --name-only; "+list); got != "S ab\nabc\nnew\n"+before {
			t.Errorf("%s: %s", hash, got)
		}
	}
}

func staysTheSame(t interface{ Fatal(...any) }, content []byte) {
	if x, err := Parse(content); err == nil {
		if again, err := parse(x.Bytes(), x.hashSize); err != nil || !bytes.Equal(again.Bytes(), x.Bytes()) {
			t.Fatal("what was written reads differently: ", err)
		}
	}
}

func TestDamagedIndexIsRefusedOrKept(t *testing.T) {
	_, whole := sample(t, "sha1", 4)
	rapid.Check(t, func(t *rapid.T) {
		content := bytes.Clone(whole)
		content[rapid.IntRange(0, len(whole)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		staysTheSame(t, content)
		staysTheSame(t, content[:rapid.IntRange(0, len(whole)).Draw(t, "length")])
	})
}

func FuzzParse(f *testing.F) {
	for _, version := range []int{2, 4} {
		_, content := sample(f, "sha1", version)
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content []byte) { staysTheSame(t, content) })
}
