package input

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/tarnlake/tarn/internal/column"
)

const (
	arrowFileMagic   = "ARROW1"
	arrowStreamMagic = "\xff\xff\xff\xff"
)

// arrowFile is either form of Arrow's IPC format: a stream, or a file, also known as Feather.
type arrowFile struct {
	reader interface {
		Schema() *arrow.Schema
		Read() (arrow.RecordBatch, error)
	}
}

func openArrow(_ context.Context, f *file) (_ container, release func(), err error) {
	stored, release, err := f.stored()
	if err != nil {
		return nil, nil, err
	}
	var a arrowFile
	limits := []ipc.Option{ipc.WithMetadataSizeLimit(f.size), ipc.WithBodySizeLimit(f.size)}
	if buffered := bufio.NewReader(stored); startsWith(buffered, arrowFileMagic) {
		a.reader, err = ipc.NewFileReader(stored, limits...)
	} else {
		a.reader, err = ipc.NewReader(buffered, limits...)
	}
	return a, release, err
}

func (a arrowFile) Schema() *arrow.Schema { return a.reader.Schema() }
func (a arrowFile) Rows() int64           { return 0 }

func (a arrowFile) read(_ context.Context, wanted []int) column.Batches {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for {
			batch, err := a.reader.Read()
			if err == io.EOF { //nolint:errorlint // a wrapped one is that of a file cut short
				return
			}
			if err == nil {
				err = array.ValidateRecordFull(batch)
			}
			if err != nil {
				yield(nil, errors.New(err.Error()))
				return
			}
			batch.Retain() // the reader would release it
			if !yield(column.Project(batch, wanted), nil) {
				return
			}
		}
	}
}
