package needs

import (
	"bytes"
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/bounded"
)

// maxCode is how many bytes of one server's code are read.
const maxCode = 128 << 20

// Topics returns the words of a server's names that say what it is for.
func Topics(names ...string) (topics []string) {
	filler := strings.Fields("mcp server modelcontextprotocol api cli node python python3 index main dist tools developer official latest")
	for _, name := range names {
		for word := range strings.SplitSeq(manifest.NormalName(name), "-") {
			if len(word) >= 3 && !slices.Contains(filler, word) && !slices.Contains(topics, word) {
				topics = append(topics, word)
			}
		}
	}
	return topics
}

// Script returns the first of a runtime's arguments that is a file of code, if there is one.
func Script(args []string) string {
	for _, arg := range args {
		if slices.Contains(strings.Fields(".js .mjs .cjs .ts .py .sh .jar"), filepath.Ext(arg)) && !strings.ContainsAny(arg, "=:") {
			return arg
		}
	}
	return ""
}

// IsTokenOf reports whether a secret's name fits a server: it has one of these topics, or names no service at all.
func IsTokenOf(key string, topics []string) bool {
	general := strings.Fields("key apikey token access auth authorization bearer personal pat bot user")
	words := slices.DeleteFunc(Topics(key), func(word string) bool { return slices.Contains(general, word) })
	return len(words) == 0 || slices.ContainsFunc(words, func(word string) bool {
		return slices.ContainsFunc(topics, func(topic string) bool { return strings.Contains(topic, word) })
	})
}

// readCode visits the code at some paths, in their order, until visit returns false. Within each, files whose paths
// have a topic go first, since a server's own package lies among its dependencies. Those count as its own.
func readCode(roots, topics []string, visit func(code []byte, own bool) bool) {
	left := maxCode
	for _, root := range roots {
		var files [2][]string
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil: // what cannot be read proposes nothing
			case entry.IsDir() && slices.Contains([]string{".git", "test", "tests", "examples", "docs"}, entry.Name()):
				return fs.SkipDir
			case !entry.Type().IsRegular() || path != root && !isCode(path):
			case strings.HasPrefix(entry.Name(), "package") && filepath.Ext(path) == ".json": // its addresses are its makers' own
			case path == root || slices.ContainsFunc(topics, func(topic string) bool { return strings.Contains(path[len(root):], topic) }):
				files[0] = append(files[0], path)
			default:
				files[1] = append(files[1], path)
			}
			return nil
		})
		for i, path := range slices.Concat(files[:]...) {
			code, _ := bounded.ReadFile(path, left)
			if left -= len(code); !visit(code, i < len(files[0])) || left == 0 {
				return
			}
		}
	}
}

// isCode also counts the compiled programs that packages carry in a bin folder.
func isCode(path string) bool {
	kind := filepath.Ext(path)
	return slices.Contains([]string{".js", ".mjs", ".cjs", ".py", ".json"}, kind) || kind == "" && filepath.Base(filepath.Dir(path)) == "bin"
}

// startsProgram matches the start of the arguments with which JavaScript or Python starts a program, and has its name.
var startsProgram = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\w*\(\s*\[?\s*["'` + "`" + `]([a-z][\w-]+)["' ` + "`]")
})

// ProgramsInCode returns the names of the programs that a server's own code starts, and that are named after a topic,
// as kubectl is after kubernetes. Its main job seldom needs the others.
func ProgramsInCode(roots, topics []string) (names []string) {
	readCode(roots, topics, func(code []byte, own bool) bool {
		for _, call := range []string{"exec", "spawn", "subprocess."} {
			for _, rest := range bytes.Split(code, []byte(call))[1:] {
				if match := startsProgram().FindSubmatch(rest); own && match != nil && !slices.Contains(names, string(match[1])) {
					names = append(names, string(match[1]))
				}
			}
		}
		return own
	})
	return slices.DeleteFunc(names, func(name string) bool {
		return !slices.ContainsFunc(topics, func(topic string) bool { return strings.Contains(name, topic[:min(len(topic), 4)]) })
	})
}

// HostInCode returns the host that a server most likely calls, if its code has one: of those in its https:// strings
// that are named after a topic and look like an API's, the most frequent. One at api. goes first, and then a bare domain.
func HostInCode(roots, topics []string) capability.Set {
	counts := map[string]int{}
	readCode(roots, topics, func(code []byte, _ bool) bool {
		for rest := range bytes.SplitSeq(code, []byte("https://")) {
			end := bytes.IndexFunc(rest, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '.' && r != '-' })
			if end <= 0 || !strings.ContainsRune("/\"'`", rune(rest[end])) {
				continue
			}
			host := string(rest[:end])
			if isAbout(host, topics) && (strings.HasPrefix(host, "api.") || strings.HasPrefix(host, "mcp.") || bytes.HasPrefix(rest[end:], []byte("/api/"))) {
				counts[host]++
			}
		}
		return true
	})
	rank := func(host string) int { // mcp. is often just where its makers host this same server
		return slices.Index([]bool{strings.HasPrefix(host, "api."), strings.Count(host, ".") == 1, strings.HasPrefix(host, "mcp."), true}, true)
	}
	ranked := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(rank(a)-rank(b), counts[b]-counts[a], cmp.Compare(a, b)) })
	if len(ranked) == 0 {
		return nil
	}
	return Hosts([]Word{{Value: "https://" + ranked[0]}})
}

