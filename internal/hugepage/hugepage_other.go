//go:build !linux

package hugepage

// Grow does nothing on this system.
func Grow(func() []byte) {}

// Limit does nothing on this system.
func Limit(int64) {}
