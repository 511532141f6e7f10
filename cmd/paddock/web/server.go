// Package web is the Plugins page and its API. Like the command line it only
// asks and shows: what it does is in the ops and session packages.
//
// Start with [Open], then read routes.go: that one table gives the router, each
// route's scope and the OpenAPI document. The page itself is in the folder page,
// as plain modules that are served as they are.
package web

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"paddock/cmd/paddock/web/streamable"
	"paddock/sandbox/reserved"
	"paddock/supervisor/session"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

const (
	maxConnections = 256
	maxHeaders     = 32 << 10
	headerTime     = 5 * time.Second
	bodyTime       = 5 * time.Minute
)

// A Server serves the page, the API and /mcp for one workspace.
type Server struct {
	state     *state.State
	options   session.Options
	workspace string // empty outside any
	listener  net.Listener
	frameKey  string // signs the addresses of plugins' own pages
	browsers  browsers
	approvals approvals
	logins    sync.Map // by token file, what cancels the latest sign-in to a remote server
	mcp       streamable.Handler
	listed    atomic.Pointer[listing]

	lifetime   context.Context // ends when Serve does
	stop       context.CancelFunc
	background sync.WaitGroup
	jobs       sync.Map // by id
	jobCount   atomic.Int32

	own         *session.Session
	mu          sync.Mutex
	apiSessions map[string]*tokenSession // by the text of the token
}

// ParseAddress reads a port, or a loopback address with one.
func ParseAddress(text string) (netip.AddrPort, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = "", text
	}
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	address, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil || !address.Addr().IsLoopback() {
		return address, fmt.Errorf("%q is not a port on loopback, the only place where the page listens; "+
			"write it as 7464 or 127.0.0.1:7464, and reach it from elsewhere with ssh -L", text)
	}
	return address, nil
}

// Open listens at an address from [ParseAddress], and opens a session, which also handles the workspace's events.
// Follow it with Serve.
func Open(ctx context.Context, state *state.State, address netip.AddrPort, options session.Options) (*Server, error) {
	listener, err := reserved.Listen(address)
	if err != nil {
		return nil, err
	}
	s := &Server{state: state, options: options, listener: listener, frameKey: rand.Text(), apiSessions: map[string]*tokenSession{}}
	options.Events = true
	if s.own, err = session.Open(store.WithActor(ctx, store.Page), state, options); err != nil {
		listener.Close()
		return nil, err
	}
	s.workspace = s.own.Workspace()
	s.options.Workspace = s.workspace
	s.lifetime, s.stop = context.WithCancel(context.Background())
	return s, nil
}

// Workspace returns the workspace that the page shows. It is empty outside any.
func (s *Server) Workspace() string { return s.workspace }

// URL returns the page's address.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() }

// Serve answers requests until ctx ends, and then closes the server.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler:           s.handler(),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          log.New(logWriter(s.options.Log), "", 0),
		ReadHeaderTimeout: headerTime,
		ReadTimeout:       bodyTime,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    maxHeaders,
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(netutil.LimitListener(s.listener, maxConnections)) }()
	var err error
	select {
	case err = <-served:
	case <-ctx.Done():
	}
	// Requests have been cancelled, and get a moment to leave the state.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		err = errors.Join(err, server.Close())
	}
	s.mcp.Close()
	s.stop()
	s.own.Close()
	s.background.Wait()
	return err
}

type logWriter func(text string)

func (w logWriter) Write(line []byte) (int, error) {
	w(strings.TrimSpace(string(line)))
	return len(line), nil
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	for _, r := range routes() {
		mux.HandleFunc(r.method+" "+r.path, func(w http.ResponseWriter, request *http.Request) {
			if err := s.dispatch(r, w, request); err != nil {
				writeError(w, err)
			}
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { writeError(w, noRoute(mux, w, r)) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		if err := s.checkOrigin(r); err != nil {
			writeError(w, err)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// noRoute words what the mux would have answered in plain text.
func noRoute(mux *http.ServeMux, w http.ResponseWriter, r *http.Request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return failf(http.StatusNotFound, "there is no route %.100q; %s/openapi.json lists them", r.URL.Path, apiPath)
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return failf(http.StatusMethodNotAllowed, "%.100q takes only %s", r.URL.Path, strings.Join(allowed, " or "))
}

// checkOrigin refuses what another site has made a browser send, under its own name or ours.
func (s *Server) checkOrigin(r *http.Request) error {
	own := s.listener.Addr().(*net.TCPAddr)
	if r.Host != own.String() && r.Host != "localhost:"+strconv.Itoa(own.Port) {
		return failf(http.StatusForbidden, "this server is not %.100q; use %s", r.Host, s.URL())
	}
	origin := r.Header.Get("Origin")
	// A plugin's page has no origin, and may load its own files.
	if origin != "" && origin != "http://"+r.Host && (origin != "null" || !strings.HasPrefix(r.URL.Path, framesPath)) {
		return failf(http.StatusForbidden, "requests from the origin %.100q are refused", origin)
	}
	return nil
}
