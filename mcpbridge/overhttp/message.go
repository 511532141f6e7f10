package overhttp

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/net/http/httpguts"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
)

// A Message is ready to be sent, and refers to nothing that it was made from.
type Message struct {
	body   []byte
	id     []byte // nil unless it is a request
	method string
	uri    string      // the resource that it is about, if any
	header http.Header // nil unless it is stateless
}

// NewMessage returns a request or, with no id, a notification. A tool's call
// needs that tool's input schema, which may ask for arguments in headers.
func NewMessage(id []byte, method string, params jsonscan.Object, inputSchema []byte) *Message {
	body := append(make([]byte, 0, params.Size()+len(method)+64), `{"jsonrpc":"2.0",`...)
	if id != nil {
		body = append(append(append(body, `"id":`...), id...), ',')
	}
	body = jsonscan.AppendQuote(append(body, `"method":`...), []byte(method))
	body = append(params.AppendJSON(append(body, `,"params":`...)), '}')
	m := &Message{body: body, id: id, method: method, uri: params.Text("uri")}
	if version := jsonscan.Parse(params.Get("_meta")).Text(mcp.MetaKeyProtocolVersion); version >= firstStateless {
		m.header = http.Header{versionHeader: {version}, "Mcp-Method": {method}}
		if name := params.Text("name") + m.uri + params.Text("taskId"); name != "" { // no method has two of them
			m.header.Set("Mcp-Name", encodeHeader(name))
		}
		if bytes.Contains(inputSchema, []byte(headerKeyword)) {
			copyToHeaders(m.header, jsonscan.Parse(inputSchema), params.Get("arguments"))
		}
	}
	return m
}

// NewResponse returns the answer to a request of the server's.
func NewResponse(id []byte, reply wire.Reply) *Message {
	return &Message{body: response(id, reply)}
}

func response(id []byte, reply wire.Reply) []byte {
	whole := jsonscan.Object{}.SetText("jsonrpc", "2.0").Set("id", id)
	if reply.Error != nil {
		return whole.Set("error", reply.Error).JSON()
	}
	return whole.Set("result", reply.JSON()).JSON()
}

// Size returns the length of the body.
func (m *Message) Size() int { return len(m.body) }

// isAnsweredBy reports whether a message from the server, or a part of it, answers m.
func (m *Message) isAnsweredBy(from *wire.Message) bool {
	if from.Batch {
		for _, part := range jsonscan.Split(from.Line) {
			if members := jsonscan.Parse(part); members.Get("method") == nil && sameID(members.Get("id"), m.id) {
				return true
			}
		}
	}
	return from.Method == nil && sameID(from.ID, m.id)
}

func sameID(a, b []byte) bool {
	x, ok := wire.Serial(a)
	y, _ := wire.Serial(b)
	return ok && b != nil && x == y
}

// headerKeyword marks the properties whose values a gateway may route by.
const headerKeyword = "x-mcp-header"

func copyToHeaders(header http.Header, schema jsonscan.Object, value []byte) {
	if name := schema.Text(headerKeyword); httpguts.ValidHeaderFieldName(name) {
		switch jsonscan.KindOf(value) {
		case jsonscan.KindString:
			header.Set("Mcp-Param-"+name, encodeHeader(string(jsonscan.Text(value))))
		case jsonscan.KindNumber:
			number, _ := strconv.ParseFloat(string(value), 64) // 1e3 must read 1000
			header.Set("Mcp-Param-"+name, strconv.FormatFloat(number, 'f', -1, 64))
		case jsonscan.KindBool:
			header.Set("Mcp-Param-"+name, string(value))
		}
	}
	members := jsonscan.Parse(value)
	for _, property := range jsonscan.Parse(schema.Get("properties")) {
		if inner := members.Get(string(property.Name)); inner != nil {
			copyToHeaders(header, jsonscan.Parse(property.Value), inner)
		}
	}
}

// encodeHeader wraps a value that a header cannot hold as it is.
func encodeHeader(value string) string {
	const prefix = "=?base64?"
	if value != strings.TrimSpace(value) || strings.HasPrefix(value, prefix) || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
		return prefix + base64.StdEncoding.EncodeToString([]byte(value)) + "?="
	}
	return value
}
