// Hostapi is a run tool that times the host API from inside the sandbox. The
// benchmarks beside it install and call it:
//
//	go test -bench . -benchtime 1x ./cmd/bench/hostapi
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// A job is a request to repeat. It is also sent through cat, turn and turn about: over
// pipes, and over a socket pair, which is what descriptor 3 is.
type job struct {
	Request json.RawMessage
	Rounds  int
	Batch   int // calls in a round
}

// timings are those of the median round, for one call.
type timings struct{ Host, Pipe, Socket time.Duration }

func main() {
	var j job
	check(json.NewDecoder(os.Stdin).Decode(&j))
	line := append(bytes.Clone(j.Request), '\n')
	host := os.NewFile(3, "host")
	peers := [...]peer{{host, bufio.NewReaderSize(host, 32<<20)}, catOverPipes(), catOverSocket()}
	var rounds [len(peers)][]time.Duration
	for range j.Rounds {
		for i, p := range peers {
			rounds[i] = append(rounds[i], p.round(line, j.Batch))
		}
	}
	check(json.NewEncoder(os.Stdout).Encode(timings{median(rounds[0]), median(rounds[1]), median(rounds[2])}))
}

// A peer answers a line with a line. Its descriptors block.
type peer struct {
	requests io.Writer
	replies  *bufio.Reader
}

func catOverPipes() peer {
	var in, out [2]int
	check(syscall.Pipe(in[:]))
	check(syscall.Pipe(out[:]))
	startCat(file(in[0]), file(out[1]))
	return peer{file(in[1]), bufio.NewReader(file(out[0]))}
}

func catOverSocket() peer {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	check(err)
	ours, theirs := file(pair[0]), file(pair[1])
	startCat(theirs, theirs)
	return peer{ours, bufio.NewReader(ours)}
}

func file(fd int) *os.File { return os.NewFile(uintptr(fd), "cat") }

// startCat gives it another session, as the host has, since the scheduler shares time by sessions.
func startCat(stdin, stdout *os.File) {
	cat := exec.Command("cat")
	cat.Stdin, cat.Stdout, cat.SysProcAttr = stdin, stdout, &syscall.SysProcAttr{Setsid: true}
	check(cat.Start())
}

func (p peer) round(line []byte, calls int) time.Duration {
	began := time.Now()
	for range calls {
		_, err := p.requests.Write(line)
		check(err)
		reply, err := p.replies.ReadSlice('\n')
		check(err)
		if bytes.Contains(reply[:min(len(reply), 40)], []byte(`"error"`)) {
			check(fmt.Errorf("%s", reply))
		}
	}
	return time.Since(began) / time.Duration(calls)
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
