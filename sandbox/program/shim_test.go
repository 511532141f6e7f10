package program

import (
	"strings"
	"testing"
)

// The acceptance tests run the real mise and rbenv. Here the managers are scripts.
func TestShims(t *testing.T) {
	const (
		manager = "#!/bin/sh\n[ \"$1\" = which ] && read v <.version && echo \"${PYENV_ROOT:-~}/$v/bin/$2\"\n"
		pyenv   = "#!/usr/bin/env bash\nexport PYENV_ROOT=\"~/.pyenv\"\nexec \"~/.pyenv/libexec/pyenv\" exec \"$program\" \"$@\"\n"
		asdf    = "#!/usr/bin/env bash\n# asdf-plugin: x 1\nexec asdf exec \"x\" \"$@\"\n"
	)
	for about, test := range map[string]struct {
		name, want string
		files      files
	}{
		"pyenv, off PATH": {"~/.pyenv/shims/x", ".pyenv/v1/bin/x", files{".pyenv/shims/x": pyenv, ".pyenv/libexec/pyenv": manager, ".pyenv/v1/bin/x": binary}},
		"asdf":            {"~/.asdf/shims/x", "v1/bin/x", files{".asdf/shims/x": asdf, "last/asdf": manager}},
		"Volta":           {"x", "v1/bin/x", files{"last/x": "-> volta-shim", "last/volta-shim": binary, "last/volta": manager}},
		"rustup":          {"x", "v1/bin/x", files{"last/x": "-> rustup", "last/rustup": manager}},
		"no answer":       {"x", `rustup does not say which x to run (it said "no toolchain")`, files{"last/x": "-> rustup", "last/rustup": "#!/bin/sh\necho no toolchain >&2; exit 1"}},
		"a project's own": {"./shims/x", "not on your PATH", files{"work/shims/x": "-> mise", "work/shims/mise": "#!/bin/sh\n: >~/ran\n"}},
	} {
		t.Run(about, func(t *testing.T) {
			test.files["work/.version"], test.files["v1/bin/x"] = "v1\n", binary
			f := newFinder(t, test.files)
			p, err := f.Find(test.name)
			if f.short(p.Path) != test.want && (err == nil || !strings.Contains(err.Error(), test.want)) {
				t.Errorf("got %q, %v; want %q", p.Path, err, test.want)
			}
			if exists(f.Home, "ran") {
				t.Error("a project's program ran unconfined")
			}
		})
	}
}
