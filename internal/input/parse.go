package input

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/literal"
)

const microsPerDay = 24 * 60 * 60 * 1_000_000

// addText adds the value that text spells, and reports whether it is one of b's type. Blank text
// is null, except in strings and binaries.
func (b *builder) addText(text []byte) (ok bool) {
	if b.id == arrow.STRING {
		b.addBytes(text)
		return true
	}
	if text = trim(text); len(text) == 0 && b.id != arrow.BINARY {
		b.addNull()
		return true
	}
	switch b.id {
	case arrow.BOOL:
		return b.addBool(text)
	case arrow.INT32:
		v, ok := parseInteger(text)
		b.add32(uint32(v))
		return ok && int64(int32(v)) == v
	case arrow.INT64:
		v, ok := parseInteger(text)
		b.add64(uint64(v))
		return ok
	case arrow.FLOAT32:
		v, ok := parseFloat(text, 32)
		b.add32(math.Float32bits(float32(v)))
		return ok
	case arrow.FLOAT64:
		v, ok := parseFloat(text, 64)
		b.add64(math.Float64bits(v))
		return ok
	case arrow.DECIMAL128:
		t := b.dataType.(*arrow.Decimal128Type)
		v, ok := literal.ParseDecimal(text, t.Precision, t.Scale)
		b.data = binary.NativeEndian.AppendUint64(b.data, v.LowBits())
		b.add64(uint64(v.HighBits()))
		return ok
	case arrow.DATE32:
		v, ok := literal.ParseTimestamp(text) // midnight is a date too
		b.add32(uint32(v.Micros / microsPerDay))
		return ok && v.Micros%microsPerDay == 0 && !v.Zoned && !v.Finer
	case arrow.TIMESTAMP:
		return b.addTimestamp(text)
	case arrow.BINARY:
		data, err := base64.StdEncoding.AppendDecode(b.data, text)
		b.data = data
		b.endRun(len(data))
		return err == nil
	case arrow.STRUCT, arrow.LIST, arrow.MAP:
		return b.addJSONText(text) == nil
	default:
		return false
	}
}

func (b *builder) addBool(text []byte) bool {
	v, ok := parseBool(text)
	if !ok && len(text) == 1 {
		v, ok = text[0]-'0', text[0]-'0' <= 1
	}
	b.data = append(b.data, v)
	b.length++
	return ok
}

// addTimestamp rounds down to the column's unit, as column.Cast does.
func (b *builder) addTimestamp(text []byte) bool {
	t := b.dataType.(*arrow.TimestampType)
	v, ok := literal.ParseTimestamp(text)
	if t.Unit == arrow.Millisecond {
		v.Micros = (v.Micros - (v.Micros%1000+1000)%1000) / 1000
	}
	b.add64(uint64(v.Micros))
	return ok && (!v.Zoned || t.TimeZone != "")
}

// refusal says why addText did not take text.
func (b *builder) refusal(text []byte) string {
	advice := correctOrRetype
	switch t := b.dataType.(type) {
	case *arrow.BooleanType:
		advice = "write true or false"
	case *arrow.Date32Type:
		advice = "write a date as 2024-12-31"
	case *arrow.TimestampType:
		if advice = "write a time as 2024-12-31T23:59:59Z"; t.TimeZone == "" {
			advice = "write a time as 2024-12-31T23:59:59, without a zone"
		}
	case *arrow.BinaryType:
		advice = "write bytes in base64"
	case arrow.NestedType:
		if f := newBuilder(t).addJSONText(text); f != nil && f.column != "" {
			return fmt.Sprintf("field %q: %s", f.column, f.reason)
		} else if f != nil {
			return f.reason
		}
	}
	return b.misfit(text, advice)
}

const correctOrRetype = "correct the value, or give the column another type with --schema"

func (b *builder) misfit(text []byte, advice string) string {
	return fmt.Sprintf("%s does not fit the type %s; %s", excerpt(text), column.TypeName(b.dataType), advice)
}

// trim drops the spaces and tabs around a value.
func trim(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	for len(text) > 0 && (text[len(text)-1] == ' ' || text[len(text)-1] == '\t') {
		text = text[:len(text)-1]
	}
	return text
}

// parseBool reads true as 1 and false as 0, in any case.
func parseBool(text []byte) (bit byte, ok bool) {
	if len(text) == 4 && bytes.EqualFold(text, []byte("true")) {
		return 1, true
	}
	return 0, len(text) == 5 && bytes.EqualFold(text, []byte("false"))
}

// parseInteger reads any spelling of a whole number, such as the 12.0 that pandas writes for 12.
func parseInteger(text []byte) (int64, bool) {
	digits := text
	if text[0] == '-' {
		digits = text[1:]
	}
	if v, n := literal.ReadDigits(digits, 0); n == len(digits) && 0 < n && n <= 18 {
		if text[0] == '-' {
			return -int64(v), true
		}
		return int64(v), true
	}
	wide, ok := literal.ParseDecimal(text, 19, 0)
	v := int64(wide.LowBits())
	return v, ok && wide == decimal128.FromI64(v)
}

// parseFloat rounds to the nearest float, but refuses a number that is too large for one.
func parseFloat(text []byte, bits int) (float64, bool) {
	if n, ok := scanNumber(text); ok && bits == 64 {
		if v, _, ok := n.nearestDouble(); ok {
			if text[0] == '-' {
				v = -v
			}
			return v, true
		}
	}
	v, err := strconv.ParseFloat(string(text), bits)
	goOnly := bytes.IndexByte(text, '_') >= 0 || len(text) > 2 && (text[1]|0x20 == 'x' || text[2]|0x20 == 'x')
	return v, err == nil && !goOnly
}
