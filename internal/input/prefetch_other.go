//go:build !linux

package input

import "os"

func prefetch(*os.File, int64, int64) {}
