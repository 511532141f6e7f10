//go:build !linux

package files

import (
	"os"
	"syscall"
)

const toRead, toDescribe = 0, 1

func openBeneath(*os.File, string, uint64) (int, error) { return -1, syscall.ENOTSUP }
