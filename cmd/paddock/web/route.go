package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

const (
	apiPath = "/api/v1"
	// public is the scope of a route that needs no token. A route that declares no scope is refused to all.
	public = "public"

	defaultMaxBody = 1 << 20
	maxSecretBody  = 8 * ops.MaxSecret // each byte may need an escape
)

// A route is one row of the table in routes.go.
type route struct {
	method, path string
	scope        string
	summary      string
	profiled     bool  // a token that is tied to a profile may use it
	maxBody      int64 // defaultMaxBody if zero
	upload       bool  // the body is a file, so the input is in the query
	in, out      reflect.Type
	handle       func(*call, http.ResponseWriter) error
}

// none is the input or output of an operation that has none.
type none struct{}

// A call is one request that has been let in.
type call struct {
	*Server
	ctx     context.Context
	request *http.Request
	token   *store.Token // nil on a public route
	inQuery bool
}

// name returns the {name} in the route's path.
func (c *call) name() string { return c.request.PathValue("name") }

// api makes a JSON route of an operation. Its input is the body of a POST or PUT, and otherwise the query.
func api[In, Out any](pattern, scope, summary string, operation func(*call, In) (Out, error)) route {
	method, path, _ := strings.Cut(pattern, " ")
	r := raw(method+" "+apiPath+path, scope, summary, func(c *call, w http.ResponseWriter) error {
		var in In
		if err := c.decode(&in); err != nil {
			return err
		}
		out, err := c.answer(func() (any, error) { return operation(c, in) })
		if err != nil {
			return err
		} else if _, unfinished := out.(running); unfinished {
			return writeJSON(w, http.StatusAccepted, out)
		}
		return writeJSON(w, http.StatusOK, out)
	})
	r.in, r.out = reflect.TypeFor[In](), reflect.TypeFor[Out]()
	return r
}

// raw makes a route that writes its own response.
func raw(pattern, scope, summary string, handle func(*call, http.ResponseWriter) error) route {
	method, path, _ := strings.Cut(pattern, " ")
	return route{method: method, path: path, scope: scope, summary: summary, handle: handle}
}

func (r route) forProfiles() route { r.profiled = true; return r }

func (r route) upTo(bytes int64) route { r.maxBody = bytes; return r }

func (r route) takingFile() route { r.upload = true; return r }

func (r route) inQuery() bool {
	return r.upload || r.method != http.MethodPost && r.method != http.MethodPut
}

func (s *Server) dispatch(r route, w http.ResponseWriter, request *http.Request) (err error) {
	c := &call{Server: s, ctx: request.Context(), inQuery: r.inQuery()}
	if r.scope != public {
		if c.token, err = s.authorize(r, request); err != nil {
			return err
		}
		var cancel context.CancelCauseFunc
		c.ctx, cancel = s.whileValid(store.WithActor(c.ctx, c.token.Actor()), bearerOf(request))
		defer cancel(nil)
	}
	limit := cmp.Or(r.maxBody, defaultMaxBody)
	if request.ContentLength > limit {
		return &http.MaxBytesError{Limit: limit}
	}
	c.request = request.WithContext(c.ctx)
	c.request.Body = http.MaxBytesReader(w, request.Body, limit)
	// A file cannot outlast its request, and asking about a job must not make another.
	if r.upload || strings.HasPrefix(r.path, apiPath+"/jobs/") {
		c.request.Header.Del("Prefer")
	}
	return r.handle(c, w)
}

// withCause puts why the call was ended, such as a revoked token, in the place of the error that this led to.
func (c *call) withCause(err error) error {
	if err != nil && c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	return err
}

func (c *call) decode(in any) error {
	query, err := url.ParseQuery(c.request.URL.RawQuery)
	// Ignoring input that is malformed or in the wrong place could delete data, or make a change for every workspace.
	switch {
	case err != nil:
		return failf(http.StatusBadRequest, "the query cannot be read: %v; join its parameters with &, and escape their values", err)
	case c.inQuery && c.request.Method == http.MethodDelete && c.request.ContentLength != 0:
		return failf(http.StatusBadRequest, "this takes no body; send its input in the query")
	case c.inQuery:
		return decodeQuery(query, reflect.ValueOf(in).Elem())
	case len(query) > 0:
		return failf(http.StatusBadRequest, "this takes no query; send its input as a JSON body")
	}
	body, err := io.ReadAll(c.request.Body)
	if err != nil {
		return err
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(in); err != nil && !errors.Is(err, io.EOF) {
		return failf(http.StatusBadRequest, "the body cannot be read: %v; %s/openapi.json describes it", err, apiPath)
	} else if len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		return failf(http.StatusBadRequest, "the body holds more than one JSON value; send one object")
	}
	return nil
}

// decodeQuery sets each field that the query names, as JSON would.
func decodeQuery(query url.Values, in reflect.Value) error {
	for _, field := range reflect.VisibleFields(in.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		values, given := query[name]
		if delete(query, name); !given {
			continue
		}
		if len(values) > 1 && field.Type.Kind() != reflect.Slice {
			return failf(http.StatusBadRequest, "%s is given %d times; give it once", name, len(values))
		}
		text := []byte(values[0])
		switch field.Type.Kind() {
		case reflect.Slice:
			text, _ = json.Marshal(values) // strings always encode
		case reflect.String, reflect.Struct:
			text, _ = json.Marshal(values[0])
		}
		if json.Unmarshal(text, in.FieldByIndex(field.Index).Addr().Interface()) != nil {
			return failf(http.StatusBadRequest, "%s cannot be %.100q; %s/openapi.json describes it", name, values[0], apiPath)
		}
	}
	for name := range query {
		return failf(http.StatusBadRequest, "there is no parameter %.100q; %s/openapi.json lists them", name, apiPath)
	}
	return nil
}

// A failure is the body of every response that is not a success.
type failure struct {
	Message string `json:"error"`
	Scope   string `json:"scope,omitempty" jsonschema:"the scope that the token lacks"`
	status  int
}

func (f *failure) Error() string { return f.Message }

func failf(status int, format string, args ...any) *failure {
	return &failure{Message: fmt.Sprintf(format, args...), status: status}
}

func writeError(w http.ResponseWriter, err error) {
	f := failf(http.StatusUnprocessableEntity, "%v", err)
	switch tooLarge, isTooLarge := errors.AsType[*http.MaxBytesError](err); {
	case errors.As(err, &f):
	case isTooLarge:
		f = failf(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d MiB; send less", tooLarge.Limit>>20)
	case errors.Is(err, ops.ErrBadCommand):
		f.status = http.StatusBadRequest
	case errors.Is(err, ops.ErrBadToken):
		f.status = http.StatusUnauthorized
	case errors.Is(err, store.ErrNotInstalled), errors.Is(err, store.ErrNoProfile), errors.Is(err, ops.ErrNoSession):
		f.status = http.StatusNotFound
	}
	if f.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	} else if f.Scope != "" {
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, f.Scope))
	}
	_ = writeJSON(w, f.status, f) // strings always encode
}

func writeJSON(w http.ResponseWriter, status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // a client that has left cannot be told
	return nil
}
