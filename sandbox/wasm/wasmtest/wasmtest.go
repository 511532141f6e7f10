// Package wasmtest assembles a small module for tests, which so need no compiler. Start with [Module].
package wasmtest

import (
	"encoding/binary"
	"slices"
)

// Manifest declares the tools of [Module]. A test may add tables to it.
const Manifest = `name = "small"
version = "1.0.0"
main = "plugin.wasm"
tools = [
  { name = "echo", description = "Prints its arguments" },
  { name = "peek", description = "Prints the memory where echo keeps them" },
  { name = "host", description = "Prints the host's answer to reading hello.txt" },
  { name = "fail", description = "Prints its arguments on stderr, and exits with 3" },
  { name = "trap", description = "Traps" },
  { name = "loop", description = "Loops for ever" },
  { name = "nap", description = "Sleeps for an hour" },
  { name = "grow", description = "Grows its memory for ever" },
  { name = "recurse", description = "Recurses for ever" },
  { name = "chatter", description = "Calls the host for ever" },
]

[allow]
agents = "tools"
fs = "read:workspace"
`

// Functions, by index. All but the last two are imported.
const (
	fdRead = iota
	fdWrite
	environGet
	pollOneoff
	procExit
	hostCall
	hostAnswer
	recurse
	start
)

// Places in memory.
const (
	vector      = 0 // a buffer's address and length
	count       = 8
	request     = 64
	nap         = 128 // a subscription to a clock
	environment = 256
	buffer      = 1024
)

// Instructions, and parts of them.
const (
	trap, loop, when, end, again, back, drop = "\x00", "\x03\x40", "\x04\x40", "\x0b", "\x0c\x00", "\x0f", "\x1a"
	load, loadByte, store, grow, equal       = "\x28\x02\x00", "\x2d\x00\x00", "\x36\x02\x00", "\x40\x00", "\x46"
	i32, function                            = "\x7f", "\x00"
)

// Module returns a WASI command of under a kilobyte. It tells its tools apart by their first letters, and loops on any event.
func Module() []byte {
	const wasi, method, params = "wasi_snapshot_preview1", "fs.read", `{"path":"hello.txt"}`
	ask := call(hostCall, request, len(method), request+len(method), len(params))
	read := transfer(fdRead, 0, push(60_000))
	length := push(count) + load
	body := call(environGet, count, environment) + drop +
		on('e', read+transfer(fdWrite, 1, length)) +
		on('p', transfer(fdWrite, 1, push(8))) +
		on('h', push(count)+ask+store+call(hostAnswer, buffer)+transfer(fdWrite, 1, length)) +
		on('f', read+transfer(fdWrite, 2, length)+call(procExit, 3)) +
		on('t', trap) +
		on('n', call(pollOneoff, nap, buffer, 1, count)+drop) +
		on('g', loop+push(16)+grow+drop+again+end) +
		on('r', call(recurse)) +
		on('c', loop+ask+drop+again+end) +
		loop + again + end
	hour := binary.LittleEndian.AppendUint64(make([]byte, 24), 3600e9)
	return []byte("\x00asm\x01\x00\x00\x00" +
		section(1, signature(0, 0), signature(1, 0), signature(2, 1), signature(4, 1)) +
		section(2, imported(wasi, "fd_read", 3), imported(wasi, "fd_write", 3), imported(wasi, "environ_get", 2),
			imported(wasi, "poll_oneoff", 3), imported(wasi, "proc_exit", 1), imported("paddock", "call", 3), imported("paddock", "answer", 1)) +
		section(3, number(0), number(0)) +
		section(5, "\x00\x01") + // one page at first
		section(7, sized("_start")+function+number(start), sized("memory")+"\x02\x00") +
		section(10, code(call(recurse)), code(body)) +
		section(11, data(request, method+params), data(nap, string(hour))))
}

// on does something, and nothing else, if the tool's name starts with a letter.
func on(letter int, then string) string {
	return push(environment+len("PADDOCK_TOOL=")) + loadByte + push(letter) + equal + when + then + back + end
}

// transfer reads or writes the buffer.
func transfer(how, stream int, length string) string {
	return push(vector, buffer) + store + push(vector+4) + length + store + call(how, stream, vector, 1, count) + drop
}

func call(index int, arguments ...int) string { return push(arguments...) + "\x10" + number(index) }

// push writes three bytes for each value, which keeps the sign bit clear.
func push(values ...int) (instructions string) {
	for _, v := range values {
		instructions += string([]byte{0x41, byte(v | 0x80), byte(v>>7 | 0x80), byte(v >> 14)})
	}
	return instructions
}

func signature(params, results int) string {
	return "\x60" + list(slices.Repeat([]string{i32}, params)) + list(slices.Repeat([]string{i32}, results))
}

func imported(from, name string, typeIndex int) string {
	return sized(from) + sized(name) + function + number(typeIndex)
}

func code(instructions string) string { return sized(list(nil) + instructions + end) }

func data(address int, text string) string { return number(0) + push(address) + end + sized(text) }

func section(id int, items ...string) string { return number(id) + sized(list(items)) }

func list(items []string) string {
	all := number(len(items))
	for _, item := range items {
		all += item
	}
	return all
}

func sized(text string) string { return number(len(text)) + text }

func number(n int) string { return string(binary.AppendUvarint(nil, uint64(n))) }
