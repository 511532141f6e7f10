// Package source fetches packages, and keeps the two lists that say where they
// may come from: the catalogs that a person has added, and the keys they trust.
//
// Start with [Save], [Catalogs] and [Keyring].
package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"
)

// stallLimit is how long a download may go without a byte.
const stallLimit = time.Minute

// A Progress hears how many bytes have arrived. The total is -1 if it is unknown.
type Progress func(done, total int64)

// IsURL tells an address from a path or a name.
func IsURL(location string) bool {
	scheme, _, ok := strings.Cut(location, "://")
	return ok && !strings.Contains(scheme, "/")
}

// Public returns an address without the user name and password that it may hold.
func Public(location string) string {
	address, err := url.Parse(location)
	if err != nil || address.User == nil {
		return location
	}
	address.User = nil
	return address.String()
}

// Shown is [Public] for a screen: a query, which may hold a token, is left out too.
func Shown(location string) string {
	if address, _, hasQuery := strings.Cut(Public(location), "?"); hasQuery && IsURL(location) {
		return address + "?…"
	}
	return Public(location)
}

// A Request names a file at a URL or a path.
type Request struct {
	Location string
	SHA256   string // in hex, if it is known
	Limit    int64  // in bytes
	Progress Progress
}

// Save writes the file to a new one, so that what was checked is what is read.
func Save(ctx context.Context, r Request, to string) error {
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(r.copyTo(ctx, file), file.Close())
}

func (r Request) copyTo(ctx context.Context, to io.Writer) error {
	if sum, err := hex.DecodeString(r.SHA256); r.SHA256 != "" && (err != nil || len(sum) != sha256.Size) {
		return fmt.Errorf("%q is not a SHA-256; give its 64 hex digits", r.SHA256)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(stallLimit, func() { cancel(errors.New("nothing arrived for a minute; try again")) })
	defer stalled.Stop()
	sum := sha256.New()
	err := r.read(ctx, io.MultiWriter(to, sum), func() { stalled.Reset(stallLimit) })
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if got := hex.EncodeToString(sum.Sum(nil)); err == nil && r.SHA256 != "" && !strings.EqualFold(got, r.SHA256) {
		err = fmt.Errorf("its SHA-256 is %s, not %s, so it is not the file that was meant; ask its publisher", got, r.SHA256)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", Shown(r.Location), err)
	}
	return nil
}

func (r Request) read(ctx context.Context, to io.Writer, alive func()) error {
	from, total, err := open(ctx, r.Location)
	if err != nil {
		return err
	}
	defer from.Close()
	for done := int64(0); ctx.Err() == nil; alive() {
		if max(done, total) > r.Limit {
			return fmt.Errorf("it is larger than the limit of %d MiB; check that it is the file that you meant", r.Limit>>20)
		}
		n, err := io.CopyN(to, from, 32<<10)
		if done += n; r.Progress != nil && IsURL(r.Location) {
			r.Progress(done, total)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func open(ctx context.Context, location string) (body io.ReadCloser, size int64, err error) {
	if !IsURL(location) {
		info, err := os.Stat(location)
		if err != nil {
			return nil, 0, errors.Unwrap(err)
		}
		file, err := os.Open(location)
		return file, info.Size(), err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, 0, errors.Unwrap(err)
	}
	if request.URL.Scheme != "https" && (request.URL.Scheme != "http" || !isLoopback(request.URL.Hostname())) {
		return nil, 0, errors.New("only HTTPS keeps others from changing a download; use an https:// address")
	}
	request.Header.Set("Accept-Encoding", "identity") // the digest is of the file as it is published
	response, err := (&http.Client{CheckRedirect: checkRedirect}).Do(request)
	if err != nil {
		return nil, 0, errors.Unwrap(err)
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, 0, fmt.Errorf("the server answered %d %s; check the address", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return response.Body, response.ContentLength, nil
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if first := earlier[0].URL; next.URL.Scheme != "https" && (first.Scheme == "https" || next.URL.Host != first.Host) {
		return errors.New("it redirects to an address without HTTPS; ask its publisher for a safe one")
	}
	if len(earlier) >= 10 {
		return errors.New("it redirects ten times; check the address")
	}
	return nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
