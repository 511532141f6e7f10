// Package tree copies, hashes and compares the files of a package.
//
// Start with [Copy], which takes a folder into the store, and [Hash], which says whether it is still the same.
// [Seal] is for a folder that was built in place, and [Diff] compares two [List] results for an update.
//
// Every function agrees on what a package is. Version control and desktop litter ([Ignored]) are not part of it, nor
// are times, owners and empty folders. A file is executable if its mode says so or if it starts as a script or a
// program does, so a package that lost its modes on the way is still the same package. An author's folder may hold
// more than their package: see [Shipped].
package tree

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// The limits of one package.
const (
	MaxBytes   = 4 << 30
	MaxEntries = 200_000
)

// The errors for a package past the limits.
var (
	ErrTooLarge = errors.New("the package is larger than 4 GiB; leave out what it does not need to run")
	ErrTooMany  = errors.New("the package has more than 200,000 files and folders; leave out what it does not need to run")
)

// A File is one file or link of a package.
type File struct {
	Path       string `json:"path"`
	Size       int64  `json:"size,omitempty"`
	SHA256     string `json:"sha256,omitempty"`
	Executable bool   `json:"executable,omitempty"`
	Link       string `json:"link,omitempty"` // a symbolic link's target
}

// A Listing is the files of a package, sorted by path.
type Listing []File

// Hash returns the package's identity, in hex: a SHA-256 over names, content, execute bits and link targets.
func (l Listing) Hash() string {
	sum := sha256.New()
	for _, f := range l {
		kind, content := "file", f.SHA256
		if f.Link != "" {
			kind, content = "link", f.Link
		} else if f.Executable {
			kind = "exec"
		}
		sum.Write([]byte(kind + "\x00" + f.Path + "\x00" + content + "\x00"))
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Hash returns the [Listing.Hash] of the package in dir.
func Hash(ctx context.Context, dir string) (string, error) { return hashOf(List(ctx, dir)) }

func hashOf(listing Listing, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return listing.Hash(), nil
}

// List reads every file of the package in dir. It follows no link, so it does not mind where they lead.
func List(ctx context.Context, dir string) (Listing, error) {
	entries, err := Entries(ctx, dir)
	if err != nil {
		return nil, err
	}
	return Read(ctx, entries)
}

// Read reads the files among entries.
func Read(ctx context.Context, entries []Entry) (Listing, error) { return digest(ctx, entries, nil) }

// A sink makes the file that an entry's content is copied to.
type sink func(path string, executable bool) (io.WriteCloser, error)

// digest hashes entries on every core, and copies them to sink if there is one.
func digest(ctx context.Context, entries []Entry, to sink) (Listing, error) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Mode.IsDir() })
	listing := make(Listing, len(entries))
	group, ctx := errgroup.WithContext(ctx)
	// Runs of neighbours keep the workers in different folders, each of which the kernel locks to add a file.
	workers := min(runtime.GOMAXPROCS(0), 8)
	run := len(entries)/(workers*16) + 1
	var next atomic.Int64
	for range min(workers, len(entries)) {
		group.Go(func() (err error) {
			buffer := make([]byte, 128<<10)
			for start := 0; start < len(entries); {
				start = int(next.Add(int64(run))) - run
				for i := start; i < min(start+run, len(entries)); i++ {
					if listing[i], err = entries[i].digest(ctx, buffer, to); err != nil {
						return fmt.Errorf("file %q: %w", entries[i].Path, withoutPath(err))
					}
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	slices.SortFunc(listing, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return listing, nil
}

func (e Entry) digest(ctx context.Context, buffer []byte, to sink) (file File, err error) {
	if e.Mode&fs.ModeSymlink != 0 {
		return File{Path: e.Path, Link: e.Link}, nil
	}
	in, err := e.Open()
	if err != nil {
		return file, err
	}
	defer in.Close()
	chunk, last, err := fill(in, buffer)
	if err != nil {
		return file, err
	}
	file = File{Path: e.Path, Executable: e.Mode&0o100 != 0 || startsAsProgram(chunk)}
	sum := sha256.New()
	out := io.Writer(sum)
	if to != nil {
		copied, createErr := to(e.Path, file.Executable)
		if createErr != nil {
			return file, createErr
		}
		defer func() { err = errors.Join(err, copied.Close()) }()
		out = io.MultiWriter(sum, copied)
	}
	for ; err == nil; chunk, last, err = fill(in, buffer) {
		if file.Size += int64(len(chunk)); file.Size > e.Size {
			return file, errors.New("it grew while it was read; try again when nothing is writing it")
		}
		if _, err = out.Write(chunk); err != nil || last || ctx.Err() != nil {
			break
		}
	}
	file.SHA256 = hex.EncodeToString(sum.Sum(nil))
	return file, errors.Join(withoutPath(err), ctx.Err())
}

// fill differs from io.ReadFull in that the input's end is no error, and a truncated input is.
func fill(in io.Reader, buffer []byte) (chunk []byte, last bool, err error) {
	n := 0
	for n < len(buffer) && err == nil {
		var more int
		more, err = in.Read(buffer[n:])
		n += more
	}
	if errors.Is(err, io.EOF) {
		return buffer[:n], true, nil
	}
	return buffer[:n], false, err
}

func startsAsProgram(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\x7fELF")) || bytes.HasPrefix(head, []byte("#!/")) || bytes.HasPrefix(head, []byte("#! /"))
}

// withoutPath drops an error's own copy of a path, which is unquoted and lies in a temporary folder.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
