package secrets

import (
	"net/http"

	"paddock/capability/endpoint"
)

// A Mock answers in place of some hosts, for a plugin's tests. No connection is made to them.
type Mock struct {
	Hosts []endpoint.Endpoint // one without a port is port 443 for a child, and every port for net.fetch
	http.RoundTripper
}

// Covers reports whether the mock answers for an endpoint. A nil Mock answers for none.
func (m *Mock) Covers(to endpoint.Endpoint) bool { return m != nil && covers(m.Hosts, to) }

// Knows reports whether the mock answers for a name on some port.
func (m *Mock) Knows(name string) bool { return m != nil && coversName(m.Hosts, name) }

// Before returns a transport that sends only the requests for other hosts to real.
func (m *Mock) Before(real http.RoundTripper) http.RoundTripper {
	if m == nil {
		return real
	}
	return mocked{m, real}
}

type mocked struct {
	mock *Mock
	real http.RoundTripper
}

func (m mocked) RoundTrip(request *http.Request) (*http.Response, error) {
	host := request.URL.Host
	if request.URL.Port() == "" {
		host += usualPort(request.URL.Scheme)
	}
	to, err := endpoint.Parse(host)
	if err != nil {
		return nil, err
	} else if m.mock.Covers(to) {
		return m.mock.RoundTrip(request)
	}
	return m.real.RoundTrip(request)
}

func usualPort(scheme string) string {
	return map[string]string{"http": ":80", "https": ":443"}[scheme]
}
