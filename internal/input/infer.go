package input

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/literal"
)

// dataType chooses the type that holds every value of s, the column at path. Strings hold anything.
func (s *shape) dataType(path string, isKey func(path string) bool) arrow.DataType {
	// Keys are compared as text, so they take another type only if it prints them as they were spelt.
	if isKey(path) && (s.respelt || s.kinds != kindInteger && s.kinds != kindDate) {
		return arrow.BinaryTypes.String
	}
	switch s.kinds {
	case kindBool:
		return arrow.FixedWidthTypes.Boolean
	case kindDate:
		return arrow.FixedWidthTypes.Date32
	case kindLocalTime, kindZonedTime:
		return column.Timestamp(arrow.Microsecond, s.kinds == kindZonedTime)
	case kindList:
		return column.List(s.element.dataType(path+"[]", isKey), true)
	case kindObject:
		return s.objectType(path, isKey)
	default:
		return s.numberType()
	}
}

func (s *shape) numberType() arrow.DataType {
	switch {
	case s.kinds&^numberKinds != 0 || s.kinds&^kindNonFinite == 0:
	case s.kinds == kindInteger && !s.notLong:
		return arrow.PrimitiveTypes.Int64
	case s.kinds != kindInteger && !s.notDouble:
		return arrow.PrimitiveTypes.Float64
	case s.kinds&kindNonFinite == 0 && s.whole+s.scale <= literal.MaxPrecision:
		return &arrow.Decimal128Type{Precision: literal.MaxPrecision, Scale: int32(s.scale)}
	}
	return arrow.BinaryTypes.String
}

func (s *shape) objectType(path string, isKey func(string) bool) arrow.DataType {
	if len(s.fields) > 0 && len(caseTwins(s.names.list)) == 0 {
		fields := make([]arrow.Field, len(s.fields))
		for i, name := range s.names.list {
			fields[i] = arrow.Field{Name: name, Type: s.fields[i].dataType(path+"."+name, isKey), Nullable: true}
		}
		return arrow.StructOf(fields...)
	}
	s.becomeMap()
	for _, family := range []kinds{kindBool, numberKinds, stringKinds, kindObject, kindList} {
		if s.entries.kinds&^family == 0 {
			return column.Map(arrow.BinaryTypes.String, s.entries.dataType(path+"[]", isKey), true)
		}
	}
	return arrow.BinaryTypes.String
}

// isKey reports whether Keys names the column, as the input spells it or as it is renamed.
func (o Options) isKey(name string) bool {
	for _, key := range o.Keys {
		if key = strings.TrimSpace(key); strings.EqualFold(key, name) || strings.EqualFold(key, legalName(name)) {
			return true
		}
	}
	return false
}

// requires reports whether the only column of a file is known not to take nulls.
func (o Options) requires(name string) bool {
	if o.Schema != nil {
		if at := column.Find(o.Schema, legalName(name)); at >= 0 && !o.Schema.Field(at).Nullable {
			return true
		}
	}
	return o.Keyed
}

// widen returns the type that holds the values of two files' columns, or nil.
func widen(a, b arrow.DataType) arrow.DataType {
	if arrow.TypeEqual(a, b) {
		return a
	}
	wholeA, scaleA, exactA := exactDigits(a)
	wholeB, scaleB, exactB := exactDigits(b)
	switch {
	case arrow.IsInteger(a.ID()) && arrow.IsInteger(b.ID()):
		return arrow.PrimitiveTypes.Int64
	case exactA && exactB:
		scale := max(scaleA, scaleB)
		return &arrow.Decimal128Type{Precision: min(literal.MaxPrecision, max(wholeA, wholeB)+scale), Scale: scale}
	case arrow.IsFloating(a.ID()) && arrow.IsFloating(b.ID()):
		return arrow.PrimitiveTypes.Float64
	}
	return nil
}

func exactDigits(t arrow.DataType) (whole, scale int32, ok bool) {
	switch t := t.(type) {
	case *arrow.Int32Type:
		return 10, 0, true
	case *arrow.Int64Type:
		return 19, 0, true
	case *arrow.Decimal128Type:
		return t.Precision - t.Scale, t.Scale, true
	}
	return 0, 0, false
}
