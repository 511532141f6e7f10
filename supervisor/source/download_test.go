package source

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestDownload(t *testing.T) {
	body := bytes.Repeat([]byte("package "), 1<<15)
	mux := http.NewServeMux()
	mux.HandleFunc("/whole", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) })
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = w.Write(body[:10])
	})
	mux.Handle("/moved", http.RedirectHandler("/whole", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	other := httptest.NewServer(mux)
	defer other.Close()
	mux.Handle("/away", http.RedirectHandler(other.URL+"/whole", http.StatusFound))
	server := httptest.NewServer(mux)
	defer server.Close()

	for _, test := range []struct {
		path, sum string
		limit     int64
		refusal   string
	}{
		{"/moved", fmt.Sprintf("%X", sha256.Sum256(body)), 1 << 20, ""},
		{"/whole", strings.Repeat("0", 64), 1 << 20, "not the file that was meant"},
		{"/whole", "abc", 1 << 20, "64 hex digits"},
		{"/whole", "", 1 << 16, "larger than the limit"},
		{"/cut", "", 1 << 20, "unexpected EOF"},
		{"/absent", "", 1 << 20, "404"},
		{"/loop", "", 1 << 20, "ten times"},
		{"/away", "", 1 << 20, "without HTTPS"},
	} {
		var got bytes.Buffer
		var heard int64
		location := strings.Replace(server.URL, "//", "//ada:hunter2@", 1) + test.path
		err := Request{location, test.sum, test.limit, func(done, _ int64) { heard = done }}.copyTo(t.Context(), &got)
		switch text := fmt.Sprint(err); {
		case test.refusal == "" && (err != nil || !bytes.Equal(got.Bytes(), body) || heard != int64(len(body))):
			t.Errorf("%s: got %d bytes, heard of %d, error %v", test.path, got.Len(), heard, err)
		case !strings.Contains(text, test.refusal) || strings.Contains(text, "hunter2"):
			t.Errorf("%s: got the error %v, want %q and no password", test.path, err, test.refusal)
		}
	}
}
