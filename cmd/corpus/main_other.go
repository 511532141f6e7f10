//go:build !linux

package main

import "log"

func main() { log.Fatal("corpus needs Linux") }
