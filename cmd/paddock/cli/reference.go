package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"paddock/capability"
)

func (a *app) capabilitiesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "capabilities",
		Short: "List what a plugin can be allowed to do",
		Args:  takes(),
		RunE: func(*cobra.Command, []string) error {
			return a.report(capability.Table(), func() {
				for _, row := range capability.Table() {
					a.say("%s (API %s)\n  %s.\n  Allows %s.", row.Syntax, row.API, sentence("A plugin", row.Sentence), row.Allows)
				}
			})
		},
	}
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print Paddock's version",
		Args:  takes(),
		RunE: func(*cobra.Command, []string) error {
			facts := map[string]string{"version": version(), "go": runtime.Version(), "platform": runtime.GOOS + "/" + runtime.GOARCH}
			return a.report(facts, func() { a.say("paddock %s (%s, %s)", facts["version"], facts["go"], facts["platform"]) })
		},
	}
}

// release is set through the linker by .ci/dist.
var release string

// version is the release's, or else the one that the go command stamped on the build, if it did.
func version() string {
	if release != "" {
		return release
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" && build.Main.Version != "(devel)" {
		return build.Main.Version
	}
	return "0.1.0-dev"
}
