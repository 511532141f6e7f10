// Package needs works out what a server will need before it has run: from its command and variables, and from its code.
//
// Start with [Hosts] and [Database], which read what the person wrote. [HostInCode] and [Login] read what the server's
// author wrote, so their results are for a person to judge.
package needs

import (
	"cmp"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"paddock/capability"
)

// A Word is one of a server's arguments or variables, with the flag or name that it is given as.
type Word struct{ Label, Value string }

type patternSet struct {
	url       *regexp.Regexp // its scheme, and its hosts with their ports
	driver    *regexp.Regexp // the address in a Go driver's user@tcp(host:port)/db
	keyword   *regexp.Regexp // the host in a connection string of keywords
	port      *regexp.Regexp // and its port
	hostLabel *regexp.Regexp // what stands before "host" in a flag or variable
	notPeer   *regexp.Regexp // a label whose address the server does not connect to
}

var patterns = sync.OnceValue(func() patternSet {
	const address = `(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d+)?`
	return patternSet{
		url:       regexp.MustCompile(`([a-z][a-z0-9+]*)://(?:[^\s/]*@|[^\s/:]*:[^\s\d][^\s@]*@)?(` + address + `(?:,` + address + `)*)(?:$|[\s/?#;"'])`),
		driver:    regexp.MustCompile(`@tcp\((` + address + `)\)`),
		keyword:   regexp.MustCompile(`(?i)(?:^|[; ])(host|server|data source) *= *(?:tcp:)?([\w.-]+)(?:[,:](\d+))?(?:[; ]|$)`),
		port:      regexp.MustCompile(`(?i)(?:^|[; ])port *= *(\d+)`),
		hostLabel: regexp.MustCompile(`(?i)^(.*?)(?:host|hostname)$`),
		notPeer:   regexp.MustCompile(`(?i)proxy|redirect|callback|origin|scope|audience|allowed|block|deny|exclude|listen|bind`),
	}
})

// usualPorts are by a URL's scheme, or by the start of a variable's name.
var usualPorts = [...]struct{ names, port string }{
	{"http ws", "80"}, {"postgres postgresql pg", "5432"}, {"mysql mariadb", "3306"}, {"redis rediss valkey", "6379"},
	{"mongodb mongo", "27017"}, {"sqlserver mssql", "1433"}, {"bolt neo4j", "7687"}, {"amqp", "5672"}, {"amqps", "5671"},
	{"mqtt", "1883"}, {"mqtts", "8883"}, {"nats", "4222"},
}

func usualPort(name string) string {
	for _, usual := range usualPorts {
		if slices.Contains(strings.Fields(usual.names), strings.ToLower(strings.Trim(name, "-_"))) {
			return usual.port
		}
	}
	return ""
}

// Hosts returns the hosts that words name: in URLs, in connection strings, and as in PGHOST with PGPORT. It leaves out
// those that Paddock never suggests.
func Hosts(words []Word) (hosts capability.Set) {
	p := patterns()
	add := func(address, port string) {
		if _, _, err := net.SplitHostPort(address); err != nil && port != "" {
			address += ":" + port
		}
		if host, err := capability.ParseHost(address); err == nil && isSuggested(capability.Net(host)) {
			hosts = hosts.With(capability.Net(host))
		}
	}
	for _, w := range slices.DeleteFunc(slices.Clone(words), func(w Word) bool { return p.notPeer.MatchString(w.Label) }) {
		for _, match := range p.url.FindAllStringSubmatch(w.Value, -1) {
			scheme, variant, _ := strings.Cut(match[1], "+")
			for address := range strings.SplitSeq(match[2], ",") {
				_, domain, _ := strings.Cut(address, ".")
				switch {
				case slices.Contains([]string{"file", "sqlite", "duckdb", "unix", "s3", "gs"}, scheme): // these name no host
				case variant == "srv" && strings.Contains(domain, "."): // its members are named in DNS, beside it
					add("*."+domain, usualPort(scheme))
				case scheme == "https" && address == "localhost":
					add(address, "443")
				default:
					add(address, usualPort(scheme))
				}
			}
		}
		if match := p.driver.FindStringSubmatch(w.Value); match != nil {
			add(match[1], usualPort("mysql"))
		}
		if match := p.keyword.FindStringSubmatch(w.Value); match != nil && strings.Count(w.Value, "=") > 1 && !IsDatabase(match[2]) {
			port := append(p.port.FindStringSubmatch(w.Value), "", "")[1]
			add(match[2], cmp.Or(match[3], port, usualPort(map[bool]string{true: "pg", false: "mssql"}[strings.EqualFold(match[1], "host")])))
		}
		// A plain --host or HOST may as well be where the server listens.
		if match := p.hostLabel.FindStringSubmatch(w.Label); match != nil && (strings.Trim(match[1], "-") != "" || isRemoteName(w.Value)) {
			add(w.Value, cmp.Or(valueOf(words, match[1]+"port"), usualPort(match[1])))
		}
	}
	return hosts
}

func isSuggested(c capability.Capability) bool {
	_, isHost := c.Host()
	return isHost && c.Sensitive() == ""
}

func isRemoteName(host string) bool { return strings.Contains(host, ".") && net.ParseIP(host) == nil }

func valueOf(words []Word, label string) string {
	if i := slices.IndexFunc(words, func(w Word) bool { return strings.EqualFold(w.Label, label) }); i >= 0 {
		return words[i].Value
	}
	return ""
}

// IsDatabase reports whether a file's name is that of a SQLite or DuckDB database.
func IsDatabase(path string) bool {
	return slices.Contains([]string{".db", ".db3", ".sqlite", ".sqlite3", ".duckdb"}, strings.ToLower(filepath.Ext(path)))
}

// Journals returns the files that a database makes beside itself. Any other file has none.
func Journals(path string) []string {
	if !IsDatabase(path) {
		return nil
	}
	return []string{path + "-journal", path + "-wal", path + "-shm", path + ".wal"}
}

// Database returns the paths that a value may mean by a database file, the likelier first. Drivers disagree on
// whether sqlite:///a/b.db is absolute.
func Database(value string) []string {
	value, _, _ = strings.Cut(strings.TrimPrefix(value, "jdbc:"), "?")
	if !IsDatabase(value) {
		return nil
	}
	switch scheme, path, hasScheme := strings.Cut(value, ":"); {
	case !hasScheme:
		return []string{value}
	case !slices.Contains([]string{"file", "sqlite", "sqlite3", "duckdb"}, scheme):
		return nil
	case strings.HasPrefix(path, "///"):
		return []string{path[2:], path[3:]}
	default:
		return []string{strings.TrimPrefix(path, "//")}
	}
}

// ReadOnly reports whether words ask the server to change nothing.
func ReadOnly(words []Word) bool {
	return slices.ContainsFunc(words, func(w Word) bool {
		text := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(w.Label + " " + w.Value))
		return strings.HasSuffix(text, " readonly") || strings.HasSuffix(text, "readonly true") || strings.HasSuffix(text, "readonly 1") || strings.HasSuffix(text, "mode=ro")
	})
}
