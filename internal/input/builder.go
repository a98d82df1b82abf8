package input

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/tarnlake/tarn/internal/column"
)

// builder collects the values of one column, of any table type, in the buffers that its array will
// have. After a value has been refused it must be cut back.
type builder struct {
	dataType arrow.DataType
	id       arrow.Type
	width    int // of a value in data, if that is fixed; a boolean takes a byte until the end

	length   int
	nulls    []int32    // their positions
	data     []byte     // the values of a type without children
	offsets  []int32    // of strings and binaries into data, and of lists and maps into their children
	children []*builder // a struct's fields, a list's elements, or a map's keys and values

	// The names that a struct's fields go by in the input, and for each its builder, or nil to drop it.
	names   nameIndex
	members []*builder
}

func newBuilder(t arrow.DataType) *builder {
	b := &builder{dataType: t, id: t.ID(), width: column.Width(t)}
	switch t := t.(type) {
	case *arrow.BooleanType:
		b.width = 1
	case *arrow.StringType, *arrow.BinaryType:
		b.offsets = []int32{0}
	case *arrow.ListType:
		b.offsets, b.children = []int32{0}, []*builder{newBuilder(t.Elem())}
	case *arrow.MapType:
		b.offsets, b.children = []int32{0}, []*builder{newBuilder(t.KeyType()), newBuilder(t.ItemType())}
	case *arrow.StructType:
		for _, field := range t.Fields() {
			b.names.add(field.Name)
			b.children = append(b.children, newBuilder(field.Type))
		}
		b.members = slices.Clone(b.children)
	}
	return b
}

func (b *builder) addNull() {
	b.nulls = append(b.nulls, int32(b.length))
	if b.offsets != nil {
		b.endRun(int(b.offsets[b.length]))
		return
	}
	b.data = append(b.data, make([]byte, b.width)...)
	b.endStruct()
}

func (b *builder) add32(v uint32) {
	b.data = binary.NativeEndian.AppendUint32(b.data, v)
	b.length++
}

func (b *builder) add64(v uint64) {
	b.data = binary.NativeEndian.AppendUint64(b.data, v)
	b.length++
}

func (b *builder) addBytes(v []byte) {
	b.data = append(b.data, v...)
	b.endRun(len(b.data))
}

// endRun completes a value of a type with offsets.
func (b *builder) endRun(end int) {
	b.offsets = append(b.offsets, int32(end))
	b.length++
}

// endStruct completes a struct. The fields that were given no value are null.
func (b *builder) endStruct() {
	b.length++
	for _, field := range b.children {
		if field.length < b.length {
			field.addNull()
		}
	}
}

// cutBack keeps the first n values, and nothing of one that was refused.
func (b *builder) cutBack(n int) {
	for len(b.nulls) > 0 && int(b.nulls[len(b.nulls)-1]) >= n {
		b.nulls = b.nulls[:len(b.nulls)-1]
	}
	inner, size := n, n*b.width
	if b.length = n; b.offsets != nil {
		b.offsets, inner, size = b.offsets[:n+1], int(b.offsets[n]), int(b.offsets[n])
	}
	if b.children == nil {
		b.data = b.data[:size]
	}
	for _, child := range b.children {
		child.cutBack(inner)
	}
}

// reserve makes room for factor times what b holds.
func (b *builder) reserve(factor float64) {
	b.data = column.Grow(b.data, int(float64(len(b.data))*(factor-1)))
	b.offsets = column.Grow(b.offsets, int(float64(len(b.offsets))*(factor-1)))
	for _, child := range b.children {
		child.reserve(factor)
	}
}

func (b *builder) array() arrow.Array {
	valid := column.Validity{Nulls: len(b.nulls)}
	if valid.Nulls > 0 {
		valid.Bits = bytes.Repeat([]byte{0xff}, (b.length+7)/8)
		for _, i := range b.nulls {
			bitutil.ClearBit(valid.Bits, int(i))
		}
	}
	offsets, children := column.Reinterpret[byte](b.offsets), b.childArrays()
	buffers := [][]byte{b.data}
	switch t := b.dataType.(type) {
	case *arrow.BooleanType:
		buffers[0] = make([]byte, (b.length+7)/8)
		for i, bit := range b.data {
			buffers[0][i/8] |= bit << (i % 8)
		}
	case *arrow.StringType, *arrow.BinaryType:
		buffers = [][]byte{offsets, b.data}
	case *arrow.ListType:
		buffers[0] = offsets
	case *arrow.MapType:
		entries := column.Make(t.Elem(), b.children[0].length, column.Validity{}, nil, children...)
		buffers[0], children = offsets, []arrow.Array{entries}
	case *arrow.StructType:
		buffers = nil
	}
	return column.Make(b.dataType, b.length, valid, buffers, children...)
}

func (b *builder) childArrays() []arrow.Array {
	arrays := make([]arrow.Array, len(b.children))
	for i, child := range b.children {
		arrays[i] = child.array()
	}
	return arrays
}

// rowBuilder collects the rows of one block, as a struct whose members are the file's columns.
type rowBuilder struct {
	*builder
	schema *arrow.Schema
	block  block
	starts []int32 // of the rows in the block
}

// newRowBuilder sends the file's column names[i] to the column targets[i] of schema.
func newRowBuilder(schema *arrow.Schema, names nameIndex, targets []int, b block) *rowBuilder {
	rows := &rowBuilder{newBuilder(arrow.StructOf(schema.Fields()...)), schema, b, make([]int32, 0, b.marks+1)}
	rows.names, rows.members = names, make([]*builder, len(targets))
	for i, target := range targets {
		if target != dropped {
			rows.members[i] = rows.children[target]
		}
	}
	return rows
}

// endRow completes the row between two offsets in the block.
func (r *rowBuilder) endRow(start, end int) {
	r.starts = append(r.starts, int32(start))
	r.endRows(end)
}

// endRows completes the rows that have a start, of which the last ends at an offset. The first rows show
// how large the buffers must be for all, which spares them from growing by copies.
func (r *rowBuilder) endRows(end int) {
	const sampleRows, slack = 512, 1.05
	before := r.length
	for r.length < len(r.starts) {
		r.endStruct()
	}
	if before < sampleRows && r.length >= sampleRows {
		byRows, byBytes := float64(r.block.marks+1)/float64(r.length), float64(len(r.block.text))/float64(end)
		r.reserve(slack * max(1, min(byRows, byBytes)))
	}
}

func (r *rowBuilder) batch() arrow.RecordBatch {
	return column.NewBatch(r.schema, r.childArrays(), r.length)
}
