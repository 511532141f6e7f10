// Package gitindex reads and writes git's index, far enough to say which files git is to leave alone.
// The format is that of gitformat-index(5), versions 2 to 4.
package gitindex

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // the format's checksum
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// An Index lists the files that a repository tracks.
type Index struct {
	Entries    []Entry
	hashSize   int
	extensions []byte
}

// An Entry is one tracked file.
type Entry struct {
	Path []byte // from the top of the worktree
	// Skip is the skip-worktree flag. git neither reads nor restores such a file.
	Skip bool

	fixed    []byte // the file's status, hash and flags
	extended uint16
}

const (
	headerSize   = 12
	statusSize   = 40
	modifiedAt   = 8 // in the status
	extendedFlag = 0x4000
	lengthMask   = 0xfff
	skipFlag     = 0x4000 // among the extended flags
)

// Mark has git skip the file, and refuse to replace it, since it seems to have changed.
func (e *Entry) Mark() {
	e.Skip = true
	clear(e.fixed[modifiedAt:][:8])
}

// Unmark undoes [Entry.Mark], given the entry as it was in an index that was written at a Unix time.
// git examines the content of a file that is as new as its index, so such a file keeps seeming changed.
func (e *Entry) Unmark(was *Entry, written int64) {
	e.Skip = was.Skip
	hashEnd := len(e.fixed) - 2
	sameContent := len(was.fixed) == len(e.fixed) && bytes.Equal(was.fixed[statusSize:hashEnd], e.fixed[statusSize:hashEnd])
	if sameContent && int64(binary.BigEndian.Uint32(was.fixed[modifiedAt:])) < written {
		copy(e.fixed[modifiedAt:][:8], was.fixed[modifiedAt:])
	}
}

var errFormat = errors.New("not a whole git index of version 2, 3 or 4")

// Parse reads an index. The result points into content. A split index is an error.
func Parse(content []byte) (*Index, error) {
	if x, err := parse(content, sha1.Size); err == nil {
		return x, nil
	}
	return parse(content, sha256.Size)
}

func parse(content []byte, hashSize int) (*Index, error) {
	if len(content) < headerSize+hashSize || string(content[:7]) != "DIRC\x00\x00\x00" || content[7] < 2 || content[7] > 4 {
		return nil, errFormat
	}
	count, rest := int(binary.BigEndian.Uint32(content[8:])), content[headerSize:len(content)-hashSize]
	x := &Index{hashSize: hashSize, Entries: make([]Entry, 0, min(count, len(rest)/statusSize))}
	var e Entry
	for range count {
		if e, rest = parseEntry(rest, hashSize, content[7] == 4, e.Path); len(e.Path) == 0 {
			return nil, errFormat
		}
		x.Entries = append(x.Entries, e)
	}
	for len(rest) > 0 {
		if len(rest) < 8 || int(binary.BigEndian.Uint32(rest[4:])) > len(rest)-8 || string(rest[:4]) == "link" {
			return nil, errFormat
		}
		end := 8 + int(binary.BigEndian.Uint32(rest[4:]))
		if name := string(rest[:4]); name != "EOIE" && name != "IEOT" { // these hold offsets, and only save time
			x.extensions = append(x.extensions, rest[:end]...)
		}
		rest = rest[end:]
	}
	return x, nil
}

// parseEntry returns an entry with no path if there is none. A compressed path starts with a part of the previous one.
func parseEntry(content []byte, hashSize int, compressed bool, previous []byte) (e Entry, rest []byte) {
	at := statusSize + hashSize + 2
	if len(content) < at+2 {
		return Entry{}, nil
	}
	e.fixed = content[:at]
	flags := binary.BigEndian.Uint16(content[at-2:])
	if flags&extendedFlag != 0 {
		e.extended, at = binary.BigEndian.Uint16(content[at:]), at+2
	}
	dropped := -1
	for more := compressed; more && at < len(content) && dropped < unix.PathMax; at++ {
		dropped, more = (dropped+1)<<7|int(content[at]&0x7f), content[at]&0x80 != 0
	}
	length := bytes.IndexByte(content[at:], 0)
	if length < 0 || dropped > len(previous) {
		return Entry{}, nil
	}
	e.Path, e.Skip = content[at:at+length], e.extended&skipFlag != 0
	end := (at + length + 8) &^ 7
	if compressed {
		e.Path, end = slices.Concat(previous[:len(previous)-dropped], e.Path), at+length+1
	}
	if end > len(content) || len(e.Path) > unix.PathMax || int(flags&lengthMask) != min(len(e.Path), lengthMask) {
		return Entry{}, nil
	}
	return e, content[end:]
}

// Find returns an entry with this path, or nil.
func (x *Index) Find(path []byte) *Entry {
	at, found := slices.BinarySearchFunc(x.Entries, path, func(e Entry, path []byte) int { return bytes.Compare(e.Path, path) })
	if !found {
		return nil
	}
	return &x.Entries[at]
}

// Bytes returns the index in version 3.
func (x *Index) Bytes() []byte {
	out := append(make([]byte, 0, 128*len(x.Entries)), "DIRC\x00\x00\x00\x03"...)
	out = binary.BigEndian.AppendUint32(out, uint32(len(x.Entries)))
	for _, e := range x.Entries {
		out = e.appendTo(out)
	}
	out = append(out, x.extensions...)
	if x.hashSize == sha1.Size {
		sum := sha1.Sum(out) //nolint:gosec // as above
		return append(out, sum[:]...)
	}
	sum := sha256.Sum256(out)
	return append(out, sum[:]...)
}

func (e Entry) appendTo(out []byte) []byte {
	start, flagsAt := len(out), len(e.fixed)-2
	out = append(out, e.fixed[:flagsAt]...)
	flags, extended := binary.BigEndian.Uint16(e.fixed[flagsAt:])&^extendedFlag, e.extended&^skipFlag
	if e.Skip {
		extended |= skipFlag
	}
	if extended == 0 {
		out = binary.BigEndian.AppendUint16(out, flags)
	} else {
		out = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(out, flags|extendedFlag), extended)
	}
	out = append(out, e.Path...)
	return append(out, make([]byte, 8-(len(out)-start)%8)...)
}
