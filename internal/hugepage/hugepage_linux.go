package hugepage

import (
	"runtime"
	"syscall"
	"unsafe"
)

// first is the address of the part of the heap that is advised from the start, or 0.
var first uintptr

const firstSize = 512 << 20

func init() {
	// Go would end the process if it were refused the block.
	trial, err := syscall.Mmap(-1, 0, 2*firstSize, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err == nil && syscall.Munmap(trial) == nil {
		Grow(func() []byte {
			block := make([]byte, firstSize)
			first = uintptr(unsafe.Pointer(unsafe.SliceData(block)))
			return block
		})
	}
}

// Grow gives the heap room that is advised. Go has no setting for that, so it takes a new block which
// was never touched, advises it, and frees it.
func Grow(newBlock func() []byte) {
	_ = syscall.Madvise(newBlock(), syscall.MADV_HUGEPAGE) // it is only a hint
	runtime.GC()
}

// Limit withdraws the advice given at the start, but for some bytes.
func Limit(bytes int64) {
	if kept := uintptr(min(bytes, firstSize)) &^ uintptr(syscall.Getpagesize()-1); first != 0 && kept < firstSize {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, first+kept, firstSize-kept, syscall.MADV_NOHUGEPAGE)
	}
}
