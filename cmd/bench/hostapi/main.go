// Hostapi is a run tool that times the host API from inside the sandbox. The
// benchmarks beside it install and call it:
//
//	go test -bench . -benchtime 1x ./cmd/bench/hostapi
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"time"
)

// A job is a request to repeat. It is also sent through cat, turn and turn about.
type job struct {
	Request json.RawMessage
	Rounds  int
	Batch   int // calls in a round
}

// timings are those of the median round, for one call.
type timings struct{ Host, Pipe time.Duration }

func main() {
	var j job
	check(json.NewDecoder(os.Stdin).Decode(&j))
	line := append(bytes.Clone(j.Request), '\n')
	host := os.NewFile(3, "host")
	toCat, fromCat := startCat()
	hostReplies, catReplies := bufio.NewReaderSize(host, 32<<20), bufio.NewReader(fromCat)
	var hostRounds, pipeRounds []time.Duration
	for range j.Rounds {
		hostRounds = append(hostRounds, round(host, hostReplies, line, j.Batch))
		pipeRounds = append(pipeRounds, round(toCat, catReplies, line, j.Batch))
	}
	check(json.NewEncoder(os.Stdout).Encode(timings{median(hostRounds), median(pipeRounds)}))
}

// startCat returns pipes that block, as descriptor 3 does.
func startCat() (to, from *os.File) {
	stdin, to, toErr := os.Pipe()
	from, stdout, fromErr := os.Pipe()
	cat := exec.Command("cat")
	cat.Stdin, cat.Stdout = stdin, stdout
	check(errors.Join(toErr, fromErr, cat.Start()))
	to.Fd()
	from.Fd()
	return to, from
}

func round(to io.Writer, replies *bufio.Reader, line []byte, calls int) time.Duration {
	began := time.Now()
	for range calls {
		_, err := to.Write(line)
		check(err)
		reply, err := replies.ReadSlice('\n')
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
