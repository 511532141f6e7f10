package wasm

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/tetratelabs/wazero"
	"pgregory.net/rapid"

	"paddock/sandbox/wasm/wasmtest"
)

// onePage is a module with a memory, and no data yet.
const onePage = "\x00asm\x01\x00\x00\x00" + "\x05\x03\x01\x00\x01"

func TestJoiningDataLeavesTheSameMemory(t *testing.T) {
	runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	memoryOf := func(code []byte) []byte { // nil if it cannot start
		instance, err := runtime.Instantiate(t.Context(), code)
		if err != nil {
			return nil
		}
		defer instance.Close(t.Context())
		memory, _ := instance.Memory().Read(0, pageSize)
		return bytes.Clone(memory)
	}
	var joined int
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(0, 100).Draw(t, "count")
		section := binary.AppendUvarint(nil, uint64(count))
		top := rapid.SampledFrom([]int{50, 5000, pageSize + 10}).Draw(t, "top")
		for range count {
			at := rapid.IntRange(-top/5001, top).Draw(t, "address")
			address := []byte{byte(at | 0x80), byte(at>>7 | 0x80), byte(at >> 14 & 0x7f)}
			content := rapid.SliceOfN(rapid.Byte(), 0, 20).Draw(t, "content")
			section = slices.Concat(section, []byte(beforeAddress), address, []byte(afterAddress), sized(content))
		}
		code := slices.Concat([]byte(onePage), []byte{dataSection}, sized(section))
		same := joinData(code, 2*pageSize)
		if !bytes.Equal(same, code) {
			joined++
		}
		if !bytes.Equal(memoryOf(same), memoryOf(code)) {
			t.Error("the memories differ")
		}
	})
	if joined == 0 {
		t.Error("no module had its data joined")
	}
}

func TestNumberedSegmentsAreLeftApart(t *testing.T) {
	const data = "\x0b\x0d\x02" + "\x00\x41\x00\x0b\x01a" + "\x00\x41\x09\x0b\x01b"
	for code, want := range map[string]bool{onePage + data: true, onePage + "\x0c\x01\x02" + data: false} {
		if joined := string(joinData([]byte(code), pageSize)) != code; joined != want {
			t.Errorf("%q: joined is %v", code, joined)
		}
	}
}

// FuzzJoinData checks that no module grows by more than its memory.
func FuzzJoinData(f *testing.F) {
	f.Add(wasmtest.Module())
	f.Add([]byte(onePage + "\x0b\x06\xff\xff\xff\xff\x07\x00"))
	f.Add([]byte(onePage + "\x0b\xff"))
	f.Fuzz(func(t *testing.T, code []byte) {
		if joined := joinData(code, pageSize); len(joined) > len(code)+pageSize+8 {
			t.Errorf("%d bytes became %d", len(code), len(joined))
		}
	})
}
