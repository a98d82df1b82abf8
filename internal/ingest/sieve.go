package ingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn"
	"github.com/tarnlake/tarn/expr"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/format/schema"
	"github.com/tarnlake/tarn/internal/input"
	"github.com/tarnlake/tarn/internal/output"
	"github.com/tarnlake/tarn/internal/parallel"
)

// sieve passes the rows and columns that are wanted and that the table can store.
type sieve struct {
	*batch
	columns  *arrow.Schema // of the records; nil if there are none
	filter   *expr.Filter
	selected []int
	table    *tarn.Snapshot
	dead     *deadLetters
}

func newSieve(opts Options, b *batch, columns *arrow.Schema, dead *deadLetters) (*sieve, error) {
	s := &sieve{batch: b, dead: dead}
	if columns == nil || columns.NumFields() == 0 {
		return s, nil
	}
	s.columns = columns
	if opts.Where != "" {
		condition, err := expr.Parse(opts.Where)
		if err == nil {
			s.filter, err = expr.Bind(condition, columns)
		}
		if err != nil {
			return nil, fmt.Errorf("--where: %w", err)
		}
	}
	for _, name := range opts.Select {
		at := column.Find(columns, name)
		if at < 0 {
			return nil, errs.Invalid("cannot select %q: the source's columns are %s; if it is only null so far, declare it with --schema", name, column.Names(columns))
		}
		s.selected = append(s.selected, at)
	}
	for at, field := range columns.Fields() {
		if (opts.Select == nil || field.Name == schema.IsDeleted) && !slices.Contains(s.selected, at) {
			s.selected = append(s.selected, at)
		}
	}
	return s, nil
}

// sift ends only once the dead letters are stored, so no commit comes before them.
func (s *sieve) sift(ctx context.Context, rows placedRows) tarn.Batches {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for placed, err := range rows {
			var good arrow.RecordBatch
			if err == nil {
				good, err = s.pass(ctx, &placed)
			}
			if (err != nil || good.NumRows() > 0) && !yield(good, err) || err != nil {
				return
			}
		}
		if err := s.dead.flush(ctx); err != nil {
			yield(nil, err)
		}
	}
}

func (s *sieve) pass(ctx context.Context, p *input.Placed) (arrow.RecordBatch, error) {
	for _, r := range p.Rejected {
		if err := s.dead.add(ctx, deadRecord{s.placeOf(p, r.Line), r.Reason, r.Text}); err != nil {
			return nil, err
		}
	}
	batch, rows := column.Project(p.Batch, s.selected), column.Sequence(int(p.Batch.NumRows()))
	if s.filter != nil {
		matching, err := s.filter.Eval(p.Batch)
		if err != nil {
			return nil, err
		}
		batch, rows = s.wanted(batch, matching)
	}
	rows, err := s.storable(ctx, p, batch, rows)
	return column.Keep(batch, rows), err
}

// wanted returns the matching rows and the deletes. In a mirror, all that do not match become deletes.
func (s *sieve) wanted(batch arrow.RecordBatch, matching []int32) (_ arrow.RecordBatch, rows []int32) {
	marks, _ := column.Named(batch, schema.IsDeleted).(*array.Boolean)
	deletes := make([]bool, batch.NumRows())
	for row := range deletes {
		matches := len(matching) > 0 && int(matching[0]) == row
		if matches {
			matching = matching[1:]
		}
		if deletes[row] = marks != nil && marks.IsValid(row) && marks.Value(row) || s.mirrors && !matches; deletes[row] || matches {
			rows = append(rows, int32(row))
		}
	}
	if s.mirrors {
		batch = withDeletes(batch, deletes)
	}
	return batch, rows
}

// withDeletes sets the column that marks rows as deletes.
func withDeletes(batch arrow.RecordBatch, deletes []bool) arrow.RecordBatch {
	marks := array.NewBooleanBuilder(memory.DefaultAllocator)
	marks.AppendValues(deletes, nil)
	fields, arrays := batch.Schema().Fields(), slices.Clone(batch.Columns())
	at := column.Find(batch.Schema(), schema.IsDeleted)
	if at < 0 {
		at, fields, arrays = len(fields), append(fields, arrow.Field{Name: schema.IsDeleted, Type: marks.Type(), Nullable: true}), append(arrays, nil)
	}
	arrays[at] = marks.NewArray()
	return column.NewBatch(arrow.NewSchema(fields, nil), arrays, len(deletes))
}

// storable returns those of some rows that the table takes. It finds the others by halving, so that many
// cost little more than one.
func (s *sieve) storable(ctx context.Context, p *input.Placed, batch arrow.RecordBatch, rows []int32) ([]int32, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	err := s.table.Check(ctx, column.Keep(batch, rows))
	bad, ok := errors.AsType[*tarn.RowError](err)
	switch {
	case errors.Is(err, tarn.ErrInvalid) && !ok:
		return nil, fmt.Errorf("%s: %w", p.File, err)
	case !ok:
		return rows, err
	case len(rows) == 1:
		return nil, s.reject(ctx, p, int(rows[0]), bad)
	}
	head, err := s.storable(ctx, p, batch, rows[:len(rows)/2])
	if err != nil {
		return nil, err
	}
	tail, err := s.storable(ctx, p, batch, rows[len(rows)/2:])
	return slices.Concat(head, tail), err
}

func (s *sieve) reject(ctx context.Context, p *input.Placed, row int, bad *tarn.RowError) error {
	var text bytes.Buffer
	one := parallel.Items([]arrow.RecordBatch{column.Slice(p.Batch, row, row+1)})
	if err := output.Write(ctx, &text, output.JSONL, p.Batch.Schema(), one, 1); err != nil {
		return err
	}
	reason := bad.Reason
	if bad.Column != "" {
		reason = fmt.Sprintf("column %q: %s", bad.Column, reason)
	}
	return s.dead.add(ctx, deadRecord{s.placeOf(p, p.Line(row)), reason, bytes.TrimSpace(text.Bytes())})
}

func (s *sieve) placeOf(p *input.Placed, line int64) string {
	if s.place != nil {
		return s.place(line)
	}
	return p.Place(line)
}
