// Paddock is the one MCP server that a harness launches. It runs every plugin
// and MCP server as a confined child, with only what a person approved.
//
// Run "paddock help" for its commands, which are in package cli.
package main
