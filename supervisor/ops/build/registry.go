package build

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/net/http/httpproxy"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"paddock/manifest/launcher"
)

// A Person is whoever's configuration says where packages come from.
type Person struct {
	Home    string
	Environ []string
}

func (p Person) getenv(names ...string) string {
	for _, name := range names {
		for _, pair := range p.Environ {
			if value, ok := strings.CutPrefix(pair, name+"="); ok && value != "" {
				return value
			}
		}
	}
	return ""
}

// A registry is the part of a person's configuration that an installer is given.
type registry struct {
	env     []string
	tokens  string   // lines of an .npmrc
	files   []string // certificates, and local folders of packages
	hosts   []string
	secrets []string // the credentials within env and tokens, as they are written there
	// unclear is set if the configuration cannot be read. The public registry's packages of the same names are no substitute.
	unclear error
}

func (p Person) registry(ecosystem launcher.Ecosystem) registry {
	if ecosystem == launcher.PyPI {
		return p.pythonRegistry()
	}
	return p.npmRegistry()
}

// anonymous returns r without the credentials of the registry or the proxy.
func (r registry) anonymous() registry {
	env := slices.Clone(r.env)
	for i := range env {
		for _, secret := range r.secrets {
			env[i] = strings.NewReplacer("//"+secret+"@", "//", "="+secret+"@", "=").Replace(env[i])
		}
	}
	r.env, r.tokens, r.secrets = env, "", nil
	return r
}

// with joins two registries that have no credentials.
func (r registry) with(other registry) registry {
	env := slices.Concat(r.env, other.env)
	slices.Sort(env)
	return registry{
		env: slices.Compact(env), files: slices.Concat(r.files, other.files), hosts: slices.Concat(r.hosts, other.hosts),
		unclear: cmp.Or(r.unclear, other.unclear),
	}
}

func (r registry) mask(text string) string {
	for _, secret := range r.secrets {
		text = strings.ReplaceAll(text, secret, "****")
	}
	return text
}

func (r *registry) set(name, value string) {
	if value != "" {
		r.env = append(r.env, name+"="+value)
	}
}

// read lets the installer read a file that the person's configuration names.
func (r *registry) read(path string) {
	if target, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(path) {
		r.files = append(r.files, target)
	}
}

// conceal notes the user name and password in an address, which for a proxy need not have a scheme.
func (r *registry) conceal(address string) {
	if _, rest, ok := strings.Cut(address, "//"); ok {
		address = rest
	}
	authority, _, _ := strings.Cut(address, "/")
	if at := strings.LastIndexByte(authority, '@'); at > 0 {
		r.secrets = append(r.secrets, authority[:at])
	}
}

// reach lets the installer reach an address, or the proxy that the person has for it.
func (r *registry) reach(address string, proxy httpproxy.Config) {
	to, err := url.Parse(address)
	if err != nil || to.Host == "" {
		r.read(strings.TrimPrefix(address, "file://"))
		return
	}
	r.conceal(address)
	if through, _ := proxy.ProxyFunc()(to); through != nil { // the installer reports a bad proxy itself
		to = through
	}
	host := to.Host
	if to.Port() == "" && to.Scheme == "http" {
		host = net.JoinHostPort(to.Hostname(), "80")
	}
	r.hosts = append(r.hosts, host)
}

// connection returns what every installer is given: the person's proxy and certificates.
func (p Person) connection() (registry, httpproxy.Config) {
	var r registry
	for _, name := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"} {
		r.set(name, p.getenv(name))
		r.read(p.getenv(name))
	}
	proxy := func(name string) string {
		value := p.getenv(name, strings.ToLower(name))
		r.conceal(value)
		r.set(name, value)
		r.set(strings.ToLower(name), value)
		return value
	}
	config := httpproxy.Config{HTTPProxy: proxy("HTTP_PROXY"), HTTPSProxy: proxy("HTTPS_PROXY"), NoProxy: proxy("NO_PROXY")}
	return r, config
}

const publicNPM = "https://" + launcher.PublicNPM + "/"

func (p Person) npmRegistry() registry {
	r, proxy := p.connection()
	config := p.npmConfig()
	proxy.HTTPProxy = cmp.Or(config["proxy"], proxy.HTTPProxy)
	proxy.HTTPSProxy = cmp.Or(config["https-proxy"], config["proxy"], proxy.HTTPSProxy)
	proxy.NoProxy = cmp.Or(config["noproxy"], proxy.NoProxy)
	r.conceal(config["proxy"])
	r.conceal(config["https-proxy"])
	r.read(config["cafile"])
	var registries []string
	for _, key := range slices.Sorted(maps.Keys(config)) {
		switch {
		case key == "registry" || key[0] == '@' && strings.HasSuffix(key, ":registry"):
			r.reach(config[key], proxy)
			registries = append(registries, config[key])
		case !slices.Contains([]string{"proxy", "https-proxy", "noproxy", "cafile", "ca", "strict-ssl", "ignore-scripts", "before", "min-release-age"}, key):
			continue
		}
		r.set("npm_config_"+strings.Replace(key, "https-proxy", "https_proxy", 1), config[key])
	}
	if config["registry"] == "" { // npm is not told so, in case its own prefix names another
		r.reach(publicNPM, proxy)
		registries = append(registries, publicNPM)
	}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if scope, err := url.Parse(key[:max(0, strings.LastIndexByte(key, ':'))]); err == nil && scope.Host != "" &&
			slices.ContainsFunc(registries, func(address string) bool { return strings.Contains(address+"/", "//"+scope.Host+"/") }) {
			r.tokens, r.secrets = r.tokens+key+"="+config[key]+"\n", append(r.secrets, config[key])
		}
	}
	return r
}

