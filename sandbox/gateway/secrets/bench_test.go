package secrets

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"testing"
	"time"
)

// BenchmarkBesideReverseProxy takes turns between the proxy and a bare httputil.ReverseProxy, both
// with TLS on each side, and reports the ratio of their median times.
func BenchmarkBesideReverseProxy(b *testing.B) {
	random := make([]byte, 1<<20)
	_, _ = rand.Read(random)
	for _, test := range []struct {
		name   string
		piece  []byte
		pieces int
	}{
		{"small", []byte(`{"ok":true}`), 1},
		{"100MiB-binary", random, 100},
		{"100MiB-JSON", bytes.Repeat([]byte(`{"id":"7d00e68a-392c","text":"a few words","n":123456789},      `), 16<<10), 100},
		{"100MiB-base64", []byte(base64.StdEncoding.EncodeToString(random))[:1<<20], 100},
	} {
		for _, http2 := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/http2=%v", test.name, http2), func(b *testing.B) {
				r := newRig(b, http2, func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Length", fmt.Sprint(len(test.piece)*test.pieces))
					for range test.pieces {
						_, _ = w.Write(test.piece)
					}
				})
				reverse := httputil.NewSingleHostReverseProxy(must(url.Parse(r.host.URL)))
				reverse.Transport = r.host.Client().Transport
				bare := newHost(b, reverse, http2)
				clients := []*http.Client{r.client, clientOf(b, bare.Listener, bare.Certificate(), http2)}
				var times [2][]time.Duration
				for b.Loop() {
					first := random[len(times[0])%len(random)] // which goes first matters
					for turn := range clients {
						i := (int(first) + turn) % 2
						asked := must(http.NewRequest(http.MethodGet, site+"/items?page=2", nil))
						asked.Header.Set("Authorization", "Bearer "+standIn)
						began := time.Now()
						response := must(clients[i].Do(asked))
						if size := must(io.Copy(io.Discard, response.Body)); int(size) != len(test.piece)*test.pieces || response.Body.Close() != nil {
							b.Fatalf("got %d bytes", size)
						}
						times[i] = append(times[i], time.Since(began))
					}
				}
				median := func(i int) float64 { return float64(slices.Sorted(slices.Values(times[i]))[len(times[i])/2]) }
				b.ReportMetric(median(0)/median(1), "×bare")
				b.ReportMetric(median(0), "ns/op")
			})
		}
	}
}
