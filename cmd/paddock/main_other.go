//go:build !linux

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, "paddock: Paddock needs Linux, whose Landlock and seccomp confine its plugins; run it in a Linux machine or WSL 2")
	os.Exit(1)
}
