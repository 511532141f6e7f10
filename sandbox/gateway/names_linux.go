package gateway

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"

	dns "golang.org/x/net/dns/dnsmessage"

	"paddock/capability/endpoint"
)

// nameServer is where the child's resolver finds the gateway.
func nameServer() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 78, 0, 1}), 53)
}

func isNameServer(address netip.AddrPort) bool {
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port()) == nameServer()
}

// standIns gives each name an address in 127.77.0.0/16.
type standIns struct {
	names   []string
	numbers map[string]int
}

func (s *standIns) address(name string) (netip.Addr, bool) {
	number, known := s.numbers[name]
	if !known {
		if len(s.names) == 0xfffe {
			return netip.Addr{}, false
		}
		if s.numbers == nil {
			s.numbers = map[string]int{}
		}
		s.names = append(s.names, name)
		number = len(s.names)
		s.numbers[name] = number
	}
	return netip.AddrFrom4([4]byte{127, 77, byte(number >> 8), byte(number)}), true
}

func (s *standIns) name(address netip.Addr) (string, bool) {
	b := address.AsSlice()
	if number := int(binary.BigEndian.Uint16(b[2:])); address.Is4() && b[0] == 127 && b[1] == 77 && number >= 1 && number <= len(s.names) {
		return s.names[number-1], true
	}
	return "", false
}

// File returns what the child reads in place of a resolver's configuration or a trust store.
func (g *Gateway) File(path string) (content string, replaced bool) {
	switch path {
	case "/etc/resolv.conf":
		// use-vc asks over TCP. The child has no UDP socket, which could send anywhere.
		return "nameserver " + nameServer().Addr().String() + "\nsearch .\noptions use-vc\n", true
	case "/etc/hosts":
		return g.hostsFile(), true
	}
	return g.trustStore(path)
}

// hostsFile serves the resolvers that cannot ask over TCP, for exact names.
func (g *Gateway) hostsFile() string {
	hostname, _ := os.Hostname()
	var file strings.Builder
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, e := range g.grants.hosts {
		if _, exact := endpoint.ParseName(e.Host); exact && e.Host != endpoint.Localhost {
			if address, ok := g.standIns.address(e.Host); ok {
				fmt.Fprintln(&file, address, e.Host)
			}
		}
	}
	return "127.0.0.1 localhost\n::1 localhost\n" + file.String() + "127.0.0.1 " + hostname + "\n"
}

// serveDNS answers queries, each after its length, until the child hangs up.
func (g *Gateway) serveDNS(ctx context.Context, child *net.TCPConn) {
	for {
		var size uint16
		if binary.Read(child, binary.BigEndian, &size) != nil {
			return
		}
		query := make([]byte, size)
		if _, err := io.ReadFull(child, query); err != nil {
			return
		}
		reply, err := g.reply(ctx, query)
		if err != nil {
			return
		}
		if _, err := child.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...)); err != nil {
			return
		}
	}
}

func (g *Gateway) reply(ctx context.Context, query []byte) ([]byte, error) {
	var parser dns.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	reply := dns.Message{
		Header:    dns.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dns.Question{question},
	}
	var records []dns.ResourceBody
	records, reply.RCode = g.resolve(ctx, question.Name.String(), question.Type)
	for _, record := range records {
		reply.Answers = append(reply.Answers, dns.Resource{Header: dns.ResourceHeader{Name: question.Name, Class: dns.ClassINET, TTL: 30}, Body: record})
	}
	return reply.Pack()
}

func (g *Gateway) resolve(ctx context.Context, asked string, kind dns.Type) ([]dns.ResourceBody, dns.RCode) {
	name, valid := endpoint.ParseName(asked)
	grants := g.currentGrants()
	switch isAddress := kind == dns.TypeA || kind == dns.TypeAAAA; {
	case g.secrets != nil && g.secrets.WatchName(asked), !valid:
	case isAddress && g.getsStandIn(grants, name):
		return g.standInRecords(name, kind)
	case g.mock.Knows(withoutService(name)): // a real lookup would reach the name's own servers
		return nil, dns.RCodeSuccess
	case grants.anywhere, (kind == dns.TypeSRV || kind == dns.TypeTXT) && g.mayLookUp(grants, name):
		return g.lookUp(ctx, name, kind)
	case grants.knows(name):
		return nil, dns.RCodeSuccess
	case kind == dns.TypeA:
		_ = g.refuse(endpoint.Endpoint{Host: name}.OrHTTPS())
	}
	return nil, dns.RCodeNameError
}

