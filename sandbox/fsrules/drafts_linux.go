package fsrules

import (
	"paddock/sandbox/guard"
	"paddock/sandbox/paths"
)

// A file is saved atomically by way of a draft beside it. So a grant that names a file also covers
// the drafts that the child makes. It does not cover a file of the person's that has such a name.

// Names returns the path that is granted for writing by itself, if path is that or a draft of it.
func (l *Layout) Names(path string) string {
	for _, r := range l.now().regions[Write] {
		if !r.own && r.root == path {
			return path
		}
	}
	file := l.DraftOf(path)
	if file == "" {
		return ""
	}
	there := identify(path)
	if made, _ := l.drafts.Load(path); there != nothing && made != there {
		return ""
	}
	return file
}

// DraftOf returns the granted file whose draft path may be, by its name.
func (l *Layout) DraftOf(path string) string {
	for _, r := range l.now().regions[Write] {
		if !r.own && guard.IsDraft(path, r.root) && !paths.IsFolder(r.root) && !l.Protected(Write, path) {
			return r.root
		}
	}
	return ""
}

// Changed notes that the child has made, replaced or removed what is at path.
func (l *Layout) Changed(path string) {
	if l.DraftOf(path) == "" {
		return
	}
	if there := identify(path); there == nothing {
		l.drafts.Delete(path)
	} else {
		l.drafts.Store(path, there)
	}
}
