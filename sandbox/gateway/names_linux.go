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
)

// nameServer is where the child's resolver finds the gateway.
func nameServer() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 78, 0, 1}), 53)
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

// File returns what the child reads in place of a resolver's configuration file.
func (g *Gateway) File(path string) (content string, replaced bool) {
	switch path {
	case "/etc/resolv.conf":
		// use-vc asks over TCP. The child has no UDP socket, which could send anywhere.
		return "nameserver " + nameServer().Addr().String() + "\nsearch .\noptions use-vc\n", true
	case "/etc/hosts":
		return g.hostsFile(), true
	}
	return "", false
}

// hostsFile serves the resolvers that cannot ask over TCP, for exact names.
func (g *Gateway) hostsFile() string {
	hostname, _ := os.Hostname()
	var file strings.Builder
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, e := range g.grants.hosts {
		if _, err := netip.ParseAddr(e.host); err != nil && isName(e.host) && e.host != "localhost" {
			if address, ok := g.standIns.address(e.host); ok {
				fmt.Fprintln(&file, address, e.host)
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
	records, reply.RCode = g.resolve(ctx, canonical(question.Name.String()), question.Type)
	for _, record := range records {
		reply.Answers = append(reply.Answers, dns.Resource{Header: dns.ResourceHeader{Name: question.Name, Class: dns.ClassINET, TTL: 30}, Body: record})
	}
	return reply.Pack()
}

func (g *Gateway) resolve(ctx context.Context, name string, kind dns.Type) ([]dns.ResourceBody, dns.RCode) {
	switch grants := g.currentGrants(); {
	case !isName(name):
		return nil, dns.RCodeNameError
	case grants.knows(name) && kind == dns.TypeA:
		g.mu.Lock()
		defer g.mu.Unlock()
		if address, ok := g.standIns.address(name); ok {
			return []dns.ResourceBody{&dns.AResource{A: address.As4()}}, dns.RCodeSuccess
		}
		return nil, dns.RCodeServerFailure
	case grants.knows(name) && (kind == dns.TypeAAAA || !grants.anywhere):
		return nil, dns.RCodeSuccess
	case grants.anywhere:
		return g.lookUp(ctx, name, kind)
	case kind == dns.TypeA:
		_ = g.refuse(endpoint{name, tlsPort})
	}
	return nil, dns.RCodeNameError
}

// lookUp gives real answers, for a child that may reach any host.
func (g *Gateway) lookUp(ctx context.Context, name string, kind dns.Type) (records []dns.ResourceBody, _ dns.RCode) {
	var err error
	switch resolver := g.outside.Resolver; kind {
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
