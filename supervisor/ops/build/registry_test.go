package build

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"paddock/manifest/launcher"
)

func TestRegistryTakesOnlyWhatAnInstallerNeeds(t *testing.T) {
	tests := []struct {
		name       string
		ecosystem  launcher.Ecosystem
		file, text string
		environ    []string
		hosts      []string
		credential string // the installer has it, and a package's own code does not
	}{
		{name: "npm by default", ecosystem: launcher.NPM, hosts: []string{launcher.PublicNPM}},
		{
			name: "npm with a scope", ecosystem: launcher.NPM, file: ".npmrc", environ: []string{"T=right"},
			text:  "; mine\n@acme:registry = https://npm.acme.test/x/\n//npm.acme.test/x/:_authToken=${T}\n//other.test/:_authToken=unrelated\n",
			hosts: []string{"npm.acme.test", launcher.PublicNPM}, credential: "right",
		},
		{name: "npm through a proxy", ecosystem: launcher.NPM, environ: []string{"https_proxy=http://proxy.test:3128"}, hosts: []string{"proxy.test:3128"}},
		{
			name: "a proxy's password", ecosystem: launcher.NPM, environ: []string{"https_proxy=ada:made-up@proxy.test:3128"},
			hosts: []string{"proxy.test:3128"}, credential: "ada:made-up",
		},
		{
			name: "that of npm's own proxy", ecosystem: launcher.NPM, file: ".npmrc", text: "https-proxy=http://ada:made-up@proxy.test:3128\n",
			hosts: []string{"proxy.test:3128"}, credential: "ada:made-up",
		},
		{
			name: "npm past the proxy", ecosystem: launcher.NPM, hosts: []string{"inside.test:80"},
			environ: []string{"HTTP_PROXY=http://proxy.test", "NO_PROXY=inside.test", "NPM_CONFIG_REGISTRY=http://inside.test/"},
		},
		{
			name: "pip's index", ecosystem: launcher.PyPI, file: ".config/pip/pip.conf", text: "[global]\nindex-url = https://ada:p%40ss@py.test/simple\n",
			hosts: []string{"py.test"}, credential: "ada:p%40ss",
		},
		{
			name: "uv.toml as Windows saves it", ecosystem: launcher.PyPI, file: ".config/uv/uv.toml",
			text: "\ufeff[[index]]\r\nurl = \"https://uv.test/\"\r\ndefault = true\r\n", hosts: []string{"uv.test"},
		},
		{
			name: "uv's before pip's", ecosystem: launcher.PyPI, hosts: []string{"uv.test", "more.test"},
			environ: []string{"PIP_INDEX_URL=https://py.test/", "UV_DEFAULT_INDEX=https://uv.test/", "UV_INDEX=more=https://more.test/"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			own := t.TempDir()
			if file := filepath.Join(own, test.file); test.file != "" {
				if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
					t.Fatal(err)
				}
				if err := os.WriteFile(file, []byte(test.text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			r := Person{Home: own, Environ: append(test.environ, "API_KEY=unrelated", "npm_config_globalconfig="+os.DevNull)}.registry(test.ecosystem)
			if !slices.Equal(r.hosts, test.hosts) {
				t.Errorf("it reaches %q, want %q", r.hosts, test.hosts)
			}
			given := func(r registry) string { return strings.Join(r.env, "\n") + r.tokens }
			if all := given(r); strings.Contains(all, "unrelated") || !strings.Contains(all, test.credential) {
				t.Errorf("the installer is given:\n%s", all)
			}
			if all := given(r.anonymous()) + r.mask(given(r)); test.credential != "" && strings.Contains(all, test.credential) {
				t.Errorf("the credential leaks:\n%s", all)
			}
		})
	}
}