// npmConfig reads npm's configuration, but not a project's, which is the workspace's business.
func (p Person) npmConfig() map[string]string {
	config := map[string]string{}
	global := cmp.Or(p.getenv("npm_config_globalconfig", "NPM_CONFIG_GLOBALCONFIG"), "/etc/npmrc")
	for _, file := range []string{global, cmp.Or(p.getenv("npm_config_userconfig", "NPM_CONFIG_USERCONFIG"), filepath.Join(p.Home, ".npmrc"))} {
		for key, value := range readINI(file) {
			if config[key] = value; strings.Contains(value, "${") {
				config[key] = os.Expand(value, func(name string) string { return p.getenv(name) })
			}
		}
	}
	for _, pair := range p.Environ {
		name, value, _ := strings.Cut(pair, "=")
		if key, ok := strings.CutPrefix(strings.ToLower(name), "npm_config_"); ok && key != "" && value != "" {
			config[strings.ReplaceAll(key, "_", "-")] = value
		}
	}
	maps.DeleteFunc(config, func(_, value string) bool { return value == "" })
	return config
}

// readConfig returns nothing for a file that cannot be read, as the installers themselves do.
func readConfig(file string) []byte {
	text, _ := os.ReadFile(file)
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return text
}

// readINI reads the keys of every section together.
func readINI(file string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(string(readConfig(file))) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok && key != "" && !strings.ContainsAny(key[:1], "#;") {
			values[strings.TrimSpace(key)] = strings.Trim(strings.TrimSpace(value), `"'`)
		}
	}
	return values
}

// pythonRegistry takes uv's indexes or, where it has none, pip's.
func (p Person) pythonRegistry() registry {
	r, proxy := p.connection()
	folder := cmp.Or(p.getenv("XDG_CONFIG_HOME"), filepath.Join(p.Home, ".config"))
	first, extra, err := uvIndexes(cmp.Or(p.getenv("UV_CONFIG_FILE"), filepath.Join(folder, "uv/uv.toml")), "/etc/uv/uv.toml")
	r.unclear = err
	pip := map[string]string{}
	for _, file := range []string{"/etc/pip.conf", filepath.Join(p.Home, ".pip/pip.conf"), filepath.Join(folder, "pip/pip.conf"), p.getenv("PIP_CONFIG_FILE")} {
		maps.Copy(pip, readINI(file))
	}
	first = cmp.Or(p.getenv("UV_DEFAULT_INDEX", "UV_INDEX_URL"), first, p.getenv("PIP_INDEX_URL"), pip["index-url"], "https://"+launcher.PublicPyPI+"/simple")
	extra = append(strings.Fields(p.getenv("UV_INDEX")+" "+p.getenv("UV_EXTRA_INDEX_URL")), extra...)
	if len(extra) == 0 {
		extra = strings.Fields(cmp.Or(p.getenv("PIP_EXTRA_INDEX_URL"), pip["extra-index-url"]))
	}
	indexes := append([]string{first}, extra...)
	for i, index := range indexes {
		if name, address, named := strings.Cut(index, "="); named && !strings.Contains(name, "/") {
			indexes[i] = address
		}
		if r.reach(indexes[i], proxy); strings.Contains(index, "//"+launcher.PublicPyPI+"/") {
			r.reach("https://"+launcher.PublicPyPIFiles, proxy)
		}
	}
	r.set("UV_DEFAULT_INDEX", indexes[0])
	r.set("PIP_INDEX_URL", indexes[0])
	r.set("UV_INDEX", strings.Join(indexes[1:], " "))
	r.set("PIP_EXTRA_INDEX_URL", strings.Join(indexes[1:], " "))
	r.set("UV_LINK_MODE", "copy")
	for _, name := range []string{"UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_INSECURE_HOST", "UV_EXCLUDE_NEWER"} {
		r.set(name, p.getenv(name))
	}
	return r
}

// uvIndexes reads the default index, of the first file that has one, and the others.
func uvIndexes(files ...string) (first string, extra []string, err error) {
	for _, file := range files {
		var config struct {
			IndexURL string   `toml:"index-url"`
			Extra    []string `toml:"extra-index-url"`
			Pip      struct {
				IndexURL string `toml:"index-url"`
			}
			Index []struct {
				URL               string
				Default, Explicit bool
			}
		}
		if err := toml.Unmarshal(readConfig(file), &config); err != nil {
			return "", nil, fmt.Errorf("%s cannot be read (%w), so your index is unknown; mend it", file, err)
		}
		first, extra = cmp.Or(first, config.IndexURL, config.Pip.IndexURL), append(extra, config.Extra...)
		for _, index := range config.Index {
			if index.Default {
				first = cmp.Or(first, index.URL)
			} else if !index.Explicit {
				extra = append(extra, index.URL)
			}
		}
	}
	return first, extra, nil
}

func (p Person) goRegistry() registry {
	r, proxy := p.connection()
	proxies := cmp.Or(p.getenv("GOPROXY"), "https://"+launcher.PublicGo)
	for address := range strings.FieldsFuncSeq(proxies+",https://"+launcher.PublicGoSums, func(r rune) bool { return r == ',' || r == '|' }) {
		r.reach(address, proxy)
	}
	r.set("GOPROXY", proxies)
	r.set("GONOSUMDB", p.getenv("GONOSUMDB", "GOPRIVATE"))
	r.set("GOSUMDB", p.getenv("GOSUMDB"))
	return r.anonymous()
}
