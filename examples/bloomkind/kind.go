// Package bloomkind adds a kind of index to Tarn from outside: a bloom filter of a string column, for = and IN.
package bloomkind

import (
	"errors"
	"hash/crc32"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/expr"
	"github.com/tarnlake/tarn/index"
)

// Kind goes into tarn.Options.IndexKinds.
type Kind struct{}

// Name implements index.Kind.
func (Kind) Name() string { return "string_bloom" }

// Check implements index.Kind.
func (Kind) Check(on []arrow.Field) error {
	if len(on) != 1 || on[0].Type.ID() != arrow.STRING {
		return errors.New("it is on one string")
	}
	return nil
}

// place returns the byte and the bit that stand for a value.
func place(bits []byte, value string) (*byte, byte) {
	hash := crc32.ChecksumIEEE([]byte(value))
	return &bits[int(hash/8)%len(bits)], 1 << (hash % 8)
}

// Summarize implements index.Kind. All the rows are one zone.
func (Kind) Summarize(values arrow.RecordBatch) (index.Summary, error) {
	texts := values.Column(0).(*array.String)
	bits := make([]byte, 4*texts.Len())
	for row := range texts.Len() {
		at, bit := place(bits, texts.Value(row))
		*at |= bit
	}
	zones := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: "bits", Type: arrow.BinaryTypes.Binary}}, nil))
	zones.Field(0).(*array.BinaryBuilder).Append(bits)
	return index.Summary{Zones: zones.NewRecordBatch()}, nil
}

// MayMatch implements index.Kind.
func (Kind) MayMatch(filter *expr.Filter, on []arrow.Field, zones arrow.RecordBatch) []bool {
	filters := zones.Column(0).(*array.Binary)
	wanted, limited := filter.Values(on[0].Name)
	may := make([]bool, filters.Len())
	for zone := range may {
		may[zone] = !limited
		for i := 0; !may[zone] && i < wanted.Len(); i++ {
			at, bit := place(filters.Value(zone), wanted.(*array.String).Value(i))
			may[zone] = *at&bit != 0
		}
	}
	return may
}
