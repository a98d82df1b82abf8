package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// Prefetch has the disk start on some bytes of a file. It ends if f is closed.
func Prefetch(f *os.File, offset, length int64) {
	const step = 128 << 10 // Linux cuts a request down to the device's read-ahead
	raw, err := f.SyscallConn()
	for end := offset + length; offset < end && err == nil; offset += step {
		err = raw.Control(func(fd uintptr) { _ = unix.Fadvise(int(fd), offset, step, unix.FADV_WILLNEED) })
	}
}

// Discard frees some bytes of a file that are never to be read again, on the disk and in its cache.
func Discard(f *os.File, offset, length int64) {
	_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length)
}

func startWriting(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
