package archive

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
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

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/renameio/v2"

	"paddock/manifest/tree"
)

// Pack writes the package in dir to file, whole or not at all, and returns the hash that unpacking it gives. The same
// package always gives the same bytes. It leaves out file itself, and the files and folders that match a
// pattern of leaveOut, written as in a .gitignore. It refuses to publish a .env file or a signing key.
func Pack(ctx context.Context, dir, file string, leaveOut ...string) (hash string, err error) {
	leftOut, err := matcher(leaveOut)
	if err != nil {
		return "", err
	}
	entries, err := tree.Shipped(ctx, dir, func(name string) bool { return leftOut(name) || sameFile(filepath.Join(dir, name), file) })
	if err != nil {
		return "", err
	}
	entries = slices.DeleteFunc(entries, func(e tree.Entry) bool { return e.Mode.IsDir() })
	if err := cmp.Or(checkContent(entries), tree.Check(entries)); err != nil {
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

// matcher takes a pattern with a slash before its end to start at the package's top, and any other to match at any depth.
func matcher(patterns []string) (func(name string) bool, error) {
	globs := make([]string, len(patterns))
	for i, pattern := range patterns {
		if globs[i] = strings.TrimPrefix(path.Clean(pattern), "/"); !strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
			globs[i] = "**/" + globs[i]
		}
		if !doublestar.ValidatePattern(globs[i]) {
			return nil, fmt.Errorf("%q is not a pattern; write one such as node_modules or '*.log'", pattern)
		}
	}
	return func(name string) bool {
		return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
	}, nil
}

// isEnvFile knows .env and its variants, but not the samples that authors and their dependencies mean to publish.
func isEnvFile(name string) bool {
	isSample := slices.Contains([]string{".example", ".sample", ".template", ".dist", ".defaults"}, path.Ext(name)) ||
		slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return part == "testdata" || part == "node_modules" })
	return strings.HasPrefix(path.Base(name)+".", ".env.") && !isSample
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
		if head, _ := buffered.Peek(100); isEnvFile(f.Path) || isSigningKey(head) {
			return errors.New("it holds secrets that the package would publish; move it out of the folder, or pack with --exclude")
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
