package egress

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"paddock/manifest/bounded"
)

const maxBundle = 8 << 20

// NodeVariable names a file of authorities that Node and Bun trust besides their own.
const NodeVariable = "NODE_EXTRA_CA_CERTS"

// BundleVariables each name a file with all the authorities that some programs trust.
var BundleVariables = []string{
	"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE",
	"DENO_CERT", "PIP_CERT", "HTTPLIB2_CA_CERTS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

// systemBundles are where distributions keep their authorities.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// Authorities are certificates in DER. The person trusts both lists.
type Authorities struct {
	// System returns the distribution's.
	System func() [][]byte
	// Extra are those that the person's variables add. Node ignores the system's, so all that they give it count.
	Extra [][]byte

	pool func() *x509.CertPool
}

func readAuthorities(getenv func(string) string) *Authorities {
	a := &Authorities{System: sync.OnceValue(readSystemBundle), Extra: ReadCertificates(getenv(NodeVariable))}
	var files []string
	for _, name := range BundleVariables {
		if file := getenv(name); file != "" && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	for _, folder := range filepath.SplitList(getenv("SSL_CERT_DIR")) {
		if filepath.Clean(folder) != filepath.Dir(systemBundles[0]) {
			entries, _ := os.ReadDir(folder)
			for _, entry := range entries {
				files = append(files, filepath.Join(folder, entry.Name()))
			}
		}
	}
	if len(files) > 0 {
		system := a.System()
		a.Extra = append(a.Extra, Distinct(system, ReadCertificates(files...))[len(system):]...)
	}
	a.Extra = Distinct(a.Extra)
	a.pool = sync.OnceValue(a.newPool)
	return a
}

func readSystemBundle() [][]byte {
	for _, file := range systemBundles {
		if certificates := ReadCertificates(file); len(certificates) > 0 {
			return Distinct(certificates)
		}
	}
	return nil
}

// ReadCertificates returns the certificates in PEM files. Nothing else is taken, since such a file may hold a key too.
func ReadCertificates(files ...string) (certificates [][]byte) {
	for _, file := range files {
		text, _ := bounded.ReadFile(file, maxBundle) // programs pass over a file that they cannot read
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				certificates = append(certificates, block.Bytes)
			}
		}
	}
	return certificates
}

// Distinct joins lists of certificates, and keeps the first of each.
func Distinct(lists ...[][]byte) [][]byte {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(lists...), func(certificate []byte) bool {
		again := seen[string(certificate)]
		seen[string(certificate)] = true
		return again
	})
}

func (a *Authorities) newPool() *x509.CertPool {
	if len(a.Extra) == 0 {
		return nil // the system's, loaded when they are needed
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, der := range a.Extra {
		if certificate, err := x509.ParseCertificate(der); err == nil {
			pool.AddCert(certificate)
		}
	}
	return pool
}

// TLSConfig returns a client's configuration that trusts the person's authorities.
// An [net/http.Transport] fills in an empty serverName.
func (d *Dialer) TLSConfig(serverName string) *tls.Config {
	return &tls.Config{ServerName: serverName, RootCAs: d.Authorities().pool()}
}
