package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paddock/manifest/catalog"
	"paddock/manifest/signature"
	"paddock/supervisor/ops"
)

func (a *app) catalogCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "catalog",
		Short: "List, add and build catalogs of plugins",
		Long: `A catalog is a signed list of plugins, in a folder or on a web server. After you add a catalog, you
can search it and install its plugins by name.`,
		Args: takes(),
		RunE: a.withState(a.listCatalogs),
	}
	command.AddCommand(a.catalogAddCommand(), a.catalogBuildCommand(), &cobra.Command{
		Use: "list", Short: "List your catalogs", Args: takes(), RunE: a.withState(a.listCatalogs),
	}, &cobra.Command{
		Use: "remove NAME", Short: "Remove a catalog, and keep the plugins that came from it", Args: takes("NAME"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			if err := ops.RemoveCatalog(ctx, a.state, args[0]); err != nil {
				return err
			}
			return a.report(map[string]string{"removed": args[0]}, func() { a.say("Removed the catalog %s.", args[0]) })
		}),
	})
	return command
}

func (a *app) listCatalogs(context.Context, []string) error {
	catalogs, err := a.state.Catalogs().List()
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "LOCATION", "KEY"}}
	for _, c := range catalogs {
		rows = append(rows, []string{c.Name, c.Location, string(c.Key)})
	}
	if len(catalogs) == 0 {
		rows = [][]string{{errNoCatalog.Error()}}
	}
	return a.report(catalogs, func() { a.table("", rows) })
}

var errNoCatalog = errors.New("you have no catalog; add one with `paddock catalog add NAME LOCATION`")

func (a *app) catalogAddCommand() *cobra.Command {
	var expected string
	command := &cobra.Command{
		Use:   "add NAME LOCATION",
		Short: "Add the catalog at a URL or in a folder, and pin its key",
		Args:  takes("NAME", "LOCATION"),
		RunE: a.withState(func(ctx context.Context, args []string) (err error) {
			var key signature.PublicKey
			if expected != "" {
				if key, err = publicKey(expected); err != nil {
					return err
				}
			}
			index, err := ops.AddCatalog(ctx, a.state, args[0], args[1], key)
			if err != nil {
				return err
			}
			return a.report(map[string]any{"name": args[0], "key": index.Key, "packages": len(index.Packages)}, func() {
				a.say("Added the catalog %s, with %s. Its key is pinned, and trusted for its modules: %s", args[0], plural(len(index.Packages), "package"), index.Key)
			})
		}),
	}
	command.Flags().StringVar(&expected, "key", "", "refuse it unless it is signed by the public `KEY`, given as text or a file")
	return command
}

func (a *app) catalogBuildCommand() *cobra.Command {
	var file string
	var newKey bool
	command := keyFlag(&cobra.Command{
		Use:   "build DIR",
		Short: "Write the signed index of the packages in a folder",
		Args:  takes("DIR"),
		RunE: func(command *cobra.Command, args []string) error {
			key, err := a.signingKey(command.Context(), file)
			if err != nil {
				return err
			}
			index, err := catalog.Build(command.Context(), args[0], catalog.Options{Key: key, Now: time.Now(), NewKey: newKey, Check: ops.CheckScripts})
			if err != nil {
				return err
			}
			return a.report(index, func() {
				a.say("Indexed %s in %s, signed by %s.", plural(len(index.Packages), "package"), args[0], key.Public())
			})
		},
	}, &file)
	command.Flags().BoolVar(&newKey, "new-key", false, "allow a new key for the catalog or a package; each user will have to accept it")
	return command
}

func (a *app) searchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "search [WORD]...",
		Short: "Find plugins in your catalogs",
		RunE: a.withState(func(ctx context.Context, words []string) error {
			if catalogs, err := a.state.Catalogs().List(); err == nil && len(catalogs) == 0 {
				return errNoCatalog
			}
			query := strings.Join(words, " ")
			found, unread := a.state.Catalogs().Search(ctx, query)
			rows := [][]string{{"NAME", "VERSION", "ASKS FOR", "DESCRIPTION"}}
			for _, listing := range found {
				rows = append(rows, []string{listing.Catalog + "/" + listing.Name, listing.Version, gist(spaced(listing.Allow)), gist(listing.Description)})
			}
			if len(found) == 0 {
				rows = [][]string{{"Nothing matches " + strconv.Quote(query) + "."}}
			}
			return errors.Join(a.report(found, func() { a.table("", rows) }), unread)
		}),
	}
}
