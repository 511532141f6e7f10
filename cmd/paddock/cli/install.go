package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/scan"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
)

func (a *app) installCommand() *cobra.Command {
	var options ops.InstallOptions
	var settings []string
	var yes bool
	command := &cobra.Command{
		Use:   "install SOURCE",
		Short: "Install a plugin from a folder, an archive, a URL or a catalog",
		Long: `Fetch a plugin, check its signature and scan it. None of its code runs until you approve it. At a
terminal, Paddock goes on to the approval.

SOURCE is a folder, an archive (.zip, .mcpb or .dxt), a server.json, an HTTPS URL,
npm:PACKAGE[@VERSION], pypi:PACKAGE[@VERSION], or the name of a plugin in one of your catalogs.`,
		Example: "  paddock install ./notes\n  paddock install https://example.com/notes-1.2.0.zip --sha256 9f86d08...\n" +
			"  paddock install npm:@modelcontextprotocol/server-memory --name memory",
		Args: takes("SOURCE"),
		RunE: a.withState(func(ctx context.Context, args []string) (err error) {
			if options.Settings, err = pairs("set", settings); err != nil {
				return err
			}
			if options.For, err = a.scope(); err != nil {
				return err
			}
			candidate, err := a.fetching(func(progress source.Progress) (*ops.Candidate, error) {
				options.Progress = progress
				return ops.Fetch(ctx, a.state, args[0], options)
			})
			if err != nil {
				return err
			}
			p, err := a.commit(ctx, candidate, yes)
			if err != nil {
				return err
			}
			return a.installed(ctx, p, answers{})
		}),
	}
	flags := command.Flags()
	flags.StringVar(&options.Name, "name", "", "install it as `NAME`")
	flags.BoolVar(&options.Link, "link", false, "run the folder in place while you develop it; its code and definitions are not pinned")
	flags.StringArrayVar(&settings, "set", nil, "give a setting, as `KEY=VALUE`; repeatable")
	flags.StringVar(&options.SHA256, "sha256", "", "refuse the file unless its SHA-256 is `HEX`")
	flags.BoolVarP(&yes, "yes", "y", false, "install it even if the scan raises an alarm; you still have to approve it")
	return a.scoped(command)
}

const clearLine = "\r\x1b[K"

// fetching draws a progress bar on a terminal while a package is downloaded.
func (a *app) fetching(fetch func(source.Progress) (*ops.Candidate, error)) (*ops.Candidate, error) {
	if !isTerminal(a.stderr) {
		return fetch(nil)
	}
	const width = 30
	var drawn time.Time
	defer fmt.Fprint(a.stderr, clearLine)
	return fetch(func(done, total int64) {
		if time.Since(drawn) < 100*time.Millisecond {
			return
		}
		line := "Downloading " + humanize.IBytes(uint64(done))
		if drawn = time.Now(); total > 0 {
			line = fmt.Sprintf("[%-*s] %s of %s", width, strings.Repeat("#", int(done*width/total)), line, humanize.IBytes(uint64(total)))
		}
		fmt.Fprint(a.stderr, clearLine+line)
	})
}

// commit shows what a package is and installs it, asking first if its scan raises an alarm.
func (a *app) commit(ctx context.Context, c *ops.Candidate, yes bool) (*plugin.Plugin, error) {
	defer c.Close()
	findings, err := c.Scan(ctx)
	if err != nil {
		return nil, err
	}
	if c.Version.Hash != "" || c.Version.Linked {
		a.presentCandidate(c, findings)
	}
	if alarms := len(findings.Alarms()); alarms > 0 && !c.Version.Linked {
		if err := a.goAhead(ctx, yes, "Install "+c.Name+" despite "+plural(alarms, "alarm")+"?", fmt.Errorf("%s was not installed", c.Name)); err != nil {
			return nil, err
		}
	}
	return c.Commit(ctx)
}

func (a *app) presentCandidate(c *ops.Candidate, findings scan.Findings) {
	m, signed := c.Version.Manifest, c.Signature.String()
	if c.Certificate && c.Version.Publisher == "" {
		signed += "; it carries an MCPB certificate, which Paddock cannot verify"
	}
	rows := [][]string{{"from", source.Shown(c.Version.Source)}}
	if m.Author != "" {
		rows = append(rows, []string{"author", m.Author + " (not verified)"})
	}
	if !c.Version.Linked {
		rows = append(rows, []string{"signature", signed})
	}
	rows = append(rows, []string{"asks for", cmp.Or(spaced(m.Allow), "nothing")})
	for _, unsupported := range m.Unsupported {
		rows = append(rows, []string{"will not get", unsupported.What + ": " + unsupported.Why})
	}
	a.say("%s", strings.TrimSpace(c.Name+" "+m.Version))
	verdict := tally(findings)
	if m.Format == manifest.Registry {
		verdict = "no code yet; the packages that it names are scanned when it is built"
	}
	a.table("  ", append(rows, []string{"scan", verdict}))
	a.presentFindings(findings, findingsShown)
}

func spaced(set capability.Set) string { return strings.Trim(fmt.Sprint(set), "[]") }

// installed reports an install, and goes on to approval if there is someone to answer.
func (a *app) installed(ctx context.Context, p *plugin.Plugin, given answers) error {
	title := strings.TrimSpace(p.Name + " " + p.Manifest.Version)
	switch {
	case p.Approved:
		a.say("%s is already installed and approved.", title)
	case p.Version.Linked:
		a.say("Linked %s to %s.", title, p.Dir)
	case p.Pinned():
		a.say("Installed %s (%s).", title, shortHash(p.Version.Hash))
	default:
		a.say("Added %s.", title)
	}
	return a.goOnToApproval(ctx, p, p.Place, given)
}

func (a *app) goOnToApproval(ctx context.Context, p *plugin.Plugin, at project.Place, given answers) error {
	if !p.Approved && (given.unattended() || a.interactive()) {
		return a.approve(ctx, p.Name, at, given)
	}
	if p.Record.Approved != nil && p.Version == p.Record.Pending {
		a.say("It stays as it was until you approve the change: %s", a.approveLine(p.Name))
	} else if !p.Approved {
		a.say("None of its code runs until you approve it: %s", a.approveLine(p.Name))
	}
	return a.reportPlugin(ctx, p.Name, at)
}

func shortHash(hash string) string { return hash[:min(len(hash), 12)] }

func (a *app) approveLine(name string) string {
	if a.workspace != "" {
		return plugin.ShellLine("paddock", "approve", name, "--workspace", a.workspace)
	}
	return plugin.ShellLine("paddock", "approve", name)
}

// reportPlugin ends a change by giving those who asked for JSON the plugin as it now stands.
func (a *app) reportPlugin(ctx context.Context, name string, at project.Place) error {
	if !a.json {
		return nil
	}
	description, err := ops.Describe(ctx, a.state, name, at)
	if err != nil {
		return err
	}
	return a.report(description, nil)
}
