package watch

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"paddock/supervisor/backend/walk"
	"paddock/supervisor/filemark"
)

func TestAFolderThatBecomesReadableIsScanned(t *testing.T) {
	root := t.TempDir()
	if err := errors.Join(os.Mkdir(root+"/closed", 0o700), os.WriteFile(root+"/closed/file", nil, 0o600), os.Chmod(root+"/closed", 0)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	shared, leave := new(Trees).join("", walk.Tree{Root: root}, selection{})
	defer leave()
	seen, err := shared.next(ctx, nil, selection{})
	has := func() bool { return seen.buckets[filemark.BucketOf("closed/file")] != "" }
	if err = errors.Join(err, os.Chmod(root+"/closed", 0o700)); err == nil && has() {
		t.Skip("root can read every folder")
	}
	for err == nil && !has() {
		seen, err = shared.next(ctx, seen, selection{})
	}
	if err != nil {
		t.Fatal(err)
	}
}
