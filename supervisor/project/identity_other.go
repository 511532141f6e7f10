//go:build !linux

package project

func identity(string) string { return "" }
