// Package archive unpacks and packs a package as one ZIP file, which is also what .mcpb and .dxt bundles are.
//
// Start with [Unpack]: it is to a file what tree.Copy is to a folder, and gives the same hash. [Pack] is the reverse.
package archive

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/manifest/tree"
)

const (
	// MaxSize is the largest archive, in bytes: a full package stored without compression, and its headers.
	MaxSize = maxContent + 2*maxDirectory

	maxContent   = 1 << 30 // less than a package may grow to when it is built
	maxDirectory = 96 << 20
	maxLink      = 4096
	encrypted    = 0x1
)

var errTooLarge = errors.New("an archive may hold at most 1 GiB; leave out what it does not need to run")

// checkContent refuses files that are together too large for an archive.
func checkContent(entries []tree.Entry) error {
	var total int64
	for _, e := range entries {
		if total += e.Size; total > maxContent {
			return errTooLarge
		}
	}
	return nil
}

// Named reports whether a file's name is that of an archive.
func Named(name string) bool {
	return slices.Contains([]string{".zip", ".mcpb", ".dxt"}, strings.ToLower(filepath.Ext(name)))
}

// Unpack writes the package in an archive to a new, read-only folder as [tree.Write] does, and returns its hash.
// It drops litter and a folder that wraps everything. A bad archive is refused before anything is written, except
// for damaged content, and then nothing is left.
func Unpack(ctx context.Context, file, to string) (hash string, err error) {
	in, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer in.Close()
	entries, err := readEntries(in)
	var listing tree.Listing
	if err == nil {
		listing, err = tree.Write(ctx, entries, to)
	}
	if err != nil {
		return "", err
	}
	return listing.Hash(), nil
}

// Within unpacks an archive into a temporary folder that lasts while use runs.
func Within(ctx context.Context, file string, use func(dir, hash string) error) (err error) {
	parent, err := os.MkdirTemp("", "paddock-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tree.Remove(parent)) }()
	dir := filepath.Join(parent, "package")
	hash, err := Unpack(ctx, file, dir)
	if err != nil {
		return err
	}
	return use(dir, hash)
}

// HasCertificate reports whether a bundle ends in MCPB's own signature. That is a certificate's, which Paddock has
// no authority to check against, so the bundle counts as unsigned.
func HasCertificate(file string) bool {
	const end = "MCPB_SIG_END"
	in, err := os.Open(file)
	if err != nil {
		return false
	}
	defer in.Close()
	if _, err := in.Seek(-int64(len(end)), io.SeekEnd); err != nil {
		return false
	}
	tail, err := io.ReadAll(in)
	return err == nil && string(tail) == end
}

func readEntries(in *os.File) ([]tree.Entry, error) {
	files, err := readDirectory(in)
	if err != nil {
		return nil, err
	}
	entries := make([]tree.Entry, 0, len(files))
	for _, f := range files {
		entry, err := describe(f)
		if err != nil {
			return nil, fmt.Errorf("file %.200q: %w", f.Name, err)
		}
		if (entry.Path != "." || !entry.Mode.IsDir()) && !tree.Ignored(entry.Path) {
			entries = append(entries, entry)
		}
	}
	// Unwrapping "../x" or "/x" would make it look harmless.
	if err := tree.Check(entries); err != nil {
		return nil, err
	}
	if entries = unwrap(entries); len(entries) == 0 {
		return nil, errors.New("it holds no files; pack it again")
	}
	return entries, checkContent(entries)
}

func readDirectory(in *os.File) ([]*zip.File, error) {
	info, err := in.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxSize {
		return nil, errTooLarge
	}
	source := &rationed{ReaderAt: in, left: maxDirectory}
	reader, err := zip.NewReader(source, info.Size())
	switch {
	case source.left < 0:
		return nil, fmt.Errorf("its list of files is larger than %d MiB; leave out what it does not need to run", maxDirectory>>20)
	case err == nil && len(reader.File) > tree.MaxEntries:
		return nil, tree.ErrTooMany
	case err != nil:
		return nil, errors.New("it is not a ZIP archive, or is cut short; download it again, or unpack it and install the folder")
	}
	source.unlimited = true
	room := uint64(info.Size())
	for _, f := range reader.File {
		if f.CompressedSize64 > room {
			return nil, errors.New("its entries overlap, as a ZIP bomb's do; pack it again")
		}
		room -= f.CompressedSize64
	}
	return reader.File, nil
}

// rationed stops the reading of a directory that is far too long, which package zip would hold whole in memory.
type rationed struct {
	io.ReaderAt
	left      int
	unlimited bool
}

func (r *rationed) ReadAt(p []byte, offset int64) (int, error) {
	if !r.unlimited {
		if r.left -= len(p); r.left < 0 {
			return 0, tree.ErrTooMany
		}
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func describe(f *zip.File) (tree.Entry, error) {
	name := strings.ReplaceAll(f.Name, `\`, "/")
	entry := tree.Entry{Path: path.Clean(name), Mode: f.Mode(), Size: int64(min(f.UncompressedSize64, maxContent+1))}
	entry.Open = func() (io.ReadCloser, error) {
		content, err := f.Open()
		return explained{content}, explain(err)
	}
	switch {
	case strings.Index(name, ":/") == 1:
		return entry, errors.New("its path leaves the package's folder; pack it again without a drive letter")
	case strings.HasSuffix(name, "/") || entry.Mode.IsDir():
		entry.Mode, entry.Size = fs.ModeDir, 0
	case f.Flags&encrypted != 0:
		return entry, errors.New("it needs a password; unpack the archive yourself and install the folder")
	case f.Method != zip.Store && f.Method != zip.Deflate:
		return entry, fmt.Errorf("it is compressed by method %d, not Deflate; unpack the archive yourself and install the folder", f.Method)
	case entry.Mode.Type() == fs.ModeSymlink:
		return readLink(entry)
	}
	return entry, nil
}

func readLink(entry tree.Entry) (tree.Entry, error) {
	if entry.Size > maxLink {
		return entry, fmt.Errorf("it is a link whose target is longer than %d bytes; pack it again", maxLink)
	}
	content, err := entry.Open()
	if err != nil {
		return entry, err
	}
	defer content.Close()
	target, err := io.ReadAll(content)
	entry.Link = string(target)
	return entry, err
}

// explained gives the errors of an entry's content a remedy.
type explained struct{ io.ReadCloser }

func (e explained) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	return n, explain(err)
}

func explain(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return fmt.Errorf("it is damaged (%v); download or pack the archive again", err)
}

// unwrap removes the folders that hold everything else.
func unwrap(entries []tree.Entry) []tree.Entry {
	for len(entries) > 0 {
		top, _, _ := strings.Cut(entries[0].Path, "/")
		isWrapper := func(e tree.Entry) bool { return e.Path == top && e.Mode.IsDir() }
		if slices.ContainsFunc(entries, func(e tree.Entry) bool { return !isWrapper(e) && !strings.HasPrefix(e.Path, top+"/") }) {
			break
		}
		entries = slices.DeleteFunc(entries, isWrapper)
		for i := range entries {
			entries[i].Path = entries[i].Path[len(top)+1:]
		}
		entries = slices.DeleteFunc(entries, func(e tree.Entry) bool { return tree.Ignored(e.Path) })
	}
	return entries
}
