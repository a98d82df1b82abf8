package expr

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	arrays "github.com/tarnlake/tarn/internal/column"
)

// A sieve rules out most of the texts that are not in a set, at a fraction of the cost of hashing
// them: it has two bits for the ends of each member. Texts that differ only in
// the middle all pass.
type sieve struct {
	words []uint64
	shift uint8 // takes a print to a word
}

// newSieve returns nil unless values are strings or bytes, and few enough for the processor's cache.
func newSieve(values arrow.Array) *sieve {
	const leastBits, mostValues = 10, 1 << 20
	if id := values.DataType().ID(); id != arrow.STRING && id != arrow.BINARY || values.Len() > mostValues {
		return nil
	}
	size := max(leastBits, bits.Len(uint(values.Len()))-2)
	s, texts := &sieve{make([]uint64, 1<<size), uint8(64 - size)}, arrays.BytesOf(values)
	for i := range texts.Len() {
		p := printOf(texts.At(i))
		s.words[p>>s.shift] |= bitsOf(p)
	}
	return s
}

// keep keeps, in place, the rows of a that may be in the set.
func (s *sieve) keep(a arrow.Array, rows []int32) []int32 {
	texts := arrays.BytesOf(a)
	n, words, shift, data, offsets := 0, s.words, s.shift&63, texts.Data, texts.Offsets
	for _, row := range rows {
		if p := printOf(data[offsets[row]:offsets[row+1]]); bitsOf(p)&^words[p>>shift] == 0 {
			rows[n], n = row, n+1
		}
	}
	return rows[:n]
}

// bitsOf returns the two bits that a print has in its word.
func bitsOf(p uint64) uint64 { return 1<<(p>>32&63) | 1<<(p>>38&63) }

func printOf(text []byte) (p uint64) {
	const mix = 0x9e3779b97f4a7c15
	if n := len(text); n >= 8 {
		return (bits.ReverseBytes64(binary.LittleEndian.Uint64(text)*mix) ^ binary.BigEndian.Uint64(text[n-8:])) * mix
	}
	for _, c := range text {
		p = p<<8 | uint64(c)
	}
	return p * mix
}
