package column

import (
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/literal"
)

// castScalar is Cast for types without children. It returns nothing if they do not convert.
func castScalar(a arrow.Array, to arrow.DataType) (arrow.Array, error) {
	switch to := to.(type) {
	case *arrow.StringType, *arrow.BinaryType:
		return castBytes(a, to), nil
	case *arrow.TimestampType:
		return castTime(a, to)
	case *arrow.Date32Type:
		if a.DataType().ID() != arrow.DATE64 {
			return nil, nil
		}
		millis := Values[int64](a)
		return convert(a, to, func(i int) (int32, bool) { return int32(floorDiv(millis[i], 86_400_000)), true })
	}
	if integer := integerReader(a); integer != nil {
		switch to.ID() {
		case arrow.INT32:
			return convert(a, to, func(i int) (int32, bool) { v := integer(i); return int32(v), int64(int32(v)) == v })
		case arrow.INT64:
			return convert(a, to, func(i int) (int64, bool) { return integer(i), true })
		default:
		}
	}
	return castNumber(a, to)
}

// convert maps every value that is not null.
func convert[T any](a arrow.Array, to arrow.DataType, f func(i int) (T, bool)) (arrow.Array, error) {
	out := make([]T, a.Len())
	for i := range out {
		if a.IsNull(i) {
			continue
		}
		var ok bool
		if out[i], ok = f(i); !ok {
			return nil, &errs.RowError{Row: int64(i), Reason: fmt.Sprintf("%s does not fit the type %s", a.ValueStr(i), TypeName(to))}
		}
	}
	return FromValues(to, out, validityOf(a)), nil
}

func integerReader(a arrow.Array) func(int) int64 {
	switch a.DataType().ID() {
	case arrow.INT8:
		return widen[int8](a)
	case arrow.INT16:
		return widen[int16](a)
	case arrow.INT32:
		return widen[int32](a)
	case arrow.INT64:
		return widen[int64](a)
	case arrow.UINT8:
		return widen[uint8](a)
	case arrow.UINT16:
		return widen[uint16](a)
	case arrow.UINT32:
		return widen[uint32](a)
	default:
		return nil
	}
}

func widen[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](a arrow.Array) func(int) int64 {
	values := Values[T](a)
	return func(i int) int64 { return int64(values[i]) }
}

// castNumber converts between kinds of number through their decimal text. That is also how Hudi
// promotes a float: 0.1 stays 0.1.
func castNumber(a arrow.Array, to arrow.DataType) (arrow.Array, error) {
	text := numberReader(a)
	if text == nil {
		return nil, nil
	}
	integer := func(i int) (int64, bool) {
		n, ok := literal.ParseDecimal([]byte(text(i)), 19, 0)
		return int64(n.LowBits()), ok && n == decimal128.FromI64(int64(n.LowBits()))
	}
	switch to := to.(type) {
	case *arrow.Int32Type:
		return convert(a, to, func(i int) (int32, bool) { v, ok := integer(i); return int32(v), ok && int64(int32(v)) == v })
	case *arrow.Int64Type:
		return convert(a, to, integer)
	case *arrow.Float32Type:
		return convert(a, to, func(i int) (float32, bool) { v, ok := exactFloat(text(i), 32); return float32(v), ok })
	case *arrow.Float64Type:
		return convert(a, to, func(i int) (float64, bool) { return exactFloat(text(i), 64) })
	case *arrow.Decimal128Type:
		return convert(a, to, func(i int) (decimal128.Num, bool) {
			return literal.ParseDecimal([]byte(text(i)), to.Precision, to.Scale)
		})
	}
	return nil, nil
}

func numberReader(a arrow.Array) func(int) string {
	if integer := integerReader(a); integer != nil {
		return func(i int) string { return strconv.FormatInt(integer(i), 10) }
	}
	switch a := a.(type) {
	case *array.Float32:
		return func(i int) string { return strconv.FormatFloat(float64(a.Value(i)), 'f', -1, 32) }
	case *array.Float64:
		return func(i int) string {
			v := a.Value(i)
			if v == math.Trunc(v) && math.Abs(v) < 1<<63 { // every digit, not just enough to tell it apart
				return strconv.FormatFloat(v, 'f', 0, 64)
			}
			return strconv.FormatFloat(v, 'f', -1, 64)
		}
	case *array.Decimal128:
		scale := a.DataType().(*arrow.Decimal128Type).Scale
		if scale >= 0 && scale <= literal.MaxPrecision {
			return func(i int) string { return string(literal.AppendDecimal(nil, a.Value(i), scale)) }
		}
		return a.ValueStr
	case *array.Uint64, *array.Decimal32, *array.Decimal64, *array.Decimal256:
		return a.ValueStr
	}
	return nil
}

// exactFloat parses text if a float of that size gives the same number back.
func exactFloat(text string, size int) (float64, bool) {
	v, err := strconv.ParseFloat(text, size)
	shortest := strconv.FormatFloat(v, 'f', -1, size)
	if err != nil || shortest == text || strconv.FormatFloat(v, 'f', -1, 64) == text {
		return v, err == nil
	}
	want, _ := new(big.Rat).SetString(text)
	got, _ := new(big.Rat).SetString(shortest)
	return v, want != nil && got != nil && (want.Cmp(got) == 0 || want.Cmp(got.SetFloat64(v)) == 0)
}

func castBytes(a arrow.Array, to arrow.DataType) arrow.Array {
	out := NewBytes(a.Len(), 0)
	var add func(i int)
	switch a := a.(type) {
	case interface{ Value(int) string }:
		add = func(i int) { out.Data = append(out.Data, a.Value(i)...) }
	case interface{ Value(int) []byte }:
		add = func(i int) { out.Data = append(out.Data, a.Value(i)...) }
	default:
		return nil
	}
	for i := range a.Len() {
		if a.IsValid(i) {
			add(i)
		}
		out.End()
	}
	return out.Array(to, validityOf(a))
}

func castTime(a arrow.Array, to *arrow.TimestampType) (arrow.Array, error) {
	var value func(int) int64
	var unit int64 // in nanoseconds
	switch from := a.DataType().(type) {
	case *arrow.TimestampType:
		value, unit = widen[int64](a), int64(from.Unit.Multiplier())
	case *arrow.Date32Type:
		value, unit = widen[int32](a), 86_400e9
	default:
		return nil, nil
	}
	target := int64(to.Unit.Multiplier())
	if unit < target {
		return convert(a, to, func(i int) (int64, bool) { return floorDiv(value(i), target/unit), true })
	}
	factor := unit / target
	limit := math.MaxInt64 / factor
	return convert(a, to, func(i int) (int64, bool) { v := value(i); return v * factor, -limit <= v && v <= limit })
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
