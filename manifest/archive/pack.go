package archive

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"paddock/manifest/tree"
)

// Pack writes the package in dir to file, whole or not at all, and returns the hash that unpacking it gives. The same
// package always gives the same bytes. It leaves out file itself, and paths that match a [path.Match] pattern of
// leaveOut, such as those of earlier packs. It refuses to publish a .env file or a signing key.
func Pack(ctx context.Context, dir, file string, leaveOut ...string) (hash string, err error) {
	entries, err := tree.Entries(ctx, dir)
	if err != nil {
		return "", err
	}
	entries = slices.DeleteFunc(entries, func(e tree.Entry) bool {
		return e.Mode.IsDir() || matchesAny(leaveOut, e.Path) || sameFile(filepath.Join(dir, e.Path), file)
	})
	if err := tree.Check(entries); err != nil {
		return "", err
	}
	listing, err := tree.Read(ctx, entries)
	if err != nil {
		return "", err
	}
	out, err := renameio.NewPendingFile(file, renameio.WithPermissions(0o644), renameio.WithTempDir(filepath.Dir(file)))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, out.Cleanup()) }()
	writer := zip.NewWriter(out)
	for _, f := range listing {
		if err := errors.Join(ctx.Err(), add(writer, dir, f)); err != nil {
			return "", fmt.Errorf("packing %q: %w", f.Path, err)
		}
	}
	if err := writer.Close(); err != nil {
		return "", err
	}
	return listing.Hash(), out.CloseAtomicallyReplace()
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

func sameFile(a, b string) bool {
	if filepath.Base(a) != filepath.Base(b) {
		return false
	}
	first, errA := os.Lstat(a)
	second, errB := os.Lstat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func add(writer *zip.Writer, dir string, f tree.File) error {
	if strings.Contains(f.Path, `\`) {
		return errors.New("a backslash would be read as a folder's end; rename the file")
	}
	mode, content := fs.ModeSymlink|0o777, io.Reader(strings.NewReader(f.Link))
	if f.Link == "" {
		in, err := os.Open(filepath.Join(dir, f.Path))
		if err != nil {
			return err
		}
		defer in.Close()
		buffered := bufio.NewReader(in)
		if head, _ := buffered.Peek(100); f.Path == ".env" || isSigningKey(head) {
			return errors.New("it holds secrets that the package would publish; move it out of the folder")
		}
		if mode, content = 0o644, buffered; f.Executable {
			mode = 0o755
		}
	}
	header := &zip.FileHeader{Name: f.Path, Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
	header.SetMode(mode)
	out, err := writer.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(out, content)
	}
	return err
}

func isSigningKey(head []byte) bool {
	comment, _, _ := bytes.Cut(head, []byte("\n"))
	return bytes.HasPrefix(comment, []byte("untrusted comment:")) && bytes.HasSuffix(bytes.TrimSpace(comment), []byte("secret key")) &&
		!bytes.Contains(comment, []byte("signature"))
}

// Digest returns the SHA-256 of an archive's own bytes, in hex, and how many they are.
func Digest(file string) (digest string, size int64, err error) {
	in, err := os.Open(file)
	if err != nil {
		return "", 0, err
	}
	defer in.Close()
	sum := sha256.New()
	size, err = io.Copy(sum, in)
	return hex.EncodeToString(sum.Sum(nil)), size, err
}
