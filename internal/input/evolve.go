package input

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/literal"
)

// mayGrow reports whether an input's column is one of Schema that could gain nested fields.
func (o Options) mayGrow(name string) bool {
	if !o.Evolve {
		return false
	}
	at := max(column.Find(o.Schema, strings.TrimSpace(name)), column.Find(o.Schema, legalName(name)))
	return at >= 0 && holdsStruct(o.Schema.Field(at).Type)
}

func holdsStruct(t arrow.DataType) bool {
	switch t := t.(type) {
	case *arrow.MapType:
		return holdsStruct(t.ItemType())
	case *arrow.ListType:
		return holdsStruct(t.Elem())
	}
	return t.ID() == arrow.STRUCT
}

// inferAdded types the columns that the given schema lacks, by one more pass over each text file
// that has any.
func (s *Source) inferAdded(ctx context.Context, groups []*group) (err error) {
	for _, g := range groups {
		s.added = append(s.added, g.spelling)
		for _, m := range g.members {
			if text, ok := m.part.reader.(*textReader); ok && !text.infer {
				text.infer = true
				if m.part.columns, err = text.survey(ctx); err != nil {
					return err
				}
			}
			m.part.columns[m.at].added = true
		}
	}
	return s.inferTypes(groups)
}

// grownType returns the type in which to deliver a column of the given schema.
func (s *Source) grownType(g *group) arrow.DataType {
	var types []arrow.DataType
	var text *shape
	for _, m := range g.members {
		if c := m.column(); c.stored != nil {
			types = append(types, c.stored)
		} else {
			text = merged(text, c.shape)
		}
	}
	have := g.field.Type
	if text != nil {
		if s.opts.Widen {
			have = text.widened(have)
		}
		have = text.extend(have, g.field.Name, s.opts.isKey)
		types = append(types, have)
	}
	return commonType(have, types)
}

// widened returns the narrowest of Hudi's promotions of have that holds the numbers of s, or have.
func (s *shape) widened(have arrow.DataType) arrow.DataType {
	if s.kinds&numberKinds == 0 {
		return have
	}
	decimal, isDecimal := have.(*arrow.Decimal128Type)
	switch {
	case isDecimal && s.whole+s.scale <= literal.MaxPrecision:
		scale := max(decimal.Scale, int32(s.needed))
		if digits := max(decimal.Precision-decimal.Scale, int32(s.whole)) + scale; digits <= literal.MaxPrecision {
			return &arrow.Decimal128Type{Precision: digits, Scale: scale}
		}
	case !arrow.IsInteger(have.ID()):
	case s.needed > 0 && !s.notDouble:
		return arrow.PrimitiveTypes.Float64
	case s.needed == 0 && s.notInt && !s.notLong:
		return arrow.PrimitiveTypes.Int64
	}
	return have
}

// extend returns have, the type of the column at path, with the nested fields that only s has.
func (s *shape) extend(have arrow.DataType, path string, isKey func(string) bool) arrow.DataType {
	switch have := have.(type) {
	case *arrow.ListType:
		if s.element != nil {
			return column.List(s.element.extend(have.Elem(), path+"[]", isKey), have.ElemField().Nullable)
		}
	case *arrow.MapType:
		s.becomeMap()
		return column.Map(have.KeyType(), s.entries.extend(have.ItemType(), path+"[]", isKey), have.ItemField().Nullable)
	case *arrow.StructType:
		fields, shapes := have.Fields(), map[int]*shape{}
		for i, name := range s.names.list {
			at := place(&fields, name)
			shapes[at] = merged(shapes[at], s.fields[i])
		}
		for at, values := range shapes {
			if f := &fields[at]; at < have.NumFields() {
				f.Type = values.extend(f.Type, path+"."+f.Name, isKey)
			} else {
				f.Type = values.dataType(path+"."+f.Name, isKey)
			}
		}
		return arrow.StructOf(fields...)
	}
	return have
}

// place returns the position of a field, which it adds as a string if there is none.
func place(fields *[]arrow.Field, name string) int {
	if at := column.Find(arrow.NewSchema(*fields, nil), name); at >= 0 {
		return at
	}
	*fields = append(*fields, arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Nullable: true})
	return len(*fields) - 1
}

// commonType returns the table type that holds the values of all of types. At any depth where there
// is none, or where they hold only nulls, it is have.
func commonType(have arrow.DataType, types []arrow.DataType) arrow.DataType {
	types = slices.DeleteFunc(types, func(t arrow.DataType) bool { return t.ID() == arrow.NULL })
	if len(types) == 0 {
		return have
	}
	if _, nested := have.(arrow.NestedType); nested && !slices.ContainsFunc(types, func(t arrow.DataType) bool { return t.ID() != have.ID() }) {
		return commonChildren(have, types)
	}
	var all arrow.DataType
	for _, t := range types {
		t, err := column.Canonical(t)
		if err == nil && all != nil {
			t = widen(all, t)
		}
		if all = t; err != nil || all == nil {
			return have
		}
	}
	return all
}

// commonChildren is commonType for types that are all nested in the way that have is.
func commonChildren(have arrow.DataType, types []arrow.DataType) arrow.DataType {
	switch have := have.(type) {
	case *arrow.ListType:
		for i, t := range types {
			types[i] = t.(*arrow.ListType).Elem()
		}
		return column.List(commonType(have.Elem(), types), have.ElemField().Nullable)
	case *arrow.MapType:
		for i, t := range types {
			types[i] = t.(*arrow.MapType).ItemType()
		}
		return column.Map(have.KeyType(), commonType(have.ItemType(), types), have.ItemField().Nullable)
	case *arrow.StructType:
		fields, children := have.Fields(), map[int][]arrow.DataType{}
		for _, t := range types {
			for _, f := range t.(*arrow.StructType).Fields() {
				at := place(&fields, f.Name)
				children[at] = append(children[at], f.Type)
			}
		}
		for at, types := range children {
			fields[at].Type = commonType(fields[at].Type, types)
		}
		return arrow.StructOf(fields...)
	}
	return have
}
