//go:build !purego

package parquet

import (
	"hash/crc32"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/cpuid/v2"
)

func TestFoldedChecksumIsCRC32(t *testing.T) {
	if !cpuid.CPU.Supports(cpuid.AVX2, cpuid.VPCLMULQDQ) {
		t.Skip("this processor lacks VPCLMULQDQ")
	}
	data, r := make([]byte, 1<<20), rand.New(rand.NewPCG(1, 2))
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for length := 0; length < len(data)-64; length += 1 + length/2048*r.IntN(length+1) {
		part, before := data[r.IntN(64):][:length], r.Uint32()
		if got, want := foldedChecksum(before, part), crc32.Update(before, crc32.IEEETable, part); got != want {
			t.Fatalf("%d bytes after %08x: got %08x, want %08x", length, before, got, want)
		}
	}
}

func BenchmarkChecksum(b *testing.B) {
	page := make([]byte, 256<<10)
	for name, sum := range map[string]func(){"page": func() { checksum(0, page) }, "crc32": func() { crc32.ChecksumIEEE(page) }} {
		b.Run(name, func(b *testing.B) {
			for b.SetBytes(int64(len(page))); b.Loop(); {
				sum()
			}
		})
	}
}
