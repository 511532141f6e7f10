package host

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// A request's id and params are parts of its line.
type request struct {
	id, params []byte
	method     string
}

var errNotRequest = &coded{CodeNotRequest, errors.New("the line is not a request; send one object with id, method and params")}

// A parser reads requests in place, in one pass. It is kept from one to the next.
type parser struct {
	line    bytes.Buffer
	decoder jsontext.Decoder
}

// parse returns the id even with an error, if that came first, so that its sender is not left waiting.
func (p *parser) parse(line []byte) (r request, _ error) {
	p.line = *bytes.NewBuffer(line)
	p.decoder.Reset(&p.line)
	if err := p.members(line, &r); errors.Is(err, errNotRequest) {
		return r, err
	} else if err != nil {
		return r, &coded{CodeNotJSON, fmt.Errorf("the line is not JSON: %w", err)}
	}
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return r, &coded{CodeNotJSON, errors.New("the line is not JSON: something follows the object")}
	}
	if r.method == "" {
		return r, errNotRequest
	}
	return r, nil
}

func (p *parser) members(line []byte, r *request) error {
	if open, err := p.decoder.ReadToken(); err != nil {
		return err
	} else if open.Kind() != '{' {
		return errNotRequest
	}
	for p.decoder.PeekKind() != '}' {
		token, err := p.decoder.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		value, err := p.decoder.ReadValue()
		if err != nil {
			return err
		}
		// The decoder's own value lasts only until its next read.
		end := int(p.decoder.InputOffset())
		switch value = line[end-len(value) : end]; name {
		case "id":
			r.id = value
		case "params":
			r.params = value
		case "method":
			if method, err := jsontext.AppendUnquote(make([]byte, 0, 32), value); err == nil {
				r.method = string(method)
			}
		}
	}
	_, err := p.decoder.ReadToken()
	return err
}
