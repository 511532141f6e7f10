// Package peer makes things that do not speak MCP answer tool calls.
//
// Start with [Run], which answers a call with one process, and [Module.Run],
// which answers it with a fresh instance of a WebAssembly module.
package peer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"paddock/manifest/bounded"
	"paddock/mcpbridge/wire"
	"paddock/supervisor"
)

// maxOutput is the largest message that the bridge carries.
const maxOutput = wire.MaxMessage

// Run gives a process the arguments of a call, and makes a tool result of what
// it prints. link, if not nil, makes links of the files that it names. If ctx
// ends, the process is stopped. The text of an error follows the tool's name.
func Run(ctx context.Context, process *supervisor.Process, arguments json.RawMessage, link Linker) (json.RawMessage, error) {
	defer process.Stdout.Close()
	var cutShort atomic.Bool // the time may also run out after the tool has ended, if Paddock was stopped
	defer context.AfterFunc(ctx, func() {
		cutShort.Store(process.Running())
		process.Terminate()
	})()
	go func(line []byte) {
		defer process.Stdin.Close()
		_, _ = process.Stdin.Write(line) // a tool need not read its arguments
	}(inputLine(arguments))

	go giveUpIfOutlived(process)
	output, err := bounded.Read(process.Stdout, maxOutput)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = process.Failure("has ended, but a process outside its sandbox holds its stdout open")
	} else if errors.Is(err, bounded.ErrTooLarge) {
		err = fmt.Errorf("printed more than %d MiB, the limit for one result; ask for less, or have it write a file", maxOutput>>20)
	}
	if err != nil {
		process.Terminate()
		return nil, err
	}
	<-process.Done()
	switch {
	case cutShort.Load():
		return nil, process.Failure(context.Cause(ctx).Error())
	case process.Wait().Code != 0:
		return failure(process.Mask(string(output)), process.Err())
	}
	return success(output, link)
}

// giveUpIfOutlived ends the wait for the output of a process that is gone, if its stdout will not.
func giveUpIfOutlived(process *supervisor.Process) {
	<-process.Done()
	wire.IfHeldOpen(process.Stdout, func() { _ = process.Stdout.SetReadDeadline(time.Now()) }) // it may be closed by then
}

// inputLine returns what a tool reads on stdin, in memory of its own.
func inputLine(arguments json.RawMessage) []byte {
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = json.RawMessage("{}")
	}
	return slices.Concat(arguments, []byte("\n"))
}
