package shim

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"testing"
)

func TestUnmappingLowersTheResidentSize(t *testing.T) {
	program, err := elf.Open("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	if program.Close(); program.Type != elf.ET_EXEC {
		t.Skip("this program is position-independent")
	}
	resident := func() (kibibytes int) {
		rollup, _ := os.ReadFile("/proc/self/smaps_rollup")
		_, figure, _ := bytes.Cut(rollup, []byte("Rss:"))
		if _, err := fmt.Sscan(string(figure), &kibibytes); err != nil {
			t.Fatal(err)
		}
		return kibibytes
	}
	before := resident()
	UnmapProgram()
	if after := resident(); after >= before {
		t.Errorf("%d KiB were resident, and now %d", before, after)
	}
}
