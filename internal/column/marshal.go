package column

import (
	"bytes"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// Marshal returns a batch as an Arrow stream of its own, for Unmarshal in this same program.
func Marshal(batch arrow.RecordBatch) ([]byte, error) {
	out := bytes.NewBuffer(make([]byte, 0, Size(batch)+1024))
	w := ipc.NewWriter(out, ipc.WithSchema(batch.Schema()))
	err := errors.Join(w.Write(batch), w.Close())
	return out.Bytes(), err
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
	return NewBatch(batch.Schema(), batch.Columns(), int(batch.NumRows())), nil
}
