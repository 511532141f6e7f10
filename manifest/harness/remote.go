package harness

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"paddock/manifest"
	"paddock/manifest/launcher"
)

// A Remote is how an entry reaches a server at a URL.
type Remote struct {
	URL     string
	Headers map[string]string
	// EnvHeaders are further ones, whose ${NAME} is filled in from the environment as Claude Code would, in any harness.
	EnvHeaders map[string]string
	SignIn     SignIn
	// Unfit is a key by which the harness proves itself in a way that Paddock cannot.
	Unfit string
}

// A SignIn is what an entry says about signing in. The zero value says nothing.
type SignIn struct {
	ClientID, Secret, Redirect string
	Scopes                     string // separated by spaces
}

// remoteKeys are those that [Harness.remote] reads.
func (h Harness) remoteKeys() string {
	if h == Codex {
		return "url http_headers env_http_headers bearer_token_env_var oauth scopes"
	}
	return "url httpUrl serverUrl headers oauth auth authProviderType"
}

// remote reads an entry's address, if the harness would use that and not a command.
func (h Harness) remote(fields table) (r Remote) {
	kind := text(fields["type"])
	if fields["command"] != nil && h != Gemini && !slices.Contains([]string{"http", "sse", "remote"}, kind) {
		return r
	}
	r.URL = strings.TrimSpace(cmp.Or(text(fields["httpUrl"]), text(fields["url"]), text(fields["serverUrl"])))
	r.Headers, r.EnvHeaders = fields.at("headers").texts(), map[string]string{}
	if h == Codex {
		r.Headers = fields.at("http_headers").texts()
		for name, variable := range fields.at("env_http_headers").texts() {
			r.EnvHeaders[name] = "${" + variable + ":-}"
		}
		if variable := text(fields["bearer_token_env_var"]); variable != "" {
			r.EnvHeaders["Authorization"] = "Bearer ${" + variable + "}"
		}
	}
	r.SignIn = readSignIn(table{"scopes": fields["scopes"]}.merged(fields.at("oauth").merged(fields.at("auth"))))
	for _, key := range []string{"headersHelper", "http_headers_helper", "authProviderType", "oauth_resource"} {
		if value := text(fields[key]); value != "" && value != "dynamic_discovery" && value != r.URL {
			r.Unfit = key
		}
	}
	return r
}

// readSignIn takes each harness's spelling of a key: clientId, client_id or CLIENT_ID.
func readSignIn(fields table) (in SignIn) {
	for key, value := range fields {
		switch written := strings.Join(append(texts(value), text(value)), " "); strings.ToLower(strings.ReplaceAll(key, "_", "")) {
		case "clientid":
			in.ClientID = text(value)
		case "clientsecret":
			in.Secret = text(value)
		case "scope", "scopes":
			in.Scopes = cmp.Or(strings.TrimSpace(written), in.Scopes)
		case "redirecturi", "callbackurl": // with no port, any will do
			in.Redirect = strings.Replace(text(value), "//127.0.0.1/", "//127.0.0.1:0/", 1)
		case "callbackport":
			in.Redirect = cmp.Or(in.Redirect, "http://localhost:"+text(value)+"/callback")
		}
	}
	return in
}

// Direct returns an entry that runs mcp-remote with the server behind that as its Remote. It returns any other entry as
// it is, and so one with a flag that only mcp-remote can honour.
func (e Entry) Direct() Entry {
	args, ok := e.proxyArguments()
	if !ok {
		return e
	}
	direct := e
	direct.Remote = Remote{Headers: map[string]string{}, EnvHeaders: map[string]string{}}
	unused := maps.Clone(e.Env)
	for ; len(args) > 0; args = args[1:] {
		switch arg := args[0]; {
		case slices.Contains(strings.Fields("--allow-http --debug --silent --enable-proxy --ipv4 --keep-alive --no-oauth"), arg):
		case !strings.HasPrefix(arg, "-"): // the address, and then the port of its own callback
			direct.URL = cmp.Or(direct.URL, arg)
		case len(args) < 2:
			return e
		case slices.Contains(strings.Fields("--transport --protocol --host --auth-timeout --connect-timeout --body-timeout --headers-timeout --ping-interval"), arg):
			args = args[1:]
		case arg == "--ignore-tool":
			direct.ignored, args = append(direct.ignored, args[1]), args[1:]
		case arg == "--header":
			direct.addHeader(args[1], unused)
			args = args[1:]
		default:
			return e
		}
	}
	if direct.URL == "" {
		return e
	}
	direct.Unknown = slices.Concat(e.Unknown, slices.DeleteFunc(slices.Sorted(maps.Keys(unused)), func(name string) bool { return name == "PATH" || IsProxy(name) }))
	return direct
}

// proxyArguments returns the arguments that an entry gives to mcp-remote, if it runs that.
func (e Entry) proxyArguments() ([]string, bool) {
	const proxy = "mcp-remote"
	words := e.commandLine()
	if split, err := manifest.SplitCommand(e.Command); err == nil && len(split) > 1 && len(e.Args) == 0 {
		words = split
	}
	if launch, _ := launcher.Recognize(words); launch != nil && len(launch.Packages) == 1 {
		name, version, _ := strings.Cut(launch.Packages[0], "@")
		return launch.Args, launch.Ecosystem == launcher.NPM && name == proxy && !strings.Contains(version, ":") && cmp.Or(launch.Program, proxy) == proxy && e.EnvFile == ""
	}
	return words[1:], filepath.Base(words[0]) == proxy && e.EnvFile == ""
}

// addHeader fills in a header's ${NAME} as mcp-remote does: from the entry's variables, or else from the environment.
func (e *Entry) addHeader(line string, unused map[string]string) {
	name, value, _ := strings.Cut(line, ":")
	headers := e.Headers
	value = regexp.MustCompile(`\$\{\w+\}`).ReplaceAllStringFunc(value, func(written string) string {
		variable := written[2 : len(written)-1]
		if own, set := e.Env[variable]; set {
			delete(unused, variable)
			return own
		}
		headers = e.EnvHeaders
		return written
	})
	headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
}

// ignores reports whether mcp-remote hides a tool.
func (e Entry) ignores(tool string) bool {
	return slices.ContainsFunc(e.ignored, func(pattern string) bool { return matches(pattern, tool) })
}

// matches reports whether a text fits a pattern, in any case. A * stands for anything.
func matches(pattern, text string) bool {
	fits, _ := regexp.MatchString("(?i)^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", text) // one that is too long fits nothing
	return fits
}

// IsProxy reports whether a variable says which proxy to use.
func IsProxy(name string) bool {
	return slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}, strings.ToUpper(name))
}
