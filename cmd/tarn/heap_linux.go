package main

import (
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/tarnlake/tarn/internal/column"
)

// adviseHugePages asks for the first bytes of the heap to be backed by huge pages, which most
// distributions give only on request. Sorting and hashing touch memory at random, and with small
// pages they spend half of their time on faults and address translation. Go has no setting for
// this, so it grows the heap by one block that is never touched, advises that, and frees it.
func adviseHugePages(bytes int64) {
	_ = unix.Madvise(column.Uncleared[byte](int(bytes)), unix.MADV_HUGEPAGE) // it is only a hint
	runtime.GC()
}
