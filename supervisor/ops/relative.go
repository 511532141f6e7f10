package ops

import (
	"path/filepath"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
)

// absoluteAt expands the "~/" or "${project}" that a path starts with, and leaves any other as it is.
func absoluteAt(path string, at project.Place) string {
	if strings.HasPrefix(path, "~/") {
		return state.Absolute(path)
	}
	return project.Absolute(path, at.Checkout)
}

// AbsoluteGrant returns a capability with its path or program as it is in a place.
func AbsoluteGrant(c capability.Capability, at project.Place) capability.Capability {
	return plugin.MapGrant(c, func(path string) string { return absoluteAt(path, at) })
}

// relativeGrant spells a path as the plugin already does, or else relative to the plugin's project if it lies there.
func relativeGrant(p *plugin.Plugin, c capability.Capability) capability.Capability {
	if p.Manifest.Allow.Has(c) || p.Added.Has(c) {
		return c
	}
	for _, asked := range p.Manifest.Allow {
		if AbsoluteGrant(asked, p.Place) == AbsoluteGrant(c, p.Place) {
			return asked
		}
	}
	return plugin.MapGrant(c, func(path string) string { return relativeAt(path, p.Place) })
}

// relativeAt returns a path in a place's checkout as a relative one, and any other as it is.
func relativeAt(path string, at project.Place) string {
	full := absoluteAt(path, at)
	if !filepath.IsAbs(full) {
		return path
	}
	for _, form := range []string{full, filepath.Join(project.RealPrefix(filepath.Dir(full)), filepath.Base(full))} {
		if relative := project.Relative(form, at.Checkout); relative != form {
			return relative
		}
	}
	return path
}

// InProject returns an added server's manifest with the files of a place's checkout named
// relative to it, so that it means the same in each checkout.
func InProject(added *manifest.Plugin, at project.Place) *manifest.Plugin {
	return plugin.MapPaths(added, func(path string) string { return relativeAt(path, at) })
}