// isAbout reports whether a host is a service whose domain is named after a topic.
func isAbout(host string, topics []string) bool {
	labels := strings.Split(host, ".")
	pages := strings.Fields("docs doc developer developers help support blog status learn www dashboard console cdn static example test staging dev ingest telemetry analytics")
	if len(labels) < 2 || slices.ContainsFunc(labels[:len(labels)-2], func(label string) bool { return slices.Contains(pages, label) }) {
		return false
	}
	domain := labels[len(labels)-2]
	return slices.ContainsFunc(topics, func(topic string) bool {
		return topic == domain || len(domain) >= 5 && strings.HasPrefix(topic, domain)
	})
}

// A Login is a file or folder of credentials that a kind of server looks for in its home folder.
type Login struct {
	Path   string // within the home folder
	topics string
	marks  string // one of which stands in the code of a server that reads it
}

var logins = [...]Login{
	{".kube/config", "kubernetes kubectl kube k8s helm", "KUBECONFIG .kube"},
	{".aws", "aws awslabs", "AWS_PROFILE"},
	{".azure", "azure", "AzureCliCredential"},
	{".config/gcloud", "gcloud gcp bigquery", "application_default_credentials"},
	{".mcp-auth", "remote", ".mcp-auth"},
}

// Logins returns those in a home folder that a server with these topics may read. A folder such as ~/.gmail-mcp counts too.
func Logins(home string, topics []string) (found []Login) {
	candidates := logins[:]
	for _, topic := range topics {
		for _, name := range []string{topic + "-mcp", "mcp-" + topic} {
			candidates = append(slices.Clip(candidates), Login{"." + name, topic, name}, Login{".config/" + name, topic, name})
		}
	}
	for _, l := range candidates {
		_, err := os.Stat(filepath.Join(home, l.Path))
		if err == nil && slices.ContainsFunc(strings.Fields(l.topics), func(topic string) bool { return slices.Contains(topics, topic) }) {
			found = append(found, l)
		}
	}
	return found
}

// IsLogin reports whether a path within the home folder belongs to a login of which a server may be given a copy.
func IsLogin(path string) bool {
	return slices.ContainsFunc(logins[:], func(l Login) bool {
		return strings.HasPrefix(path+"/", strings.TrimSuffix(l.Path, "/config")+"/")
	}) && filepath.IsLocal(path) && filepath.Clean(path) == path
}

// InCode reports whether a server's code looks for the login.
func (l Login) InCode(roots, topics []string) (found bool) {
	readCode(roots, topics, func(code []byte, _ bool) bool {
		found = slices.ContainsFunc(strings.Fields(l.marks), func(mark string) bool { return bytes.Contains(code, []byte(mark)) })
		return !found
	})
	return found
}

// ClusterHost returns the host in a kubeconfig that names just one. With more, the first call shows which is meant.
func ClusterHost(kubeconfig []byte) capability.Set {
	var servers []Word
	for _, match := range regexp.MustCompile(`(?m)(?:^\s*server|"server"): *"?([^\s"]+)`).FindAllSubmatch(kubeconfig, -1) { // YAML or JSON
		servers = append(servers, Word{Value: string(match[1])})
	}
	if hosts := Hosts(servers); len(hosts) == 1 {
		return hosts
	}
	return nil
}
