package paths

import "testing"

func TestWithin(t *testing.T) {
	for _, c := range []struct {
		path, folder string
		exact, fold  bool
	}{
		{"/a", "/a", true, true},
		{"/a/b", "/a", true, true},
		{"/a", "/", true, true},
		{"/ab", "/a", false, false},
		{"/a", "/a/b", false, false},
		{"/A/b", "/a", false, true},
	} {
		if exact, fold := Within(c.path, c.folder), WithinFold(c.path, c.folder); exact != c.exact || fold != c.fold {
			t.Errorf("%s in %s: got %v and %v, want %v and %v", c.path, c.folder, exact, fold, c.exact, c.fold)
		}
	}
}
