package column

import (
	"errors"
	"fmt"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/errs"
)

// Cast converts a to the table type to. No value changes, except that a timestamp is rounded down
// to the unit of to, and one without a zone is taken as UTC. A value that does not fit is an
// *errs.RowError with its position in a. Types that do not convert are errs.ErrInvalid, unless a
// holds only nulls.
func Cast(a arrow.Array, to arrow.DataType) (arrow.Array, error) {
	return conversion{scalar: castScalar, fields: castFields}.apply(a, to)
}

// Castable reports whether Cast converts between two table types that have no children, given
// values that fit.
func Castable(from, to arrow.DataType) bool {
	out, _ := castScalar(Nulls(from, 0), to)
	return out != nil || arrow.TypeEqual(from, to)
}

// conversion walks nested types for Cast and Promote.
type conversion struct {
	// scalar converts a type without children. It returns nothing if the types do not convert.
	scalar func(a arrow.Array, to arrow.DataType) (arrow.Array, error)
	// fields returns the values for each field of to, or nil where a has none.
	fields func(a *array.Struct, to *arrow.StructType) ([]arrow.Array, error)
}

func (c conversion) apply(a arrow.Array, to arrow.DataType) (arrow.Array, error) {
	if arrow.TypeEqual(a.DataType(), to) {
		return a, nil
	}
	if a.NullN() == a.Len() {
		return Nulls(to, a.Len()), nil
	}
	switch a := a.(type) {
	case array.ExtensionArray:
		return c.apply(a.Storage(), to)
	case *array.Dictionary:
		if decoded := decodeDictionary(a); decoded.DataType().ID() != arrow.DICTIONARY {
			return c.apply(decoded, to)
		}
	case *array.Struct:
		if to, ok := to.(*arrow.StructType); ok {
			return c.applyToStruct(a, to)
		}
	case array.ListLike:
		if to, ok := to.(arrow.ListLikeType); ok && (a.DataType().ID() == arrow.MAP) == (to.ID() == arrow.MAP) {
			return c.applyToList(a, to)
		}
	default:
		if out, err := c.scalar(a, to); out != nil || err != nil {
			return out, err
		}
	}
	return nil, errs.Invalid("found %s where %s is expected", TypeName(a.DataType()), TypeName(to))
}

// decodeDictionary returns the values that a stands for, or a itself if no table can hold them.
func decodeDictionary(a *array.Dictionary) arrow.Array {
	t, err := Canonical(a.DataType())
	if err != nil {
		return a
	}
	values, err := Cast(a.Dictionary(), t)
	if err != nil {
		return a
	}
	refs := make([]Ref, a.Len())
	for i := range refs {
		if a.IsValid(i) {
			refs[i] = Ref{1, int32(a.GetValueIndex(i))}
		}
	}
	return NewGatherer([]arrow.Array{Nulls(t, 1), values})(refs)
}

// castFields matches fields by name, and refuses to drop one.
func castFields(a *array.Struct, to *arrow.StructType) ([]arrow.Array, error) {
	wanted := arrow.NewSchema(to.Fields(), nil)
	children := make([]arrow.Array, to.NumFields())
	for i, f := range a.DataType().(*arrow.StructType).Fields() {
		at := Find(wanted, f.Name)
		if at < 0 || children[at] != nil {
			return nil, errs.Invalid("the field %q is not in %s", f.Name, TypeName(to))
		}
		children[at] = a.Field(i)
	}
	return children, nil
}

func (c conversion) applyToStruct(a *array.Struct, to *arrow.StructType) (arrow.Array, error) {
	children, err := c.fields(a, to)
	if err != nil {
		return nil, err
	}
	for i, f := range to.Fields() {
		if children[i] == nil {
			children[i] = Nulls(f.Type, a.Len())
		} else if children[i], err = c.apply(children[i], f.Type); err != nil {
			return nil, fmt.Errorf("field %q: %w", f.Name, err)
		}
	}
	return Make(to, a.Len(), validityOf(a), nil, children...), nil
}

func (c conversion) applyToList(a array.ListLike, to arrow.ListLikeType) (arrow.Array, error) {
	offsets := make([]int32, a.Len()+1)
	first, _ := a.ValueOffsets(0)
	for i := range a.Len() {
		start, end := a.ValueOffsets(i)
		if start-first != int64(offsets[i]) {
			return nil, errs.Invalid("the lists of a %s are out of order: convert it to a plain list", a.DataType())
		}
		offsets[i+1] = int32(end - first)
	}
	elements := array.NewSlice(a.ListValues(), first, first+int64(offsets[a.Len()]))
	if to.ID() == arrow.MAP { // entries are matched by position: their names vary
		entries := elements.(*array.Struct)
		fields := to.Elem().(*arrow.StructType).Fields()
		fields[0].Type, fields[1].Type = entries.Field(0).DataType(), entries.Field(1).DataType()
		elements = Make(arrow.StructOf(fields...), entries.Len(), Validity{}, nil, entries.Field(0), entries.Field(1))
	}
	elements, err := c.apply(elements, to.Elem())
	if err != nil {
		return nil, ownerOfElement(err, offsets)
	}
	return Make(to, a.Len(), validityOf(a), [][]byte{Reinterpret[byte](offsets)}, elements), nil
}

// ownerOfElement moves a row error from an element to the list that holds it.
func ownerOfElement(err error, offsets []int32) error {
	bad, ok := errors.AsType[*errs.RowError](err)
	if !ok {
		return err
	}
	row := sort.Search(len(offsets)-1, func(i int) bool { return int64(offsets[i+1]-offsets[0]) > bad.Row })
	return &errs.RowError{Row: int64(row), Reason: bad.Reason}
}
