package httpconn

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
)

func TestAnAnswerThatLeavesTheBodyUnread(t *testing.T) {
	ours, theirs := net.Pipe()
	defer ours.Close()
	go Serve(t.Context(), theirs, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	answers := bufio.NewReader(ours)
	for _, rest := range []string{"\r\nbody", "\r\nbody", "Expect: 100-continue\r\n\r\n"} {
		fmt.Fprint(ours, "POST / HTTP/1.1\r\nHost: example.test\r\nContent-Length: 4\r\n", rest)
		response, err := http.ReadResponse(answers, nil)
		if err != nil || response.StatusCode != http.StatusUnauthorized {
			t.Fatalf("after %q: %v, %v", rest, response, err)
		}
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
	}
}