// getsStandIn reports whether the gateway must know the name when the child connects:
// to check it, to swap a secret, to give it to the proxy, or to ask about it with its port.
func (g *Gateway) getsStandIn(grants Grants, name string) bool {
	if grants.anywhere {
		return grants.knows(name) || g.dialer.HasProxy() || g.secrets != nil && g.secrets.Knows(name)
	}
	return grants.knows(name) || g.asker.CanAsk()
}

func (g *Gateway) standInRecords(name string, kind dns.Type) ([]dns.ResourceBody, dns.RCode) {
	if kind == dns.TypeAAAA && !hasOnlyIPv6() {
		return nil, dns.RCodeSuccess
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	switch address, ok := g.standIns.address(name); {
	case !ok:
		return nil, dns.RCodeServerFailure
	case kind == dns.TypeAAAA:
		return []dns.ResourceBody{&dns.AAAAResource{AAAA: address.As16()}}, dns.RCodeSuccess
	default:
		return []dns.ResourceBody{&dns.AResource{A: address.As4()}}, dns.RCodeSuccess
	}
}

// hasOnlyIPv6 reports whether a resolver that looks at the interfaces would ask for no IPv4 address.
func hasOnlyIPv6() (only bool) {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && !network.IP.IsLoopback() {
			if network.IP.To4() != nil {
				return false
			}
			only = true
		}
	}
	return only
}

// mayLookUp reports whether the child may have the SRV and TXT records of a name, which
// may be that of a service, as in _mongodb._tcp.example.com. It waits for a person's answer.
func (g *Gateway) mayLookUp(grants Grants, name string) bool {
	host := endpoint.Endpoint{Host: withoutService(name)}
	if _, valid := endpoint.ParseName(host.Host); !valid {
		return false
	} else if grants.knows(host.Host) {
		return true
	}
	question := connecting(host.OrHTTPS())
	allowed := g.asker.Allows(question)
	if allowed {
		g.Allow(question)
	}
	return allowed
}

func withoutService(name string) string {
	for range 2 {
		if label, parent, found := strings.Cut(name, "."); found && label[0] == '_' {
			name = parent
		}
	}
	return name
}

// lookUp gives real answers.
func (g *Gateway) lookUp(ctx context.Context, name string, kind dns.Type) (records []dns.ResourceBody, _ dns.RCode) {
	var err error
	switch resolver := g.dialer.Resolver; kind {
	case dns.TypeA, dns.TypeAAAA:
		var addresses []netip.Addr
		addresses, err = resolver.LookupNetIP(ctx, "ip", name) // both kinds, to tell a missing kind from a missing name
		for _, a := range addresses {
			if a = a.Unmap(); a.Is4() && kind == dns.TypeA {
				records = append(records, &dns.AResource{A: a.As4()})
			} else if a.Is6() && kind == dns.TypeAAAA {
				records = append(records, &dns.AAAAResource{AAAA: a.As16()})
			}
		}
	case dns.TypeSRV:
		var services []*net.SRV
		_, services, err = resolver.LookupSRV(ctx, "", "", name)
		for _, s := range services {
			target, _ := dns.NewName(s.Target)
			records = append(records, &dns.SRVResource{Priority: s.Priority, Weight: s.Weight, Port: s.Port, Target: target})
		}
	case dns.TypeTXT:
		var texts []string
		texts, err = resolver.LookupTXT(ctx, name)
		for _, text := range texts {
			record := &dns.TXTResource{}
			for ; len(text) > 255; text = text[255:] {
				record.TXT = append(record.TXT, text[:255])
			}
			record.TXT = append(record.TXT, text)
			records = append(records, record)
		}
	default:
		return nil, dns.RCodeNotImplemented
	}
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		return nil, dns.RCodeNameError
	} else if err != nil {
		return nil, dns.RCodeServerFailure
	}
	return records, dns.RCodeSuccess
}
