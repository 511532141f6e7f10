package gateway

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"paddock/capability/endpoint"
	"paddock/sandbox/gateway/httpconn"
)

// firstWordsTimeout is how long a child has to begin a request. In some protocols the server speaks first.
const firstWordsTimeout = 500 * time.Millisecond

// speaksPlainHTTP looks at the first bytes of a connection, and returns it with those bytes still to be read.
func speaksPlainHTTP(child net.Conn, to endpoint.Endpoint) (net.Conn, bool) {
	if to.Port == endpoint.HTTP {
		return child, true
	}
	first := make([]byte, len("OPTIONS "))
	_ = child.SetReadDeadline(time.Now().Add(firstWordsTimeout))
	n, _ := child.Read(first)
	_ = child.SetReadDeadline(time.Time{})
	method, _, _ := strings.Cut(string(first[:n]), " ")
	return readingFrom{child, io.MultiReader(bytes.NewReader(first[:n]), child)},
		httpconn.IsUsualMethod(method)
}

// forwardPlainHTTP passes a child's requests on one by one, which is how a proxy takes plain HTTP.
func (g *Gateway) forwardPlainHTTP(ctx context.Context, child net.Conn, to endpoint.Endpoint) {
	httpconn.Serve(ctx, child, httpconn.Forwarder("http", to, g.transport(), func(_ http.ResponseWriter, err error) {
		g.explain(to, err)
		panic(http.ErrAbortHandler)
	}))
}
