package secrets

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"strings"
	"time"

	"paddock/capability/endpoint"
)

// An authority signs certificates for one child, and only for the bound hosts. Its key is never written anywhere.
type authority struct {
	certificate    *x509.Certificate
	key, serverKey *ecdsa.PrivateKey
}

func newAuthority(hosts []endpoint.Endpoint) (_ *authority, err error) {
	a := &authority{}
	if a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	if a.serverKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	template := newTemplate("Paddock " + rand.Text())
	template.IsCA, template.MaxPathLenZero, template.KeyUsage = true, true, x509.KeyUsageCertSign
	for _, host := range hosts {
		for _, ip := range addressesOf(host) {
			template.PermittedIPRanges = append(template.PermittedIPRanges, &net.IPNet{IP: ip, Mask: net.CIDRMask(8*len(ip), 8*len(ip))})
		}
		if _, isAddress := host.Address(); !isAddress {
			template.PermittedDNSDomains = append(template.PermittedDNSDomains, strings.TrimPrefix(host.Host, "*"))
		}
	}
	// A kind of name that has no constraint would be unlimited.
	if template.PermittedDNSDomains == nil {
		template.PermittedDNSDomains = []string{"invalid"}
	}
	if template.PermittedIPRanges == nil {
		template.PermittedIPRanges = []*net.IPNet{{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(32, 32)}}
	}
	template.PermittedDNSDomainsCritical = true
	der, err := x509.CreateCertificate(rand.Reader, template, template, &a.key.PublicKey, a.key)
	if err != nil {
		return nil, err
	}
	a.certificate, err = x509.ParseCertificate(der)
	return a, err
}

func newTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{Organization: []string{name}}, BasicConstraintsValid: true,
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(1, 0, 0),
	}
}

// addressesOf returns the addresses by which a child may name a host.
func addressesOf(host endpoint.Endpoint) []net.IP {
	if address, ok := host.Address(); ok {
		return []net.IP{address.AsSlice()}
	} else if host.Host == endpoint.Localhost {
		return []net.IP{{127, 0, 0, 1}, net.IPv6loopback}
	}
	return nil
}

// serverConfig returns the configuration with which the gateway stands in for one host.
func (a *authority) serverConfig(host endpoint.Endpoint) *tls.Config {
	return &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			template := newTemplate("Paddock")
			template.KeyUsage, template.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
			// Some clients refuse a certificate with an address, if its authority has constraints.
			if _, isAddress := host.Address(); isAddress || hello.ServerName == "" {
				template.IPAddresses = addressesOf(host)
			}
			if _, isAddress := host.Address(); !isAddress {
				template.DNSNames = []string{host.Host}
			}
			der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, &a.serverKey.PublicKey, a.key)
			return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.serverKey}, err
		},
	}
}
