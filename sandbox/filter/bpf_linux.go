package filter

import (
	"maps"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// verdict is classic BPF in which every path ends in a return.
type verdict []unix.SockFilter

// Offsets in struct seccomp_data. Both architectures are little-endian.
const (
	numberOffset    = 0
	archOffset      = 4
	argumentsOffset = 16
)

func returning(action uint32) verdict {
	return verdict{{Code: unix.BPF_RET | unix.BPF_K, K: action}}
}

func allow() verdict { return returning(unix.SECCOMP_RET_ALLOW) }

func fail(errno unix.Errno) verdict { return returning(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

func load(offset uint32) verdict {
	return verdict{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

// argument loads the low half of an argument: all that the kernel reads of an int.
func argument(index uint32) verdict { return load(argumentsOffset + 8*index) }

func masked(index, mask uint32) verdict {
	return append(argument(index), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask})
}

// branch compares the loaded value. Either arm starts with it still loaded.
func branch(comparison uint16, value uint32, then, otherwise verdict) verdict {
	test := verdict{{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: value, Jf: uint8(len(then))}}
	if len(then) > 255 { // too far for a conditional jump
		test[0].Jt, test[0].Jf = 1, 0
		test = append(test, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(len(then))})
	}
	return slices.Concat(test, then, otherwise)
}

// oneOf chooses by whether the subject is among a few values.
func oneOf(subject verdict, values []uint32, then, otherwise verdict) verdict {
	code := slices.Clone(subject)
	last := len(values) - 1
	for i, value := range values[:last] {
		code = append(code, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(last - i)})
	}
	return append(code, branch(unix.BPF_JEQ, values[last], then, otherwise)...)
}

func is(subject verdict, value uint32, then, otherwise verdict) verdict {
	return oneOf(subject, []uint32{value}, then, otherwise)
}

func hasAny(index, bits uint32, then, otherwise verdict) verdict {
	return append(argument(index), branch(unix.BPF_JSET, bits, then, otherwise)...)
}

// rules maps system call numbers to verdicts.
type rules map[uint32]verdict

func (r rules) set(v verdict, numbers ...uint32) {
	for _, number := range numbers {
		r[number] = v
	}
}

// span is a run of system call numbers that share a verdict.
type span struct {
	first   uint32
	verdict verdict
}

// compile returns the program as the kernel takes it. Calls from firstUnknown
// on, the x32 ones among them, and those of another architecture do not exist.
func (r rules) compile(firstUnknown uint32) string {
	spans := []span{{0, allow()}}
	extend := func(first uint32, v verdict) {
		if !slices.Equal(v, spans[len(spans)-1].verdict) {
			spans = append(spans, span{first, v})
		}
	}
	for _, number := range slices.Sorted(maps.Keys(r)) {
		extend(number, r[number])
		if r[number+1] == nil {
			extend(number+1, allow())
		}
	}
	extend(firstUnknown, fail(unix.ENOSYS))
	return is(load(archOffset), architecture, append(load(numberOffset), search(spans)...), fail(unix.ENOSYS)).encode()
}

func (v verdict) encode() string {
	return string(unsafe.Slice((*byte)(unsafe.Pointer(&v[0])), len(v)*unix.SizeofSockFilter))
}

// search bisects, because the kernel runs the program for every number when it
// installs it, and that is part of each launch.
func search(spans []span) verdict {
	if len(spans) == 1 {
		return spans[0].verdict
	}
	middle := len(spans) / 2
	return branch(unix.BPF_JGE, spans[middle].first, search(spans[middle:]), search(spans[:middle]))
}
