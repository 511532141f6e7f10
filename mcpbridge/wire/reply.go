package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"paddock/mcpbridge/jsonscan"
)

// A Reply is what a response carries: an error if Error is set, else a result.
type Reply struct {
	Members jsonscan.Object // of the result
	Result  []byte          // the result as it arrived; nil once Members has been edited
	Error   []byte
}

// Fail returns an error reply.
func Fail(code int64, format string, args ...any) Reply {
	return FailWith(&jsonrpc.Error{Code: code, Message: fmt.Sprintf(format, args...)})
}

// FailWith returns err as a reply.
func FailWith(err *jsonrpc.Error) Reply {
	failure := jsonscan.Object{}.Set("code", strconv.AppendInt(nil, err.Code, 10))
	return Reply{Error: failure.SetText("message", err.Message).Set("data", err.Data).JSON()}
}

// Failure returns the error that r carries, or nil. It is sound even if the
// peer's was not: ok is then false.
func (r Reply) Failure() (failure *jsonrpc.Error, ok bool) {
	if r.Error == nil {
		return nil, true
	}
	members := jsonscan.Parse(r.Error)
	code, err := strconv.ParseInt(string(members.Get("code")), 10, 64)
	if err != nil || jsonscan.KindOf(members.Get("message")) != jsonscan.KindString {
		return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: fmt.Sprintf("%.2000s", r.Error)}, false
	}
	return &jsonrpc.Error{Code: code, Message: members.Text("message"), Data: members.Get("data")}, true
}

// Err is [Reply.Failure] as a plain error.
func (r Reply) Err() error {
	if failure, _ := r.Failure(); failure != nil {
		return failure
	}
	return nil
}

// Set edits a member of the result, as [jsonscan.Object.Set] does.
func (r *Reply) Set(name string, value []byte) {
	if value != nil || r.Members.Count(name) > 0 {
		r.Members, r.Result = r.Members.Set(name, value), nil
	}
}

// Add appends a member that the result is known to lack.
func (r *Reply) Add(member jsonscan.Member) {
	r.Members, r.Result = append(r.Members, member), nil
}

// JSON returns the result.
func (r Reply) JSON() json.RawMessage {
	if r.Result != nil {
		return r.Result
	}
	return r.Members.JSON()
}

// Clone returns a copy that outlasts the line that r was read from.
func (r Reply) Clone() Reply {
	if r.Result == nil {
		return Reply{Members: r.Members.Clone(), Error: bytes.Clone(r.Error)}
	}
	result := bytes.Clone(r.Result)
	return Reply{Members: jsonscan.Parse(result), Result: result}
}
