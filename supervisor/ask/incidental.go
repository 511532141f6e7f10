package ask

import (
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability/endpoint"
	"paddock/sandbox"
	"paddock/sandbox/paths"
)

// Hosts at and under these names take telemetry and crash reports, or tell of updates.
const backgroundDomains = `
	registry.npmjs.org registry.yarnpkg.com pypi.org proxy.golang.org sum.golang.org api.nuget.org
	i.posthog.com app.posthog.com segment.io api.segment.com mixpanel.com amplitude.com google-analytics.com googletagmanager.com
	applicationinsights.azure.com services.visualstudio.com events.data.microsoft.com monitor.azure.com
	scarf.sh bugsnag.com rollbar.com launchdarkly.com statsig.com statsigapi.net plausible.io aptabase.com rudderstack.com
	play.googleapis.com update.googleapis.com optimizationguide-pa.googleapis.com content-autofill.googleapis.com
	safebrowsing.googleapis.com chromeuxreport.googleapis.com clients.google.com clients2.google.com clients4.google.com
	mtalk.google.com accounts.google.com gvt1.com agnost.ai`

// So do hosts that have one of these words in their name, before the domain.
const backgroundWords = `telemetry analytics ingest intake metrics stats collector beacon tracking otlp updates`

// Incidental reports whether an act is of a kind that programs try by the way, and do without: telemetry,
// a check for updates, or a look for optional configuration. It is refused, and asked about only if
// the call then fails for want of it. starting means that the child has yet to finish its handshake.
func Incidental(r sandbox.Refusal, workspace string, starting bool) bool {
	switch r.Access {
	case sandbox.Connecting:
		e, _ := endpoint.Parse(r.Target)
		return isBackground(e.Host)
	case sandbox.Reading:
		// Tools look for their configuration in each folder above the workspace.
		above := workspace != "" && !paths.Within(r.Target, workspace) && paths.Within(workspace, filepath.Dir(r.Target))
		return starting || above && isConfiguration(filepath.Base(r.Target))
	}
	return false
}

func isBackground(host string) bool {
	for domain := range strings.FieldsSeq(backgroundDomains) {
		if host == domain || strings.HasSuffix(host, "."+domain) {
			return true
		}
	}
	labels := strings.Split(host, ".")
	words := strings.FieldsFunc(strings.Join(labels[:max(0, len(labels)-2)], "."), func(r rune) bool { return r == '.' || r == '-' })
	// The services of the large clouds are named for what they do, such as Google's analytics API.
	return !strings.HasSuffix(host, ".googleapis.com") && !strings.HasSuffix(host, ".amazonaws.com") &&
		slices.ContainsFunc(strings.Fields(backgroundWords), func(word string) bool { return slices.Contains(words, word) })
}

func isConfiguration(name string) bool {
	return strings.HasPrefix(name, ".") || strings.Contains(name, "config") ||
		slices.Contains([]string{"package.json", "node_modules", "pyproject.toml", "go.mod", "go.work", "Cargo.toml"}, name)
}
