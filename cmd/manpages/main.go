// Manpages writes paddock's man pages and shell completions from its tree of commands, for .ci/dist.
// It is a program of its own so that paddock does not link the generator.
//
// Usage: manpages SHARE VERSION, where SHARE is laid out like /usr/share.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"paddock/cmd/paddock/cli"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: manpages SHARE VERSION")
	}
	if err := write(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func write(share, version string) (err error) {
	folder := func(name string) string {
		dir := filepath.Join(share, name)
		err = errors.Join(err, os.MkdirAll(dir, 0o755))
		return dir
	}
	man, bash := folder("man/man1"), folder("bash-completion/completions")
	zsh, fish := folder("zsh/vendor-completions"), folder("fish/vendor_completions.d")
	if err != nil {
		return err
	}
	root := cli.Commands()
	root.DisableAutoGenTag = true
	return errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "Paddock " + version, Manual: "Paddock Manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(bash, "paddock"), true),
		root.GenZshCompletionFile(filepath.Join(zsh, "_paddock")),
		root.GenFishCompletionFile(filepath.Join(fish, "paddock.fish"), true))
}
