package sorter

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/parallel"
)

const blockBytes = 256 << 10

// block is a sorted batch in the spill file, as an Arrow stream of its own.
type block struct {
	offset, size int64
	first, last  uint64 // its numeric keys
}

// run is blocks that are sorted as a whole.
type run []block

// spill is a temporary file that only grows.
type spill struct {
	dir  string
	file *os.File
	size int64
}

func (s *spill) explain(err error) error {
	return fmt.Errorf("spilling to a temporary file (allow more memory, or set TMPDIR to a larger disk): %w", err)
}

func (s *spill) write(ctx context.Context, pool *parallel.Pool, batches jobs) (r run, err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "tarn-spill-"); err != nil {
			return nil, s.explain(err)
		}
		_ = os.Remove(s.file.Name()) // where an open file may be removed, not even a kill leaves it behind
	}
	type encoded struct {
		block
		data []byte
	}
	for e, err := range parallel.Map(ctx, pool, batches, func(j job) (e encoded, err error) {
		batch := j()
		if numbered(batch) {
			keys := Keys(batch)
			e.first, e.last = keys[0], keys[len(keys)-1]
		}
		e.data, err = column.Marshal(batch)
		return e, err
	}) {
		if err != nil {
			return nil, err
		}
		if _, err := s.file.WriteAt(e.data, s.size); err != nil {
			return nil, s.explain(err)
		}
		e.offset, e.size = s.size, int64(len(e.data))
		r, s.size = append(r, e.block), s.size+e.size
	}
	return r, nil
}

func (s *spill) read(b block) (arrow.RecordBatch, error) {
	batch, err := column.Unmarshal(io.NewSectionReader(s.file, b.offset, b.size))
	if err != nil {
		return nil, s.explain(err)
	}
	return batch, nil
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
		s.file = nil
	}
}
