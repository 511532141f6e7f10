package egress

import (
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

// Remember saves this process's proxy and certificate variables in a file. If it has none, the file is removed.
func Remember(file string) error {
	variables := map[string]string{}
	for _, name := range slices.Concat(proxyVariables, []string{"NO_PROXY", "no_proxy"}) {
		variables[name] = os.Getenv(name)
	}
	for _, name := range slices.Concat(BundleVariables, []string{NodeVariable, "SSL_CERT_DIR"}) {
		paths := filepath.SplitList(os.Getenv(name))
		for i, path := range paths {
			paths[i], _ = filepath.Abs(path)
		}
		variables[name] = strings.Join(paths, string(filepath.ListSeparator))
	}
	maps.DeleteFunc(variables, func(_, value string) bool { return value == "" })
	if len(variables) == 0 {
		if err := os.Remove(file); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	text, _ := json.Marshal(variables)
	return maybe.WriteFile(file, text, 0o600) // a proxy's URL may hold a password
}

// Recall sets the remembered variables that this process lacks. If it has a proxy of its own, it
// takes none of the proxy's variables. Call it before the first use of [Default].
func Recall(file string) error {
	var variables map[string]string
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		err = json.Unmarshal(text, &variables)
	}
	if err != nil {
		return fmt.Errorf("read your proxy and certificates from %s: %w; run `paddock doctor` to write it anew", file, err)
	}
	hasProxy := slices.ContainsFunc(proxyVariables, func(name string) bool { return os.Getenv(name) != "" })
	for name, value := range variables {
		if os.Getenv(name) == "" && (!hasProxy || !strings.HasSuffix(strings.ToUpper(name), "_PROXY")) {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}
