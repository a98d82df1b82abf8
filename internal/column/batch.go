// Package column holds the few operations on Arrow arrays that Tarn needs: gather, cast, check,
// order and print. All memory that it makes is garbage collected, so nothing inside Tarn calls
// Retain or Release, and nothing but Overwrite changes an array once it has been handed on.
package column

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Batches is a stream of record batches. It ends after its first error.
type Batches = iter.Seq2[arrow.RecordBatch, error]

// owned marks a batch whose memory nobody will free or reuse.
type owned struct{ arrow.RecordBatch }

// NewBatch makes a batch from garbage-collected arrays, which Own will not copy.
func NewBatch(schema *arrow.Schema, columns []arrow.Array, rows int) arrow.RecordBatch {
	return owned{array.NewRecordBatch(schema, columns, int64(rows))}
}

// Own returns rows [from, to) of batch in memory that is safe to keep: a caller may free or reuse
// that of the original.
func Own(batch arrow.RecordBatch, from, to int) arrow.RecordBatch {
	if _, ok := batch.(owned); ok {
		return Slice(batch, from, to)
	}
	batch = batch.NewSlice(int64(from), int64(to))
	defer batch.Release()
	columns, fields := make([]arrow.Array, batch.NumCols()), batch.Schema().Fields()
	for i, c := range batch.Columns() {
		columns[i] = clone(c.Data())
		if dictionary, ok := columns[i].(*array.Dictionary); ok {
			columns[i] = decodeDictionary(dictionary)
		}
		fields[i].Type = columns[i].DataType()
	}
	return NewBatch(arrow.NewSchema(fields, nil), columns, to-from)
}

// clone copies an array of any type. Only what is in use is copied, where Arrow knows how.
func clone(data arrow.ArrayData) arrow.Array {
	a := array.MakeFromData(data)
	defer a.Release()
	if !sharesBuffers(a.DataType()) {
		if copied, err := array.Concatenate([]arrow.Array{a}, memory.DefaultAllocator); err == nil {
			return copied
		}
	}
	buffers := make([]*memory.Buffer, len(data.Buffers()))
	for i, b := range data.Buffers() {
		if b != nil {
			buffers[i] = memory.NewBufferBytes(slices.Clone(b.Bytes()))
		}
	}
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		children[i] = clone(child).Data()
	}
	copied := array.NewData(data.DataType(), data.Len(), buffers, children, a.NullN(), data.Offset())
	if dictionary, ok := data.Dictionary().(*array.Data); ok && dictionary != nil {
		copied.SetDictionary(clone(dictionary).Data())
	}
	return array.MakeFromData(copied)
}

// sharesBuffers reports whether concatenating arrays of a type may keep their memory.
func sharesBuffers(t arrow.DataType) bool {
	switch t := t.(type) {
	case *arrow.DictionaryType, arrow.BinaryViewDataType, arrow.ExtensionType:
		return true
	case arrow.NestedType:
		return slices.ContainsFunc(t.Fields(), func(f arrow.Field) bool { return sharesBuffers(f.Type) })
	}
	return false
}

// Slice returns rows [from, to) of batch without copying.
func Slice(batch arrow.RecordBatch, from, to int) arrow.RecordBatch {
	if from == 0 && to == int(batch.NumRows()) {
		return batch
	}
	return owned{batch.NewSlice(int64(from), int64(to))}
}

// Project returns the given columns of batch.
func Project(batch arrow.RecordBatch, columns []int) arrow.RecordBatch {
	arrays := make([]arrow.Array, len(columns))
	for i, c := range columns {
		arrays[i] = batch.Column(c)
	}
	return NewBatch(Select(batch.Schema(), columns), arrays, int(batch.NumRows()))
}

// Select returns the given fields of schema.
func Select(schema *arrow.Schema, columns []int) *arrow.Schema {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = schema.Field(c)
	}
	return arrow.NewSchema(fields, nil)
}

// Across returns column c of each batch.
func Across(batches []arrow.RecordBatch, c int) []arrow.Array {
	arrays := make([]arrow.Array, len(batches))
	for i, b := range batches {
		arrays[i] = b.Column(c)
	}
	return arrays
}

// Concat joins one or more arrays of one type.
func Concat(arrays []arrow.Array) (arrow.Array, error) {
	if len(arrays) == 1 {
		return arrays[0], nil
	}
	return array.Concatenate(arrays, memory.DefaultAllocator)
}

