package write

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/filegroup"
	"github.com/tarnlake/tarn/internal/format/action"
	"github.com/tarnlake/tarn/internal/format/schema"
	"github.com/tarnlake/tarn/internal/snapshot"
)

// peek returns the schema of a stream's first batch, if it has one, and the whole stream.
func peek(rows column.Batches) (columns *arrow.Schema, all column.Batches, stop func()) {
	next, stop := iter.Pull2(rows)
	batch, err, ok := next()
	if ok && err == nil {
		columns = batch.Schema()
	}
	return columns, func(yield func(arrow.RecordBatch, error) bool) {
		for ok && yield(batch, err) {
			batch, err, ok = next()
		}
	}, stop
}

// evolve widens the schema that this write uses and records, so that it holds the input.
func (j *job) evolve(input *arrow.Schema) error {
	if input == nil || j.is(action.Delete) {
		return nil
	}
	old, config := j.snapshot.Schema, j.snapshot.Config
	evolved, err := old.Evolve(input, topLevel(config.Key, config.Partition, j.rules.Ordering))
	if evolved == old || err != nil {
		return err
	} else if j.snapshot.History != nil {
		return errs.Unsupported("the input has new or wider columns, and the table tracks its columns by id (hoodie.schema.on.read.enable): " +
			"change them with Spark's ALTER TABLE first")
	}
	j.evolves, j.snapshot = true, j.snapshot.With(func(s *snapshot.Snapshot) { s.Schema = evolved })
	j.format, err = j.format.For(&j.snapshot.Table)
	return err
}

// combined folds the rows of each key into one, for a table where a row that loses still fills
// the gaps of the winner.
func (j *job) combined(ctx context.Context, rows column.Batches) column.Batches {
	return func(yield func(arrow.RecordBatch, error) bool) {
		var folder *filegroup.Folder
		for c, err := range j.check(ctx, rows) {
			if err == nil {
				records := j.named(c)
				if folder == nil {
					folder = filegroup.NewFolder(j.snapshot.Env, j.rules, records.Rows.Schema(), j.snapshot.Env.Memory/4)
					defer folder.Close()
				}
				err = folder.Add(ctx, records)
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
		if folder != nil {
			folder.Rows(ctx)(yield)
		}
	}
}

// named returns the rows with their deletes marked, each known by its partition and key.
func (j *job) named(c checked) filegroup.Records {
	n, keys := int(c.rows.NumRows()), column.BytesOf(c.keys)
	names := column.NewBytes(n, len(keys.Data))
	for row := range n {
		if c.inPlace != nil && !j.global {
			names.Data = append(append(names.Data, c.places[c.inPlace[row]].path...), 0)
		}
		names.Add(keys.At(row))
	}
	return filegroup.Records{Rows: j.marked(c), Keys: names.Array(arrow.BinaryTypes.Binary, column.Validity{})}
}

// marked returns rows in a form that gives the same when it is checked again.
func (j *job) marked(c checked) arrow.RecordBatch {
	if !j.dedupes() || j.snapshot.Schema.Data.HasField(schema.IsDeleted) {
		return c.rows
	}
	n := int(c.rows.NumRows())
	fields := append(c.rows.Schema().Fields(), arrow.Field{Name: schema.IsDeleted, Type: arrow.FixedWidthTypes.Boolean})
	return column.NewBatch(arrow.NewSchema(fields, nil), append(slices.Clone(c.rows.Columns()), flags(c.deletes, n)), n)
}

// flags makes a column of n booleans, which are false if set is nil.
func flags(set []bool, n int) arrow.Array {
	bits := make([]byte, (n+7)/8)
	for row, isSet := range set {
		if isSet {
			bits[row/8] |= 1 << (row % 8)
		}
	}
	return column.Make(arrow.FixedWidthTypes.Boolean, n, column.Validity{}, [][]byte{bits})
}
