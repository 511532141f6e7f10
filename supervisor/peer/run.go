// Package peer makes things that do not speak MCP answer tool calls.
//
// Start with [Run], which answers a call with one process, and [Module.Run],
// which answers it with a fresh instance of a WebAssembly module.
package peer

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"paddock/supervisor"
)

// maxOutput is the largest message that the bridge carries.
const maxOutput = 64 << 20

// Run gives a process the arguments of a call, and makes a tool result of what
// it prints. link, if not nil, makes links of the files that it names. If ctx
// ends, the process is stopped. The text of an error follows the tool's name.
func Run(ctx context.Context, process *supervisor.Process, arguments json.RawMessage, link Linker) (json.RawMessage, error) {
	defer process.Stdout.Close()
	defer context.AfterFunc(ctx, process.Terminate)()
	go func(line []byte) {
		defer process.Stdin.Close()
		_, _ = process.Stdin.Write(line) // a tool need not read its arguments
	}(inputLine(arguments))

	output, err := io.ReadAll(io.LimitReader(process.Stdout, maxOutput+1))
	if err == nil && len(output) > maxOutput {
		err = fmt.Errorf("printed more than %d MiB, the limit for one result; ask for less, or have it write a file", maxOutput>>20)
	}
	if err != nil {
		process.Terminate()
		return nil, err
	}
	<-process.Done()
	switch {
	case ctx.Err() != nil:
		return nil, process.Failure(context.Cause(ctx).Error())
	case process.Wait().Code != 0:
		return failure(process.Mask(string(output)), process.Err())
	}
	return success(output, link)
}

// inputLine returns what a tool reads on stdin, in memory of its own.
func inputLine(arguments json.RawMessage) []byte {
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = json.RawMessage("{}")
	}
	return slices.Concat(arguments, []byte("\n"))
}
