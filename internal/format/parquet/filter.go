package parquet

import (
	"context"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cespare/xxhash/v2"
	"github.com/parquet-go/parquet-go/bloom"

	"github.com/tarnlake/tarn/internal/column"
)

// A filter is Parquet's bloom filter of the values in one chunk: a Thrift header, and blocks of which
// a value has its bits in one.

// leastFilterBits are for each value. With up to twice as many, 3% to 0.1% of other values pass.
const leastFilterBits = 8

// WithFilter returns a column of texts with a filter of them. They are the parts that it was encoded from.
func (c Column) WithFilter(parts ...arrow.Array) Column {
	n := 0
	for _, a := range parts {
		n += a.Len()
	}
	size := 1 << bits.Len(uint(max(n*leastFilterBits/8, bloom.BlockSize)-1)) // some readers need a power of two
	blocks := make(bloom.SplitBlockFilter, size/bloom.BlockSize)
	var hashes [256]uint64
	for _, a := range parts {
		texts := column.BytesOf(a)
		for from := 0; from < texts.Len(); from += len(hashes) {
			some := hashes[:min(len(hashes), texts.Len()-from)]
			for i := range some {
				some[i] = xxhash.Sum64(texts.At(from + i))
			}
			blocks.InsertBulk(some)
		}
	}
	filtered := c[0]
	filtered.filterData = append(filterHeader(size), blocks.Bytes()...)
	filtered.filter = span{length: int64(len(filtered.filterData))}
	return Column{filtered}
}

// filterHeader says that size bytes of split blocks follow, hashed by xxHash and not compressed.
func filterHeader(size int) []byte {
	var e encoder
	e.body(func() {
		e.int(1, size)
		for id := 2; id <= 4; id++ {
			e.object(id, func() { e.object(1, nil) })
		}
	})
	return e.buf
}

// Lacking returns those of some row groups whose filters prove that a column has none of the texts. It reads 32
// bytes for each text and group, or where a read is a round trip, the groups' filters at once.
func (f *File) Lacking(ctx context.Context, col int, groups []int, texts column.Bytes) (lacking []int, _ error) {
	if !f.CanSift(col) {
		return nil, nil
	}
	src, filters := f.src, make([]span, len(groups))
	for i, group := range groups {
		filters[i] = f.groups[group].chunks[f.layout.columns[col].leaves[0].index].filter
	}
	if src.Ahead > 0 {
		if err := src.hold(ctx, slices.Clone(filters)...); err != nil {
			return nil, err
		}
	}
	for i, group := range groups {
		if may, err := (filter{ctx, &src, filters[i]}).mayHold(texts); err != nil {
			return nil, err
		} else if !may {
			lacking = append(lacking, group)
		}
	}
	return lacking, nil
}

// filter reads a part of a file. It is empty where a chunk has none.
type filter struct {
	ctx context.Context
	src *Source
	span
}

func (f filter) ReadAt(p []byte, offset int64) (int, error) {
	return len(p), f.src.Fill(f.ctx, p, f.offset+offset)
}

// mayHold rules out nothing unless the header is the very one that fits the filter's length.
func (f filter) mayHold(texts column.Bytes) (bool, error) {
	size := f.length &^ (bloom.BlockSize - 1) // a header is shorter than a block
	want := filterHeader(int(size))
	if size == 0 || f.length != size+int64(len(want)) {
		return true, nil
	}
	header := make([]byte, len(want))
	if _, err := f.ReadAt(header, 0); err != nil || string(header) != string(want) {
		return true, err
	}
	f.offset += int64(len(header))
	for i := range texts.Len() {
		if may, err := bloom.CheckSplitBlock(f, size, xxhash.Sum64(texts.At(i))); may || err != nil {
			return true, err
		}
	}
	return false, nil
}
