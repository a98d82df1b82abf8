package ingest

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/format/schema"
	"github.com/tarnlake/tarn/internal/input"
)

// placedRows is a batch's records in one schema.
type placedRows = iter.Seq2[input.Placed, error]

// write makes the commit of a batch, and the table if there is none.
func (j *job) write(ctx context.Context, b *batch, dead *deadLetters, opts tarn.WriteOptions) (_ tarn.WriteResult, err error) {
	for _, record := range b.rejected {
		if err := dead.add(ctx, record); err != nil {
			return tarn.WriteResult{}, err
		}
	}
	def := j.Definition
	if j.table != nil {
		if opts.Base, err = j.table.Snapshot(ctx); err != nil {
			return tarn.WriteResult{}, err
		}
	}
	columns, rows := b.columns, b.placed(ctx)
	if len(b.files) > 0 {
		files, err := j.survey(ctx, b, opts.Base)
		if err != nil {
			return tarn.WriteResult{}, err
		}
		defer j.close(files)
		columns, rows, def = files.Schema(), files.Placed(ctx), files.Rename(def)
	}
	s, err := newSieve(j.Options, b, columns, dead)
	if err != nil {
		return tarn.WriteResult{}, err
	}
	if s.table = opts.Base; j.table != nil {
		return j.table.Write(ctx, s.sift(ctx, rows), opts)
	}
	return j.load(ctx, def, s, rows, opts)
}

func (b *batch) placed(ctx context.Context) placedRows {
	return func(yield func(input.Placed, error) bool) {
		if b.rows == nil {
			return
		}
		for rows, err := range b.rows(ctx) {
			if !yield(input.Placed{Batch: rows, File: b.origin}, err) {
				return
			}
		}
	}
}

// survey opens a batch's files, with the columns that the table, which may be nil, the user and the source declare.
func (j *job) survey(ctx context.Context, b *batch, table *tarn.Snapshot) (_ *input.Source, err error) {
	def, declared := j.Definition, b.declared
	if table != nil {
		def = table.Definition()
		declared = slices.Insert(declared, 0, j.Definition.Schema)
	}
	for _, columns := range declared {
		if def.Schema == nil {
			def.Schema = columns
		} else if columns != nil {
			if def.Schema, err = input.Evolved(def, columns); err != nil {
				return nil, err
			}
		}
	}
	opts := input.OptionsFor(b.form, def)
	opts.Threads, opts.Memory, opts.Exact = j.Input.Threads, j.Input.Memory, input.FixedColumns(def)
	opts.Evolve, opts.Widen, opts.Sparse, opts.Lenient = def.Schema != nil, table != nil, true, j.DeadLetter != nil || b.place != nil
	files, err := input.OpenFiles(ctx, b.files, opts)
	if err != nil || table == nil {
		return files, err
	}
	if _, err := files.Widen(ctx, table); err != nil {
		j.close(files)
		return nil, err
	}
	return files, nil
}

func (j *job) close(files *input.Source) {
	for _, note := range files.Notes() {
		j.Log.Warn(note)
	}
	_ = files.Close() // only a temporary copy may be left
}

// load is write where there is no table yet. A stand-in judges the rows.
func (j *job) load(ctx context.Context, def tarn.Definition, s *sieve, rows placedRows, opts tarn.WriteOptions) (tarn.WriteResult, error) {
	if s.columns != nil {
		def.Schema = arrow.NewSchema(slices.DeleteFunc(column.Select(s.columns, s.selected).Fields(), func(f arrow.Field) bool { return f.Name == schema.IsDeleted }), nil)
	} else if def.Schema == nil {
		return tarn.WriteResult{}, errs.Invalid("the first records are all bad, so the table's columns are not known: give them with --schema")
	}
	standIn, _, err := tarn.Load(ctx, j.Location, def, j.Table, func(func(arrow.RecordBatch, error) bool) {}, tarn.WriteOptions{DryRun: true})
	if err == nil {
		s.table, err = standIn.Snapshot(ctx)
	}
	if err != nil {
		return tarn.WriteResult{}, err
	}
	opts.IfMeta = checkpointIn(nil)
	table, result, err := tarn.Load(ctx, j.Location, def, j.Table, s.sift(ctx, rows), opts)
	j.table = table
	return result, err
}
