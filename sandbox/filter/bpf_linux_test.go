package filter

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

// evaluate runs a program on an independent BPF machine, which loads big-endian words.
func evaluate(t *rapid.T, program string, arch, number uint32, args []uint32) uint32 {
	var instructions []bpf.Instruction
	for code, order := []byte(program), binary.NativeEndian; len(code) > 0; code = code[unix.SizeofSockFilter:] {
		instructions = append(instructions, bpf.RawInstruction{Op: order.Uint16(code), Jt: code[2], Jf: code[3], K: order.Uint32(code[4:])}.Disassemble())
	}
	data := make([]byte, 64)
	binary.BigEndian.PutUint32(data[numberOffset:], number)
	binary.BigEndian.PutUint32(data[archOffset:], arch)
	for i, arg := range args {
		binary.BigEndian.PutUint32(data[argumentsOffset+8*i:], arg)
	}
	machine, err := bpf.NewVM(instructions)
	if err != nil {
		t.Fatal(err)
	}
	action, err := machine.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(action)
}

func TestEachCallMeetsItsOwnRule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		options := Options{ABI: rapid.IntRange(1, 11).Draw(t, "ABI"), Broker: rapid.Bool().Draw(t, "broker"), Reads: rapid.Bool().Draw(t, "reads")}
		program, all := options.Program(), options.rules()
		args := rapid.SliceOfN(rapid.Uint32(), 6, 6).Draw(t, "args")
		for range 20 {
			number := rapid.Uint32Range(0, unix.SYS_MSEAL).Draw(t, "number")
			want := uint32(unix.SECCOMP_RET_ALLOW)
			if rule := all[number]; rule != nil {
				want = evaluate(t, rule.encode(), architecture, number, args)
			}
			if got := evaluate(t, program, architecture, number, args); got != want {
				t.Fatalf("call %d: got %#x, want %#x", number, got, want)
			}
		}
	})
}

func TestOtherCallingConventionsDoNotExist(t *testing.T) {
	program := Options{ABI: 11, Broker: true}.Program()
	rapid.Check(t, func(t *rapid.T) {
		const x32, absent = 0x40000000, unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
		number := rapid.Uint32Range(0, 600).Draw(t, "number")
		for _, call := range [][2]uint32{{unix.AUDIT_ARCH_I386, number}, {unix.AUDIT_ARCH_ARM, number}, {architecture, x32 | number}, {architecture, unix.SYS_SETXATTRAT + number}} {
			if got := evaluate(t, program, call[0], call[1], nil); got != absent {
				t.Fatalf("%#x: got %#x", call, got)
			}
		}
	})
}
