package column

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// A column of strings that is an earlier one again, or has one value throughout, is stored as nulls
// without a type. The last entry of its metadata then has one of these keys.
const (
	keyTwin  = "twin"  // the number of the earlier column
	keyValue = "value" // the value
)

// Marshal returns a batch of table types as an Arrow stream of its own, for Unmarshal in this same program.
func Marshal(batch arrow.RecordBatch) ([]byte, error) {
	batch = abridge(batch)
	out := bytes.NewBuffer(Uncleared[byte](int(Size(batch)) + 256*int(batch.NumCols()+1))[:0])
	w := ipc.NewWriter(out, ipc.WithSchema(batch.Schema()))
	err := errors.Join(w.Write(batch), w.Close())
	return out.Bytes(), err
}

func abridge(batch arrow.RecordBatch) arrow.RecordBatch {
	fields, columns := batch.Schema().Fields(), slices.Clone(batch.Columns())
	for i, a := range batch.Columns() {
		if a.DataType().ID() != arrow.STRING {
			continue
		}
		key, entry := keyTwin, ""
		if twin := slices.Index(batch.Columns(), a); twin < i {
			entry = strconv.Itoa(twin)
		} else if value, ok := soleValue(BytesOf(a)); ok && a.NullN() == 0 {
			key, entry = keyValue, string(value)
		} else {
			continue
		}
		f := &fields[i]
		f.Metadata = arrow.NewMetadata(append(slices.Clip(f.Metadata.Keys()), key), append(slices.Clip(f.Metadata.Values()), entry))
		f.Type, columns[i] = arrow.Null, array.NewNull(a.Len())
	}
	return NewBatch(arrow.NewSchema(fields, new(batch.Schema().Metadata())), columns, int(batch.NumRows()))
}

// Unmarshal is the inverse of Marshal.
func Unmarshal(data io.Reader) (arrow.RecordBatch, error) {
	r, err := ipc.NewReader(data)
	if err != nil {
		return nil, err
	}
	batch, err := r.Read()
	if err != nil {
		return nil, err
	}
	fields, columns, rows := batch.Schema().Fields(), slices.Clone(batch.Columns()), int(batch.NumRows())
	for i := range fields {
		f := &fields[i]
		keys, entries, last := f.Metadata.Keys(), f.Metadata.Values(), f.Metadata.Len()-1
		if f.Type.ID() != arrow.NULL || last < 0 {
			continue
		}
		f.Type, f.Metadata = arrow.BinaryTypes.String, arrow.NewMetadata(keys[:last], entries[:last])
		if keys[last] == keyValue {
			values := Repeated([]byte(entries[last]), rows)
			columns[i] = values.Array(f.Type, Validity{})
		} else if twin, err := strconv.Atoi(entries[last]); err == nil && twin >= 0 && twin < i {
			columns[i] = columns[twin]
		} else {
			return nil, errors.New("a stored batch is damaged")
		}
	}
	return NewBatch(arrow.NewSchema(fields, new(batch.Schema().Metadata())), columns, rows), nil
}
