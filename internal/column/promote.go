package column

import (
	"math/big"
	"regexp"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/tarnlake/tarn/internal/literal"
)

// Promote reads a stored column as the type that the table has since given it, as Hudi does
// (HoodieAvroUtils.rewriteRecordWithNewSchema). Beyond what Cast does, it rounds to floats and
// decimals, prints numbers and dates, parses dates and decimals, and drops the fields of a struct
// that to lacks. Its errors are those of Cast.
func Promote(a arrow.Array, to arrow.DataType) (arrow.Array, error) {
	return conversion{scalar: promoteScalar, fields: promoteFields}.apply(a, to)
}

func promoteFields(a *array.Struct, to *arrow.StructType) ([]arrow.Array, error) {
	wanted := arrow.NewSchema(to.Fields(), nil)
	children := make([]arrow.Array, to.NumFields())
	for i, f := range a.DataType().(*arrow.StructType).Fields() {
		switch at := Find(wanted, f.Name); {
		case at < 0 || children[at] != nil && f.Name != to.Field(at).Name:
		case f.Nullable || arrow.TypeEqual(f.Type, to.Field(at).Type):
			children[at] = a.Field(i)
		default: // the filler under a null struct need not convert
			children[at] = Child(a, i)
		}
	}
	return children, nil
}

func promoteScalar(a arrow.Array, to arrow.DataType) (arrow.Array, error) {
	from, integer := a.DataType().ID(), integerReader(a)
	number := from == arrow.INT32 || from == arrow.INT64 || from == arrow.FLOAT32 || from == arrow.FLOAT64 || from == arrow.DECIMAL128
	switch target := to.ID(); {
	case target == arrow.FLOAT32 && integer != nil:
		return convert(a, to, func(i int) (float32, bool) { return float32(integer(i)), true })
	case target == arrow.FLOAT64 && integer != nil:
		return convert(a, to, func(i int) (float64, bool) { return float64(integer(i)), true })
	case target == arrow.FLOAT64 && from == arrow.FLOAT32:
		return reparse(a, to, parseDouble)
	case target == arrow.STRING && (number || from == arrow.DATE32):
		return printAll(a), nil
	case target == arrow.DATE32 && from == arrow.STRING:
		return reparse(a, to, parseSQLDate)
	case target == arrow.DECIMAL128 && (number || from == arrow.STRING):
		decimal := to.(*arrow.Decimal128Type)
		return reparse(a, to, func(text []byte) (decimal128.Num, bool) { return roundDecimal(text, decimal) })
	}
	return castScalar(a, to)
}

func printAll(a arrow.Array) arrow.Array {
	out, value := NewBytes(a.Len(), 8*a.Len()), NewPrinter(a)
	for i := range a.Len() {
		out.Data = value(out.Data, i)
		out.End()
	}
	return out.Array(arrow.BinaryTypes.String, validityOf(a))
}

// reparse converts values through the text that Java prints for them.
func reparse[T any](a arrow.Array, to arrow.DataType, parse func(text []byte) (T, bool)) (arrow.Array, error) {
	var text []byte
	value := NewPrinter(a)
	return convert(a, to, func(i int) (T, bool) {
		text = value(text[:0], i)
		return parse(text)
	})
}

func parseDouble(text []byte) (float64, bool) {
	v, err := strconv.ParseFloat(string(text), 64)
	return v, err == nil
}

// parseSQLDate is java.sql.Date.valueOf, to which leading zeros in months and days are optional.
func parseSQLDate(text []byte) (days int32, ok bool) {
	if days, ok = literal.ParseDate(text); ok {
		return days, true
	}
	t, err := time.Parse("2006-1-2", string(text))
	return int32(t.Unix() / 86_400), err == nil
}

var decimalText = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)

// roundDecimal rounds halves away from zero.
func roundDecimal(text []byte, t *arrow.Decimal128Type) (decimal128.Num, bool) {
	n, ok := literal.ParseDecimal(text, t.Precision, t.Scale)
	if ok || !decimalText.Match(text) {
		return n, ok
	}
	exact, ok := new(big.Rat).SetString(string(text))
	if !ok {
		return n, false
	}
	return literal.ParseDecimal([]byte(exact.FloatString(int(t.Scale))), t.Precision, t.Scale)
}
