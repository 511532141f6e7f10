package egress

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"
)

// A harness may pass its servers almost no environment. So the commands that a person types
// save the variables that say how to reach the network, and a session takes them from there.

var proxyVariables = []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"}

// Saved holds the variables that were saved, by name.
type Saved map[string]string

// Load reads a file that [Remember] wrote. A missing file holds nothing.
func Load(file string) (Saved, error) {
	saved := Saved{}
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read your proxy and certificates from %s: %w; run `paddock doctor --forget-network` to write it anew", file, err)
	}
	return saved, nil
}

// Proxies returns the hosts and ports of the saved proxies, without their passwords.
func (s Saved) Proxies() (hosts []string) {
	for _, name := range proxyVariables {
		if proxy, err := parseProxy(s[name]); err == nil && !slices.Contains(hosts, proxy.Host) {
			hosts = append(hosts, proxy.Host)
		}
	}
	return hosts
}

// merged returns this process's variables, and the saved ones that it lacks. A proxy's
// variables belong together, so a process that has a proxy takes none of the saved ones.
func (s Saved) merged() Saved {
	merged := Saved{}
	hasProxy := slices.ContainsFunc(proxyVariables, func(name string) bool { return os.Getenv(name) != "" })
	for _, name := range slices.Concat(proxyVariables, []string{"NO_PROXY", "no_proxy"}) {
		if merged[name] = os.Getenv(name); !hasProxy {
			merged[name] = s[name]
		}
	}
	for _, name := range slices.Concat(BundleVariables, []string{NodeVariable, "SSL_CERT_DIR"}) {
		paths := filepath.SplitList(os.Getenv(name))
		for i, path := range paths {
			paths[i], _ = filepath.Abs(path)
		}
		merged[name] = cmp.Or(strings.Join(paths, string(filepath.ListSeparator)), s[name])
	}
	maps.DeleteFunc(merged, func(_, value string) bool { return value == "" })
	return merged
}

// Remember saves this process's proxy and certificate variables in a file, and keeps those that it lacks.
func Remember(file string) error {
	saved, err := Load(file)
	if merged := saved.merged(); err == nil && !maps.Equal(merged, saved) {
		text, _ := json.Marshal(merged)
		return maybe.WriteFile(file, text, 0o600) // a proxy's URL may hold a password
	}
	return err
}

// Recall sets the saved variables that this process lacks. Call it before the first use of [Default].
func Recall(file string) error {
	saved, err := Load(file)
	for name, value := range saved.merged() {
		if os.Getenv(name) == "" {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}
