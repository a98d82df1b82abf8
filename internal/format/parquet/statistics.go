package parquet

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/tarnlake/tarn/internal/column"
)

// Bounds of long strings are cut to these lengths. Leaving them out is no option: Hudi takes a
// column without bounds to be all null.
const (
	chunkBoundSize = 1024
	pageBoundSize  = 64
)

// extremes is the positions of the least and greatest of some values other than NaN, or -1 if
// there are none, and of a NaN among them.
type extremes struct {
	min, max, nan int
	nans          int64
}

var noExtremes = extremes{min: -1, max: -1}

// widen takes values [from, to) of a chunk into e.
type widen func(e *extremes, from, to int)

func (l *leaf) widener(a arrow.Array, stored dense) widen {
	switch l.physical {
	case typeBoolean:
		return widenNumbers(stored.fixed)
	case typeInt32:
		return widenNumbers(column.Values[int32](a))
	case typeInt64:
		return widenNumbers(column.Values[int64](a))
	case typeFloat:
		return widenNumbers(column.Values[float32](a))
	case typeDouble:
		return widenNumbers(column.Values[float64](a))
	case typeFixed:
		return decimals(column.Values[decimal128.Num](a)).widen
	default:
		return (&texts{stored.bytes}).widen
	}
}

type number interface {
	byte | int32 | int64 | float32 | float64
}

func isNaN[T number](v T) bool { return v != v } //nolint:gocritic // only NaN differs from itself

func widenNumbers[T number](values []T) widen {
	return func(e *extremes, from, to int) {
		var least, greatest T
		if e.min >= 0 {
			least, greatest = values[e.min], values[e.max]
		}
		for i, empty := from, e.min < 0; i < to; i++ {
			switch v := values[i]; {
			case v >= least && v <= greatest && !empty:
			case isNaN(v):
				e.nan = i
				e.nans++
			case empty:
				e.min, e.max, least, greatest, empty = i, i, v, v, false
			case v < least:
				e.min, least = i, v
			default:
				e.max, greatest = i, v
			}
		}
	}
}

// These are methods, because Go inlines no calls in a closure whose maker it has inlined.
type (
	decimals []decimal128.Num
	texts    struct{ column.Bytes }
)

func (values decimals) widen(e *extremes, from, to int) {
	if from == to {
		return
	} else if e.min < 0 {
		e.min, e.max = from, from
	}
	least, greatest := values[e.min], values[e.max]
	for i, v := range values[from:to] {
		if v.Less(least) {
			e.min, least = from+i, v
		} else if greatest.Less(v) {
			e.max, greatest = from+i, v
		}
	}
}

// widen settles most comparisons on the first eight bytes.
func (values *texts) widen(e *extremes, from, to int) {
	if from == to {
		return
	} else if e.min < 0 {
		e.min, e.max = from, from
	}
	least, greatest := values.At(e.min), values.At(e.max)
	low, high := column.Prefix(least), column.Prefix(greatest)
	for i := from; i < to; i++ {
		v := values.At(i)
		switch prefix := column.Prefix(v); {
		case prefix > low && prefix < high:
		case prefix >= high && bytes.Compare(v, greatest) > 0:
			e.max, greatest, high = i, v, prefix
		case prefix <= low && bytes.Compare(v, least) < 0:
			e.min, least, low = i, v, prefix
		}
	}
}

// statistics returns the bounds as the format wants them. With a NaN the upper bound is NaN:
// Spark, which sorts NaN last, then keeps the chunk, and other readers ignore the bound.
func (l *leaf) statistics(e extremes, v dense, nulls int64, boundSize int) statistics {
	s := statistics{nulls: nulls, nans: unknown}
	isFloat := l.physical == typeFloat || l.physical == typeDouble
	if isFloat {
		s.nans = e.nans
	}
	if e.nans > 0 {
		if e.max = e.nan; e.min < 0 {
			e.min = e.nan
		}
	}
	switch {
	case e.min < 0:
	case l.physical == typeBytes:
		s.min, s.max = l.lowerBound(v.at(e.min), boundSize), l.upperBound(v.at(e.max), boundSize)
	default:
		s.min, s.max = slices.Clone(v.at(e.min)), slices.Clone(v.at(e.max))
		if isFloat {
			signZero(s.min, 0x80)
			signZero(s.max, 0)
		}
	}
	return s
}

// signZero sets the sign of a float that is zero, since -0.0 and 0.0 compare equal.
func signZero(float []byte, sign byte) {
	var bits [8]byte
	copy(bits[8-len(float):], float)
	if binary.LittleEndian.Uint64(bits[:])<<1 == 0 {
		float[len(float)-1] = sign
	}
}

func (l *leaf) lowerBound(v []byte, size int) []byte {
	for size < len(v) && size > 0 && l.logical == logicalString && !utf8.RuneStart(v[size]) {
		size--
	}
	return append([]byte{}, v[:min(size, len(v))]...)
}

// upperBound cuts v and raises its last character that can be raised.
func (l *leaf) upperBound(v []byte, size int) []byte {
	for cut := l.lowerBound(v, size); len(cut) > 0 && len(v) > size; {
		if l.logical != logicalString {
			last := &cut[len(cut)-1]
			if *last++; *last != 0 {
				return cut
			}
			cut = cut[:len(cut)-1]
			continue
		}
		r, n := utf8.DecodeLastRune(cut)
		if cut = cut[:len(cut)-n]; r != utf8.RuneError && utf8.ValidRune(r+1) {
			return utf8.AppendRune(cut, r+1)
		}
	}
	return append([]byte{}, v...)
}
