package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"paddock/capability"
)

// The types of source.
const (
	WebSocket = "websocket"
	MQTT      = "mqtt"
	IMAP      = "imap"
	Poll      = "poll"
)

// A Source is a connection that Paddock holds for a plugin, or a tool that it polls. Its text may hold [Variables].
type Source struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	IDField string `json:"id_field,omitempty"` // the member of a JSON message by which a duplicate is known

	URL      string `json:"url,omitempty"`
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`

	Headers   map[string]string `json:"headers,omitempty"`   // WebSocket
	Send      []string          `json:"send,omitempty"`      // WebSocket: messages to send after each connection
	Protocols []string          `json:"protocols,omitempty"` // WebSocket: the subprotocols to offer
	Resume    string            `json:"resume,omitempty"`    // WebSocket: the query parameter that takes the last id
	Topics    []string          `json:"topics,omitempty"`    // MQTT
	Mailbox   string            `json:"mailbox,omitempty"`   // IMAP

	Tool      string          `json:"tool,omitempty"` // poll: the plugin's own name for it
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Every     Interval        `json:"every,omitempty"`
}

// Kind returns the kind of the source's events.
func (s Source) Kind() string { return SourceEvents + "." + s.Name }

// Texts returns all of the source that may hold variables.
func (s Source) Texts() []string {
	return slices.Concat([]string{s.URL, s.Username, s.Password, s.Mailbox}, s.Send, s.Protocols, s.Topics, slices.Sorted(maps.Values(s.Headers)))
}

// Expanded returns the source with its variables replaced.
func (s Source) Expanded(v Variables) Source {
	s.URL, s.Username, s.Password, s.Mailbox = v.Expand(s.URL), v.Expand(s.Username), v.Expand(s.Password), v.Expand(s.Mailbox)
	s.Send, s.Protocols, s.Topics, s.Headers = v.ExpandAll(s.Send), v.ExpandAll(s.Protocols), v.ExpandAll(s.Topics), maps.Clone(s.Headers)
	for name, value := range s.Headers {
		s.Headers[name] = v.Expand(value)
	}
	return s
}

// An Endpoint is where a source connects.
type Endpoint struct {
	*url.URL
	Address string // host and port, as in a capability
	TLS     bool
}

// Endpoint reads the URL of a source whose variables are expanded. Like net.fetch, it takes
// an unencrypted one only for this machine. The error does not repeat the URL, which may hold a secret.
func (s Source) Endpoint() (Endpoint, error) {
	plain, plainPort, securePort := s.scheme()
	u, err := url.Parse(s.URL)
	if err != nil || u.Hostname() == "" || u.Scheme != plain && u.Scheme != plain+"s" {
		return Endpoint{}, fmt.Errorf("its url is not one for %s; write it as in %ss://example.com", s.Type, plain)
	}
	if u.User != nil {
		return Endpoint{}, errors.New("its url holds a user's name; give that as username, with a password")
	}
	e := Endpoint{URL: u, TLS: u.Scheme != plain}
	if e.TLS {
		plainPort = securePort
	}
	if e.Address, err = capability.ParseHost(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), plainPort))); err != nil {
		return Endpoint{}, fmt.Errorf("the host of its url: %w", err)
	}
	if !e.TLS && !strings.HasPrefix(e.Address, "localhost:") {
		err = fmt.Errorf("%s:// is not encrypted, and so only for localhost; use %[1]ss://", plain)
		if s.Type == IMAP {
			err = fmt.Errorf("%w, as Paddock has no STARTTLS", err)
		}
		return Endpoint{}, err
	}
	return e, nil
}

func (s Source) scheme() (plain, plainPort, securePort string) {
	switch s.Type {
	case MQTT:
		return "mqtt", "1883", "8883"
	case IMAP:
		return "imap", "143", "993"
	}
	return "ws", "80", "443"
}

// sourceKeys returns the keys that a type of source takes, beside name and type.
func sourceKeys(typ string) []string {
	return strings.Fields(map[string]string{
		WebSocket: "url username password headers protocols send resume id_field",
		MQTT:      "url username password topics id_field",
		IMAP:      "url username password mailbox",
		Poll:      "tool arguments every id_field",
	}[typ])
}

func readSource(t *table) Source {
	s := Source{
		Name: t.text("name"), Type: t.text("type"), IDField: t.text("id_field"),
		URL: t.text("url"), Username: t.text("username"), Password: t.text("password"),
		Headers: t.mapping("headers"), Protocols: t.texts("protocols"), Send: t.texts("send"), Resume: t.text("resume"),
		Topics: t.texts("topics"), Mailbox: t.text("mailbox"),
		Tool: t.text("tool"), Arguments: t.object("arguments"), Every: Interval(t.scalar("every")),
	}
	takes := sourceKeys(s.Type)
	for _, key := range t.node.keys {
		if len(takes) > 0 && key != "name" && key != "type" && slices.Contains(t.known, key) && !slices.Contains(takes, key) {
			t.problem(key, "a source of type %s has no %s; it takes %s", s.Type, key, strings.Join(takes, ", "))
		}
	}
	if s.Type == Poll {
		s.Every = cmp.Or(s.Every, "1m")
	}
	return s
}

func (c checker) source(at string, s Source) {
	if !isWord(s.Name, "-_") {
		c.report(at+".name", "%q is not a source's name; use letters, digits, hyphens and underscores", s.Name)
	}
	c.words(at, s.Texts()...)
	switch s.Type {
	case Poll:
		if c.interval(at+".every", s.Every); s.Tool == "" {
			c.report(at+".tool", "the source %q has no tool; name one of the plugin's own", s.Name)
		} else if !c.Allow.Has(capability.AgentsTools) {
			c.report(at+".tool", `only a tool that is served can be polled; add "tools" to agents under [allow]`)
		}
	case WebSocket, MQTT, IMAP:
		c.connection(at, s)
	default:
		c.report(at+".type", "%q is not a type of source; use websocket, mqtt, imap or poll", s.Type)
	}
}

func (c checker) connection(at string, s Source) {
	if s.Type == MQTT && len(s.Topics) == 0 {
		c.report(at+".topics", `the source %q has no topics; name some, as in topics = "alerts/#"`, s.Name)
	}
	if s.Resume != "" && s.IDField == "" {
		c.report(at+".resume", "resume needs the id of the last message; say where that is with id_field")
	}
	if len(SettingsUsed(s.URL)) > 0 {
		return // the person chooses the host, and grants it
	}
	if endpoint, err := s.Endpoint(); err != nil {
		c.report(at+".url", "the source %q: %v", s.Name, err)
	} else if !c.Allow.CoversHost(endpoint.Address) {
		c.report(at+".url", "the host %q is not allowed; add it to net under [allow]", endpoint.Address)
	}
}
