// Package disk lets a local disk work beside the processor. Its calls are hints, which a system may ignore.
package disk

import "os"

// WriteBack has the disk follow a file that grows, in small steps.
type WriteBack struct {
	From int64 // the first byte that it has yet to start on
}

// Grown is told the file's size after each write.
func (b *WriteBack) Grown(f *os.File, size int64) {
	const step = 8 << 20
	if size-b.From >= step {
		startWriting(f, b.From, size-b.From)
		b.From = size
	}
}
