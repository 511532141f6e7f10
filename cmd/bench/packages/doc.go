// Package packages measures installing beside unzip, and listing beside `paddock version`.
//
//	go test ./cmd/bench/packages -bench . [-short]
//
// Start with BenchmarkInstall. With -short the sizes are small.
package packages
