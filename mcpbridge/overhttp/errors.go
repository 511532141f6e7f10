package overhttp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"paddock/manifest/plain"
)

// mayHaveRun ends the error of a request that the server may have received.
const mayHaveRun = "The call was not repeated, and may or may not have taken effect"

// A StatusError is an HTTP answer other than a success.
type StatusError struct {
	Code       int
	host       string
	body       []byte // its start
	retryAfter string
	location   string
}

func statusError(response *http.Response) *StatusError {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // a part will do
	return &StatusError{response.StatusCode, response.Request.URL.Host, body, response.Header.Get("Retry-After"), response.Header.Get("Location")}
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("%s answered %d %s", e.host, e.Code, http.StatusText(e.Code))
	// The body is whole or left out, since a cut could leave half of a secret unmasked.
	if said := plain.Line(string(e.body)); said != "" && len(said) <= 1000 && !strings.HasPrefix(said, "<") {
		text += ": " + said
	}
	switch {
	case e.Code == http.StatusTooManyRequests:
		return text + "\nIt is limiting requests, and did not take this one. Try again " + e.whenToRetry()
	case e.Code >= http.StatusInternalServerError:
		return text + "\nThe fault is at the server. " + mayHaveRun
	case e.location != "":
		return fmt.Sprintf("%s\nIt points to %s. Paddock follows only 307 and 308 within one origin; if the server has moved, add it again with that URL", text, plain.Line(e.location))
	}
	return text
}

func (e *StatusError) whenToRetry() string {
	if seconds, err := strconv.ParseUint(e.retryAfter, 10, 31); err == nil {
		return fmt.Sprint("in ", time.Duration(seconds)*time.Second)
	} else if _, err := http.ParseTime(e.retryAfter); err == nil {
		return "after " + e.retryAfter
	}
	return "later"
}

// forgotSession reports whether err means that the server no longer knows the session.
// The protocol says 404; servers that follow the TypeScript SDK's examples say 400.
func forgotSession(err error) bool {
	e, ok := errors.AsType[*StatusError](err)
	return ok && (e.Code == http.StatusNotFound || e.Code == http.StatusBadRequest && bytes.Contains(bytes.ToLower(e.body), []byte("session id")))
}

// wrongTransport reports whether err, in a handshake, may mean that the server speaks another way.
func wrongTransport(err error) bool {
	e, ok := errors.AsType[*StatusError](err)
	return ok && e.Code/100 == 4 && e.Code != http.StatusUnauthorized && e.Code != http.StatusForbidden && e.Code != http.StatusTooManyRequests
}

// do sends a request. Its error says whether the server can have received it.
func (c *Client) do(request *http.Request) (*http.Response, error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GetConn: func(string) { connected.Store(false) }, GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	response, err := c.server.HTTP.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if failure := (*url.Error)(nil); errors.As(err, &failure) {
		err = failure.Err // without the URL, which may hold a key
	}
	switch {
	case err == nil && response.StatusCode >= http.StatusMultipleChoices:
		return nil, statusError(response)
	case err == nil, errors.As(err, new(Explained)):
		return response, err
	case connected.Load():
		return nil, broken(request.URL.Host, err)
	}
	if failure := (*net.OpError)(nil); errors.As(err, &failure) {
		err = failure.Err // without the address again
	}
	return nil, fmt.Errorf("%s could not be reached: %w", request.URL.Host, err)
}

// Explained is an error of the HTTP client's that says all by itself, such as the need for a sign-in.
type Explained struct{ Err error }

func (e Explained) Error() string { return e.Err.Error() }
func (e Explained) Unwrap() error { return e.Err }

func broken(host string, cause error) error {
	if cause == nil {
		cause = errors.New("the server closed it")
	}
	return fmt.Errorf("the connection to %s ended before the answer: %w\n%s", host, cause, mayHaveRun)
}
