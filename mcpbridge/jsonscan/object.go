package jsonscan

import (
	"bytes"
	"errors"
	"slices"
)

// MaxMembers is how many members an [Object] may have. Values inside it, which
// are not taken apart, have no such limit.
const MaxMembers = 4096

// ErrMembers refuses an object that is too wide to take apart.
var ErrMembers = errors.New("more than 4,096 members wide")

// A Member is a name, without quotes or escapes, and a value as it was written.
type Member struct{ Name, Value []byte }

// An Object is one level of a JSON object, in its original order. It refers to
// the bytes it was read from.
//
// Decoders disagree about repeated names, and some ignore case. So editing a
// member removes everything that any of them might take for it.
type Object []Member

// Object consumes an object and appends its members to dst.
func (s *Scanner) Object(dst Object) Object {
	for name := range s.Members() {
		if len(dst) == MaxMembers {
			s.fail(ErrMembers)
			break
		}
		dst = append(dst, Member{name, s.Value()})
	}
	return dst
}

// Parse returns the members of an object, or nil for any other value.
func Parse(object []byte) Object { return ParseInto(nil, object) }

// ParseInto is [Parse] that reuses the storage of dst.
func ParseInto(dst Object, object []byte) Object {
	if len(object) == 0 {
		return dst[:0]
	}
	s := New(object)
	if dst = s.Object(dst[:0]); s.Finish() != nil {
		return dst[:0]
	}
	return dst
}

// Get returns the value of the last member with that name, or nil.
func (o Object) Get(name string) []byte {
	for i := len(o) - 1; i >= 0; i-- {
		if string(o[i].Name) == name {
			return o[i].Value
		}
	}
	return nil
}

// Text returns the string that a member holds, or "".
func (o Object) Text(name string) string { return string(Text(o.Get(name))) }

// Count returns how many members a decoder might take for name.
func (o Object) Count(name string) (n int) {
	for _, m := range o {
		if m.resembles(name) {
			n++
		}
	}
	return n
}

// Set gives a member a value, keeping its place if it has one. A nil value
// deletes it. Like append, Set may reuse the storage of o.
func (o Object) Set(name string, value []byte) Object {
	kept := o[:0]
	for _, m := range o {
		switch {
		case !m.resembles(name):
			kept = append(kept, m)
		case value != nil && string(m.Name) == name:
			kept = append(kept, Member{m.Name, value})
			value = nil
		}
	}
	if value != nil {
		kept = append(kept, Member{[]byte(name), value})
	}
	return kept
}

// SetText is [Object.Set] for a string.
func (o Object) SetText(name, text string) Object { return o.Set(name, Quote(text)) }

// Delete removes members.
func (o Object) Delete(names ...string) Object {
	for _, name := range names {
		o = o.Set(name, nil)
	}
	return o
}

// Clone returns a copy that shares no memory with o.
func (o Object) Clone() Object {
	clone := slices.Clone(o)
	for i, m := range clone {
		clone[i] = Member{bytes.Clone(m.Name), bytes.Clone(m.Value)}
	}
	return clone
}

// Size returns about how many bytes o takes as JSON.
func (o Object) Size() int {
	size := len("{}")
	for _, m := range o {
		size += len(m.Name) + len(m.Value) + len(`"":,`)
	}
	return size
}

// JSON returns o as JSON.
func (o Object) JSON() []byte { return o.AppendJSON(make([]byte, 0, o.Size())) }

// AppendJSON appends o to dst as JSON.
func (o Object) AppendJSON(dst []byte) []byte {
	dst = append(dst, '{')
	for i, m := range o {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(AppendQuote(dst, m.Name), ':'), m.Value...)
	}
	return append(dst, '}')
}

func (m Member) resembles(name string) bool { return bytes.EqualFold(m.Name, []byte(name)) }
