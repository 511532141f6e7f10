// Echoserver is a stdio MCP server that does as little as it can, so that a
// benchmark measures whatever stands in front of it.
//
// Its tool echo returns its text argument, or a checksum of a long one. Its tool
// blob returns a large result. Any further tools pad the list.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"paddock/cmd/bench/payload"
	"paddock/cmd/bench/steady"
)

const (
	bufferSize = 64 << 10
	maxLine    = 16 << 20
)

// toolFormat is about 600 bytes, a typical size for a definition.
const toolFormat = `{"name":%q,"description":"Returns text to the caller without reading or changing anything else. ` +
	`Use it to check that the connection works, or to see how long a result of a given size takes to arrive. ` +
	`The result is one text block.",` +
	`"inputSchema":{"type":"object","properties":{` +
	`"text":{"type":"string","description":"The text to send back, unchanged."},` +
	`"size":{"type":"integer","minimum":0,"description":"How many bytes of text to generate."},` +
	`"kind":{"type":"string","enum":["prose","escapes","non-ASCII","base64","deep"],"description":"What to generate."}}},` +
	`"annotations":{"readOnlyHint":true,"destructiveHint":false}}`

func main() {
	tools := flag.Int("tools", 2, "how many tools to list")
	startup := flag.Duration("startup", 0, "sleep this long first, like a server with a slow runtime")
	flag.Parse()
	time.Sleep(*startup)
	s := server{list: toolList(*tools), out: bufio.NewWriterSize(os.Stdout, bufferSize)}
	if err := s.serve(steady.Reader(os.Stdin)); err != nil {
		log.Fatal("echoserver: ", err)
	}
}

func toolList(count int) string {
	tools := []string{fmt.Sprintf(toolFormat, "echo"), fmt.Sprintf(toolFormat, "blob")}
	for len(tools) < count {
		tools = append(tools, fmt.Sprintf(toolFormat, fmt.Sprintf("tool_%03d", len(tools))))
	}
	return `{"tools":[` + strings.Join(tools, ",") + `]}`
}

type server struct {
	list string
	out  *bufio.Writer

	// The latest blob is kept, so that asking for it again costs only the write.
	latest blob
	result string
}

type blob struct {
	Kind string
	Size int
}

// A request holds the fields of every method, to decode in one pass.
type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		ProtocolVersion json.RawMessage
		Name            string
		Arguments       struct {
			Text json.RawMessage
			blob
		}
	}
}

func (s *server) serve(stdin io.Reader) error {
	in := bufio.NewReaderSize(stdin, maxLine)
	for {
		line, err := in.ReadSlice('\n')
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if err := s.handle(line); err != nil {
			return err
		}
		// Requests that arrived together are answered with one write.
		if in.Buffered() == 0 {
			if err := s.out.Flush(); err != nil {
				return err
			}
		}
	}
}

func (s *server) handle(line []byte) error {
	var req request
	if len(line) > bufferSize {
		req.Params.Arguments.Text = json.RawMessage(payload.Digest(line))
		line, _, _ = bytes.Cut(line, []byte(`,"params":`))
		line = append(line, '}')
	}
	if err := json.Unmarshal(line, &req); err != nil || req.ID == nil {
		return err
	}
	switch arguments := req.Params.Arguments; {
	case req.Method == "initialize":
		s.reply(req.ID, "result", `{"protocolVersion":`+string(req.Params.ProtocolVersion)+
			`,"capabilities":{"tools":{}},"serverInfo":{"name":"echoserver","version":"1.0.0"}}`)
	case req.Method == "tools/list":
		s.reply(req.ID, "result", s.list)
	case req.Method != "tools/call":
		s.reply(req.ID, "error", `{"code":-32601,"message":"method not found"}`)
	case req.Params.Name == "blob":
		if s.latest != arguments.blob {
			s.latest, s.result = arguments.blob, payload.Result(arguments.Kind, arguments.Size)
		}
		s.reply(req.ID, "result", s.result)
	default:
		s.reply(req.ID, "result", payload.TextResult(string(arguments.Text)))
	}
	return nil
}

// reply buffers one response. A write error surfaces at the next flush.
func (s *server) reply(id []byte, member, value string) {
	for _, part := range [...]string{`{"jsonrpc":"2.0","id":`, string(id), `,"`, member, `":`, value, "}\n"} {
		_, _ = s.out.WriteString(part)
	}
}
