package remote

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"paddock/manifest/plain"
	"paddock/sandbox/reserved"
)

// A callback is the page on loopback to which the provider sends the browser back.
type callback struct {
	address string
	server  *http.Server
	visits  chan visit
	ended   chan struct{}
	outcome error // set before ended is closed
}

// A visit is the browser's return. Its reply says whether it belongs to this sign-in.
type visit struct {
	query url.Values
	ours  chan bool
}

// listenForCallback opens the address that a client was registered with or, if that is empty, any free port.
func listenForCallback(registered string) (*callback, error) {
	address, err := url.Parse(cmp.Or(registered, "http://127.0.0.1:0/callback"))
	if err != nil {
		return nil, fmt.Errorf("the redirect: %w", err)
	}
	at, err := netip.ParseAddrPort(strings.Replace(address.Host, "localhost", "127.0.0.1", 1))
	if err != nil || address.Scheme != "http" || !at.Addr().IsLoopback() {
		return nil, fmt.Errorf("the redirect %q must be HTTP on this machine, with a port, as in http://localhost:8976/callback", registered)
	}
	listener, err := reserved.Listen(at)
	if err != nil {
		return nil, fmt.Errorf("opening the redirect's port: %w", err)
	}
	address.Host = net.JoinHostPort(address.Hostname(), strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	c := &callback{address: address.String(), visits: make(chan visit), ended: make(chan struct{})}
	c.server = &http.Server{Handler: c, ReadHeaderTimeout: 10 * time.Second}
	go c.server.Serve(listener) //nolint:errcheck // it ends at close
	return c, nil
}

// ServeHTTP keeps the browser waiting until the outcome is known.
func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v := visit{r.URL.Query(), make(chan bool, 1)}
	select {
	case c.visits <- v:
	case <-c.ended:
		v.ours <- false
	}
	if !<-v.ours {
		http.Error(w, "This is not the sign-in that Paddock is waiting for.", http.StatusNotFound)
	} else if <-c.ended; c.outcome != nil {
		http.Error(w, "The sign-in failed: "+c.outcome.Error(), http.StatusBadGateway)
	} else {
		fmt.Fprintln(w, "Paddock is signed in. You can close this tab.")
	}
}

// await returns what the browser brings back, or the person pastes, with the right state.
func (c *callback) await(ctx context.Context, state string, pasted <-chan string) (url.Values, error) {
	for {
		var query url.Values
		select {
		case v := <-c.visits:
			query = v.query
			v.ours <- query.Get("state") == state
		case line := <-pasted:
			_, encoded, _ := strings.Cut(strings.Trim(line, " \t\r\n\"'<>"), "?")
			encoded, _, _ = strings.Cut(encoded, "#")
			if query, _ = url.ParseQuery(encoded); query.Get("state") != state {
				return nil, fmt.Errorf("that is not the address at which this sign-in ended, which begins %s", c.address)
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if query.Get("state") != state {
			continue
		} else if query.Has("error") {
			return nil, fmt.Errorf("the provider answered %.300s", plain.Line(query.Get("error")+" "+query.Get("error_description")))
		}
		return query, nil
	}
}

// close tells the browser the outcome.
func (c *callback) close(outcome error) {
	c.outcome = outcome
	close(c.ended)
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	if c.server.Shutdown(ctx) != nil { // a browser keeps spare connections open
		c.server.Close()
	}
}
