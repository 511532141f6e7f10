//go:build !linux

package files

import (
	"os"
	"syscall"
)

func openBeneath(*os.File, string) (int, error) { return -1, syscall.ENOTSUP }
