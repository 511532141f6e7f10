package filemark_test

import (
	"maps"
	"path"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/supervisor/filemark"
)

func TestABucketGivesBackItsMarks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		marks := map[string]string{}
		for _, name := range rapid.SliceOf(rapid.StringMatching(`[a /.\né]{1,12}`)).Draw(t, "names") {
			size := rapid.Int64Min(0).Draw(t, "size")
			mark := filemark.Of(size, rapid.Int64().Draw(t, "modified"), rapid.Int64().Draw(t, "changed"))
			if marks[strings.TrimPrefix(path.Clean("/"+name+"x"), "/")] = mark; filemark.Size(mark) != size {
				t.Fatalf("%s lost its size, %d", mark, size)
			}
		}
		if got := filemark.Unpack(filemark.Pack(marks)); !maps.Equal(got, marks) {
			t.Fatalf("got %q, want %q", got, marks)
		}
	})
}

func TestStoredEncodingsStayTheSame(t *testing.T) {
	bucket := filemark.Pack(map[string]string{"src/a b.go": filemark.Of(100, 0, 35)})
	if number := filemark.BucketOf("123456789"); bucket != "2s.z src/a b.go//" || number != 0x126 {
		t.Errorf("got %q, and bucket %x", bucket, number)
	}
}
