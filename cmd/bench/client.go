package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strconv"
	"syscall"
	"time"

	"paddock/cmd/bench/steady"
)

// A client is a minimal harness. It uses no goroutines, so that it adds as
// little as possible to the times that it takes.
type client struct {
	cmd           *exec.Cmd
	stdin, stdout *os.File
	stderr        bytes.Buffer
	reader        *bufio.Reader
	request, line []byte // reused between messages
	lastID        int
}

type response struct {
	ID     int
	Result json.RawMessage
}

func spawn(cmd *exec.Cmd) (*client, error) {
	theirStdin, stdin, inErr := blockingPipe()
	stdout, theirStdout, outErr := blockingPipe()
	defer theirStdin.Close()
	defer theirStdout.Close()
	c := &client{cmd: cmd, stdin: stdin, stdout: stdout, reader: bufio.NewReaderSize(steady.Reader(stdout), 64<<10)}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = theirStdin, theirStdout, &c.stderr, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := errors.Join(inErr, outErr)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stdin.Close()
		stdout.Close()
		return nil, err
	}
	return c, nil
}

// blockingPipe is os.Pipe without the runtime's poller.
func blockingPipe() (r, w *os.File, err error) {
	var ends [2]int
	if err := syscall.Pipe2(ends[:], syscall.O_CLOEXEC); err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(ends[0]), "pipe"), os.NewFile(uintptr(ends[1]), "pipe"), nil
}

// hangUp ends the contender as a harness would, and waits for it.
func (c *client) hangUp() error {
	c.stdin.Close()
	defer c.stdout.Close()
	return c.cmd.Wait()
}

// compose readies the next request, whose id is then c.lastID.
func (c *client) compose(method, params string) {
	c.lastID++
	c.request = strconv.AppendInt(append(c.request[:0], `{"jsonrpc":"2.0","id":`...), int64(c.lastID), 10)
	for _, part := range [...]string{`,"method":"`, method, `","params":`, params, "}\n"} {
		c.request = append(c.request, part...)
	}
}

func (c *client) send() error {
	_, err := c.stdin.Write(c.request)
	return err
}

// receive reads the next line into c.line.
func (c *client) receive() error {
	c.line = c.line[:0]
	for {
		chunk, err := c.reader.ReadSlice('\n')
		if c.line = append(c.line, chunk...); !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// roundTrip makes a request, and returns the time until the answer's last byte.
func (c *client) roundTrip(method, params string) (time.Duration, error) {
	c.compose(method, params)
	sent := time.Now()
	if err := c.send(); err != nil {
		return 0, err
	}
	err := c.receive()
	return time.Since(sent), err
}

func (c *client) decode() (r response, err error) {
	if json.Unmarshal(c.line, &r) != nil || r.Result == nil {
		return r, fmt.Errorf("want a result, got %.300s", c.line)
	}
	return r, nil
}

// expect checks that the last line answers the last request with a result that
// means the same as want.
func (c *client) expect(want string) error {
	envelope := `{"jsonrpc":"2.0","id":` + strconv.Itoa(c.lastID) + `,"result":`
	if rest, ok := bytes.CutPrefix(c.line, []byte(envelope)); ok && string(bytes.TrimSuffix(rest, []byte("}\n"))) == want {
		return nil
	}
	r, err := c.decode()
	var got, wanted any
	err = errors.Join(err, json.Unmarshal(r.Result, &got), json.Unmarshal([]byte(want), &wanted))
	if err != nil || r.ID != c.lastID || !reflect.DeepEqual(got, wanted) {
		return fmt.Errorf("request %d: got %.300s, want the result %.300s", c.lastID, c.line, want)
	}
	return nil
}

// greet shakes hands and asks for the tools. It returns their names, and when
// the last byte of the last page arrived.
func (c *client) greet() (names []string, arrived time.Time, err error) {
	_, err = c.roundTrip("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	if err == nil {
		_, err = c.stdin.WriteString(`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n")
	}
	for params := "{}"; err == nil; {
		if _, err = c.roundTrip("tools/list", params); err != nil {
			break
		}
		arrived = time.Now()
		var page struct {
			Result struct {
				Tools      []struct{ Name string }
				NextCursor string
			}
		}
		err = json.Unmarshal(c.line, &page)
		for _, tool := range page.Result.Tools {
			names = append(names, tool.Name)
		}
		if page.Result.NextCursor == "" {
			break
		}
		params = fmt.Sprintf(`{"cursor":%q}`, page.Result.NextCursor)
	}
	return names, arrived, err
}
