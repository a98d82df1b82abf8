package column_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/column/columntest"
	"github.com/tarnlake/tarn/internal/format/schema"
)

func repeated(value string, n int) arrow.Array {
	values := column.Repeated([]byte(value), n)
	return values.Array(arrow.BinaryTypes.String, column.Validity{})
}

func TestMarshalStoresTwinsAndConstantsOnce(t *testing.T) {
	const rows = 5000
	all, _ := schema.ParseSQL(columntest.AllTypes)
	plain := columntest.Random(rand.New(rand.NewPCG(1, 2)), all, rows)
	fields, columns := all.Fields(), plain.Columns()
	text, constant := column.Named(plain, "s"), repeated("a\x00\xff", rows)
	for _, a := range []arrow.Array{text, constant, constant, repeated("", rows)} {
		fields = append(fields, arrow.Field{Name: "more", Type: a.DataType(), Nullable: true, Metadata: arrow.NewMetadata([]string{"z", "twin"}, []string{"1", "x"})})
		columns = append(columns, a)
	}
	whole := column.NewBatch(arrow.NewSchema(fields, nil), columns, rows)
	for _, batch := range []arrow.RecordBatch{whole, column.Slice(whole, 7, 900), column.Slice(whole, 3, 4), column.Slice(whole, 9, 9)} {
		data, err := column.Marshal(batch)
		if err != nil {
			t.Fatal(err)
		}
		back, err := column.Unmarshal(bytes.NewReader(data))
		if err != nil || !back.Schema().Equal(batch.Schema()) {
			t.Fatalf("%d rows: got %v, %v", batch.NumRows(), back, err)
		}
		columntest.Equal(t, "rows", columntest.Lines(back), columntest.Lines(batch))
	}
	with, _ := column.Marshal(whole)
	if without, _ := column.Marshal(plain); len(with)-len(without) > rows {
		t.Errorf("four such columns take %d bytes", len(with)-len(without))
	}
}

func TestGatheringColumnsOfOneValue(t *testing.T) {
	const rows = 400
	nulls := column.Nulls(arrow.BinaryTypes.String, rows)
	for name, sources := range map[string][]arrow.Array{
		"one value":       {repeated("ab", rows), array.NewSlice(repeated("ab", rows+5), 5, rows+5)},
		"one each":        {repeated("ab", rows), repeated("ac", rows)},
		"empty and null":  {repeated("", rows), nulls},
		"all but the end": {repeated("ab", rows), column.NewGatherer([]arrow.Array{repeated("ab", 1), repeated("a", 1)})(append(make([]column.Ref, rows-1), column.Ref{Source: 1}))},
	} {
		var refs []column.Ref
		for i := range int32(2 * rows) {
			refs = append(refs, column.Ref{Source: i % 2, Row: i / 2})
		}
		got := column.NewGatherer(sources)(refs)
		for i, ref := range refs {
			if from := sources[ref.Source]; got.ValueStr(i) != from.ValueStr(int(ref.Row)) || got.IsNull(i) != from.IsNull(int(ref.Row)) {
				t.Fatalf("%s: row %d is %q", name, i, got.ValueStr(i))
			}
		}
	}
}