// ConcatBatches joins one or more batches of one schema.
func ConcatBatches(batches []arrow.RecordBatch) (_ arrow.RecordBatch, err error) {
	columns := make([]arrow.Array, batches[0].NumCols())
	for c := range columns {
		if columns[c], err = Concat(Across(batches, c)); err != nil {
			return nil, err
		}
	}
	return NewBatch(batches[0].Schema(), columns, Rows(batches)), nil
}

// SameStrings reports whether two arrays hold the same strings at the same offsets, and no null.
func SameStrings(a, b arrow.Array) bool {
	if a.DataType().ID() != arrow.STRING || b.DataType().ID() != arrow.STRING || a.NullN()+b.NullN() > 0 {
		return false
	}
	x, y := BytesOf(a), BytesOf(b)
	return bytes.Equal(Reinterpret[byte](x.Offsets), Reinterpret[byte](y.Offsets)) &&
		bytes.Equal(x.Data[x.Offsets[0]:x.Offsets[x.Len()]], y.Data[y.Offsets[0]:y.Offsets[y.Len()]])
}

// Shared returns columns in which those with the same strings are one array, as a key and the record
// key often are. A gatherer of batches copies such columns once.
func Shared(columns []arrow.Array) []arrow.Array {
	columns = slices.Clone(columns)
	for i, a := range columns {
		if twin := slices.IndexFunc(columns[:i], func(b arrow.Array) bool { return SameStrings(a, b) }); twin >= 0 {
			columns[i] = columns[twin]
		}
	}
	return columns
}

// Named returns the column of batch with exactly that name, or nil.
func Named(batch arrow.RecordBatch, name string) arrow.Array {
	if at := batch.Schema().FieldIndices(name); len(at) > 0 {
		return batch.Column(at[0])
	}
	return nil
}

// Child returns field i of a, null wherever a is. Arrow leaves those values undefined.
func Child(a *array.Struct, i int) arrow.Array {
	child := a.Field(i)
	if a.NullN() == 0 {
		return child
	}
	refs := make([]Ref, a.Len())
	for row := range refs {
		if a.IsValid(row) {
			refs[row] = Ref{1, int32(row)}
		}
	}
	return NewGatherer([]arrow.Array{Nulls(child.DataType(), 1), child})(refs)
}

// Find returns the position of the field called name, or else of the only one that differs from
// it in letter case, or else -1.
func Find(schema *arrow.Schema, name string) int {
	if exact := schema.FieldIndices(name); len(exact) > 0 {
		return exact[0]
	}
	found := -1
	for i := range schema.NumFields() {
		if strings.EqualFold(schema.Field(i).Name, name) {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}

// Names lists the fields of schema for a message.
func Names(schema *arrow.Schema) string {
	const most = 40
	var names []string
	for i := range min(schema.NumFields(), most) {
		names = append(names, schema.Field(i).Name)
	}
	if schema.NumFields() > most {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}

// Size returns the bytes that the rows of batch take in memory.
func Size(batch arrow.RecordBatch) int64 {
	var size int64
	for _, c := range batch.Columns() {
		size += rangeSize(c, 0, c.Len())
	}
	return size
}

func rangeSize(a arrow.Array, from, to int) int64 {
	const overhead = 256 // the array's own structs
	n := int64(to - from)
	size := overhead + n/8
	if n == 0 {
		return size
	}
	switch a := a.(type) {
	case *array.String, *array.Binary:
		offsets := BytesOf(a).Offsets
		return size + 4*n + int64(offsets[to]-offsets[from])
	case *array.Dictionary, *array.StringView, *array.BinaryView, *array.LargeString, *array.LargeBinary:
		return size + 32*n // a guess will do: these are converted before they are kept
	case array.ListLike:
		start, _ := a.ValueOffsets(from)
		_, end := a.ValueOffsets(to - 1)
		return size + 4*n + rangeSize(a.ListValues(), int(start), int(max(start, end)))
	case *array.Struct:
		for i := range a.NumField() {
			size += rangeSize(a.Field(i), from, to)
		}
	default:
		if t, ok := a.DataType().(arrow.FixedWidthDataType); ok {
			size += n * int64(t.BitWidth()) / 8
		}
	}
	return size
}
