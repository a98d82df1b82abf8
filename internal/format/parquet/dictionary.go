package parquet

import (
	"bytes"

	"github.com/zeebo/xxh3"

	"github.com/tarnlake/tarn/internal/column"
)

const (
	dictionaryBits    = 16 // the hash table has twice the most entries
	dictionaryEntries = 1 << (dictionaryBits - 1)
	dictionaryBytes   = 1 << 20
	dictionaryTrial   = 2048 // values after which a column of nearly all distinct ones is given up
)

// dictionary finds the distinct values of a chunk.
type dictionary struct {
	firsts  []int32 // for each entry, the position of a value that equals it
	indices []int32 // for each value, its entry
	seen    [dictionaryEntries]bool
	slots   [1 << dictionaryBits]uint16
}

// build reports whether a dictionary is worth its while for v.
func (d *dictionary) build(l *leaf, v dense) bool {
	if v.n < 8 || l.physical == typeBoolean || l.physical == typeFixed {
		return false
	}
	d.firsts, d.indices = d.firsts[:0], resize(d.indices, v.n)
	clear(d.slots[:])
	switch v.width {
	case 4:
		return addFixed(d, column.Reinterpret[uint32](v.fixed))
	case 8:
		return addFixed(d, column.Reinterpret[uint64](v.fixed))
	default:
		return d.addBytes(v.bytes)
	}
}

// add makes value i a new entry, and reports whether to go on.
func (d *dictionary) add(slot uint16, i int) bool {
	d.firsts = append(d.firsts, int32(i))
	entries := len(d.firsts)
	d.slots[slot] = uint16(entries)
	return entries < dictionaryEntries && entries <= len(d.indices)/2 && (entries != dictionaryTrial || i > dictionaryTrial*33/32)
}

func addFixed[T uint32 | uint64](d *dictionary, values []T) bool {
	for i, v := range values {
		slot := uint16(uint64(v) * 0x9E3779B97F4A7C15 >> (64 - dictionaryBits))
		for d.slots[slot] != 0 && values[d.firsts[d.slots[slot]-1]] != v {
			slot++
		}
		if d.slots[slot] == 0 && !d.add(slot, i) {
			return false
		}
		d.indices[i] = int32(d.slots[slot] - 1)
	}
	return true
}

func (d *dictionary) addBytes(values column.Bytes) bool {
	if first := values.At(0); values.Same() {
		clear(d.indices)
		d.firsts = append(d.firsts, 0)
		return len(first) <= dictionaryBytes
	}
	size := 0
	for i := range d.indices {
		v := values.At(i)
		slot := uint16(xxh3.Hash(v))
		for d.slots[slot] != 0 && !bytes.Equal(values.At(int(d.firsts[d.slots[slot]-1])), v) {
			slot++
		}
		if d.slots[slot] == 0 {
			if size += len(v); size > dictionaryBytes || !d.add(slot, i) {
				return false
			}
		}
		d.indices[i] = int32(d.slots[slot] - 1)
	}
	return true
}

// distinct calls visit for one of each distinct value among those in [from, to).
func (d *dictionary) distinct(from, to int, visit func(i int)) {
	seen := d.seen[:len(d.firsts)]
	clear(seen)
	for _, entry := range d.indices[from:to] {
		if !seen[entry] {
			seen[entry] = true
			visit(int(d.firsts[entry]))
		}
	}
}
