package fsrules

import (
	"slices"

	"paddock/sandbox/guard"
	"paddock/sandbox/paths"
)

// A file is saved atomically by way of a draft beside it. So a grant that names a file also covers
// the drafts that the child makes. It does not cover a file of the person's that has such a name.

// Names reports whether path itself is granted for writing, and not only a folder around it.
func (l *Layout) Names(path string) bool {
	return slices.ContainsFunc(l.now().regions[Write], func(r *region) bool { return !r.own && r.root == path }) || l.isDraft(path)
}

func (l *Layout) isDraft(path string) bool {
	if !l.MayBeDraft(path) {
		return false
	}
	made, _ := l.drafts.Load(path)
	there := identify(path)
	return there == nothing || made == there
}

// MayBeDraft reports whether path has the name of a granted file's draft.
func (l *Layout) MayBeDraft(path string) bool {
	return slices.ContainsFunc(l.now().regions[Write], func(r *region) bool {
		return !r.own && guard.IsDraft(path, r.root) && !paths.IsFolder(r.root) && !l.Protected(Write, path)
	})
}

// Changed notes that the child has made, replaced or removed what is at path.
func (l *Layout) Changed(path string) {
	if !l.MayBeDraft(path) {
		return
	}
	if there := identify(path); there == nothing {
		l.drafts.Delete(path)
	} else {
		l.drafts.Store(path, there)
	}
}
