package parquet

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/parallel"
)

// Reader reads one row group. Each column moves forward on its own, and different columns may be
// read concurrently. Pages that are passed over are not decoded, and with an offset index not read.
type Reader struct {
	ctx     context.Context
	file    *File
	src     *Source // with what was fetched
	number  int
	group   *rowGroup
	cursors []*cursor // by leaf
	arena   *column.Arena
}

// NewReader starts to read a row group.
func (f *File) NewReader(ctx context.Context, group int) *Reader {
	return &Reader{ctx, f, new(f.src), group, &f.groups[group], make([]*cursor, len(f.layout.leaves)), nil}
}

// ReadAt fills p from an offset of a file.
type ReadAt = func(ctx context.Context, p []byte, offset int64) error

// Through makes the reader and its twins get their bytes by way of a function.
func (r *Reader) Through(wrap func(ReadAt) ReadAt) { r.src.ReadAt = wrap(r.src.ReadAt) }

// Into makes Read use an arena, and thus unfit for concurrent use.
func (r *Reader) Into(arena *column.Arena) { r.arena = arena }

// Twin returns a reader that starts over, and shares with r what either fetches.
func (r *Reader) Twin() *Reader {
	twin := *r
	twin.cursors = make([]*cursor, len(r.cursors))
	return &twin
}

// Read returns the rows at positions [from, to) of the file, which must lie in the row group and
// after what was read of that column before.
func (r *Reader) Read(col int, from, to int64) (arrow.Array, error) {
	return r.read(col, from, to, false)
}

// Borrow is Read into memory that the column's next read, or Close, takes back. A few thousand rows
// at a time so never leave the processor's cache.
func (r *Reader) Borrow(col int, from, to int64) (arrow.Array, error) {
	return r.read(col, from, to, true)
}

func (r *Reader) read(col int, from, to int64, lend bool) (arrow.Array, error) {
	n := r.file.layout.columns[col]
	leaves := make([]*shredded, len(n.leaves))
	var c *cursor
	for i, l := range n.leaves {
		var err error
		if c, err = r.cursor(l, from, to); err != nil {
			return nil, err
		}
		if leaves[i], err = c.read(int(to-from), lend, r.arena); err != nil {
			return nil, err
		}
	}
	a, err := n.assemble(leaves)
	if err == nil && int64(a.Len()) != to-from {
		err = errLevels
	}
	c.check(err)
	return a, c.err
}

// cursor returns that of a leaf, moved to the first of the rows at positions [from, to) of the file.
func (r *Reader) cursor(l *leaf, from, to int64) (*cursor, error) {
	if r.cursors[l.index] == nil {
		r.cursors[l.index] = newCursor(r.ctx, r.file, r.group, l)
	}
	c := r.cursors[l.index]
	if from, to = from-r.group.first, to-r.group.first; from < c.row || to < from || to > r.group.rows {
		return nil, fmt.Errorf("parquet: rows %d to %d of column %s were asked for out of order", from, to, l)
	} else if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	if c.src.held = r.src.held; from > c.row {
		c.jump(from)
		c.advance(from-c.row, nil)
	}
	if to-from > PageRows && r.src.Ahead == 0 {
		c.expect(to)
	}
	return c, nil
}

// Close frees the reader's buffers. The arrays that it returned stay valid.
func (r *Reader) Close() {
	for i, c := range r.cursors {
		if c != nil {
			c.release()
			r.cursors[i] = nil
		}
	}
}

// RowSize estimates the bytes that a row of the given columns takes in memory.
func (f *File) RowSize(group int, columns []int) int64 {
	g := &f.groups[group]
	size := int64(1)
	for _, col := range columns {
		for _, l := range f.layout.columns[col].leaves {
			// A dictionary hides how long values are; the bounds are two examples.
			c := &g.chunks[l.index]
			value := max(column.Width(l.typ), 4+(len(c.stats.min)+len(c.stats.max))/2)
			size += max(c.uncompressed/g.rows, min(c.values/g.rows, maxPageValues)*int64(value))
		}
	}
	return size
}

// Batches reads the given columns of the whole file, or all columns if nil, decoding them in
// parallel.
func (f *File) Batches(ctx context.Context, pool *parallel.Pool, columns []int) column.Batches {
	return f.GroupBatches(ctx, pool, columns, 0, len(f.groups))
}

// GroupBatches is Batches for the row groups from first up to last.
func (f *File) GroupBatches(ctx context.Context, pool *parallel.Pool, columns []int, first, last int) column.Batches {
	const batchRows, batchBytes = 32 << 10, 8 << 20
	if columns == nil {
		for col := range f.layout.columns {
			columns = append(columns, col)
		}
	}
	schema := column.Select(f.Schema(), columns)
	return func(yield func(arrow.RecordBatch, error) bool) {
		readGroup := func(group int) bool {
			r := f.NewReader(ctx, group)
			defer r.Close()
			step := min(batchRows, batchBytes/f.RowSize(group, columns)+1)
			start, end := f.Group(group)
			stretch := f.fetchRows(group, columns, step)
			for from := start; from < end; from += step {
				if (from-start)%stretch == 0 {
					if err := r.Fetch(columns, []index.Range{{Start: from, End: min(from+stretch, end)}}); err != nil {
						yield(nil, err)
						return false
					}
				}
				to, arrays := min(from+step, end), make([]arrow.Array, len(columns))
				err := pool.Each(ctx, len(columns), func(_ context.Context, i int) (err error) {
					arrays[i], err = r.Read(columns[i], from, to)
					return err
				})
				if err != nil {
					yield(nil, err)
					return false
				}
				if !yield(column.NewBatch(schema, arrays, int(to-from)), nil) {
					return false
				}
			}
			return true
		}
		for group := first; group < min(last, len(f.groups)); group++ {
			if group+1 < min(last, len(f.groups)) {
				f.Announce(group+1, columns)
			}
			if !readGroup(group) {
				return
			}
		}
	}
}
