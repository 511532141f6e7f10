// Package filemark is how the state remembers a tree of files, so that a change can be found later.
//
// A file's mark differs when the file does. Marks are packed in a fixed number of buckets, by a hash of
// the path: a large tree takes few rows, a change rewrites one small row, and equal buckets share their memory.
package filemark

import (
	"hash/crc32"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Buckets is how many buckets a tree has. Stored states depend on it, and on every encoding here.
const Buckets = 512

// BucketOf returns the number of the bucket for a clean, relative path.
func BucketOf(path string) int { return int(crc32.ChecksumIEEE([]byte(path)) % Buckets) }

// Of returns the mark of a file with this size, and these times of modification and change in nanoseconds.
func Of(size, modified, changed int64) string {
	const mix = 0x1e3779b97f4a7c14 // even, so that no bits cancel when the times are equal
	return strconv.FormatInt(size, 36) + "." + strconv.FormatUint(uint64(changed+modified*mix), 36)
}

// Size returns the size in a mark. That of no mark is 0.
func Size(mark string) int64 {
	digits, _, _ := strings.Cut(mark, ".")
	size, _ := strconv.ParseInt(digits, 36, 64)
	return size
}

// No clean path holds this, or ends in a part of it.
const separator = "//"

// Pack returns the bucket with these marks, by path. Equal marks give equal buckets.
func Pack(marks map[string]string) string {
	var bucket strings.Builder
	for _, path := range slices.Sorted(maps.Keys(marks)) {
		bucket.WriteString(marks[path] + " " + path + separator)
	}
	return bucket.String()
}

// All yields each path in a bucket with its mark.
func All(bucket string) iter.Seq2[string, string] {
	return func(yield func(path, mark string) bool) {
		for entry := range strings.SplitSeq(bucket, separator) {
			if mark, path, ok := strings.Cut(entry, " "); ok && !yield(path, mark) {
				return
			}
		}
	}
}

// Unpack returns the marks in a bucket, by path.
func Unpack(bucket string) map[string]string { return maps.Collect(All(bucket)) }
