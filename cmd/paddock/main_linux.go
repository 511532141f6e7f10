package main

import (
	"os"

	"paddock/cmd/paddock/cli"
)

func main() { os.Exit(cli.Main()) }
