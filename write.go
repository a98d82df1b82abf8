package tarn

import (
	"cmp"
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/engine"
	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/filegroup"
	"github.com/tarnlake/tarn/internal/format/action"
	"github.com/tarnlake/tarn/internal/lock"
	"github.com/tarnlake/tarn/internal/metatable"
	"github.com/tarnlake/tarn/internal/snapshot"
	"github.com/tarnlake/tarn/internal/write"
)

// Operation is what a write does with its rows.
type Operation string

// The operations. All but Insert and BulkInsert keep one row of a key that comes several times:
// the one with the greatest ordering value, and among equals the last.
const (
	// Upsert replaces the stored rows that have the same key, unless their ordering value is
	// greater, and adds the rest. A row whose boolean column _hoodie_is_deleted is true is a delete.
	Upsert Operation = "upsert"
	// Insert adds rows without looking at their keys, filling small files first.
	Insert Operation = "insert"
	// BulkInsert is Insert into new files only.
	BulkInsert Operation = "bulk-insert"
	// Delete removes the stored rows that have the same key. It needs the key and partition columns.
	// With the ordering column too, a stored row that has a greater value stays.
	Delete Operation = "delete"
	// Overwrite replaces the partitions that the rows are in.
	Overwrite Operation = "overwrite"
	// OverwriteTable replaces the whole table.
	OverwriteTable Operation = "overwrite-table"
)

var operations = map[Operation]string{
	Upsert: action.Upsert, Insert: action.Insert, BulkInsert: action.BulkInsert, Delete: action.Delete,
	Overwrite: action.Overwrite, OverwriteTable: action.OverwriteTable,
}

// WriteOptions modifies a write. The zero value upserts, or inserts if the table has no key.
type WriteOptions struct {
	Operation Operation
	// Partial lets an upsert lack columns, whose stored values it then keeps. Other operations
	// always may, and write nulls.
	Partial bool
	// Meta is recorded with the commit. One that changes nothing also carries forward that of the
	// write before it.
	Meta map[string]string
	// IfMeta makes the write fail with ErrConflict unless, as it commits, Snapshot.LastMeta for these
	// keys has these values; "" stands for none. With a checkpoint in Meta, a batch is so written once.
	IfMeta map[string]string
	// NoServices leaves compacting, cleaning and archiving to a later write, or to Table.Maintain.
	NoServices bool
	// FileSize and Codec, if set, override the table's for this write.
	FileSize Size
	Codec    Codec
	// DryRun reads the input and plans the write, but changes nothing.
	DryRun bool
	// Shared, if set, holds the same rows where the workers of Options.Engine can read them. Without it,
	// this process reads the rows, spills them, and hands them out.
	Shared engine.Input
	// Base spares the write loading the table again, if it is a Table.Snapshot of the last second. The
	// write then counts as begun when that was taken. Any other snapshot is ignored.
	Base *Snapshot
}

// WriteResult is what a write did, or after a dry run would do.
type WriteResult struct {
	Instant      string `json:"instant"` // of the commit; empty after a dry run
	Inserted     int64  `json:"inserted"`
	Updated      int64  `json:"updated"`
	Deleted      int64  `json:"deleted"` // by key or filter; not the rows that an overwrite replaces
	FilesWritten int    `json:"files_written"`
	BytesWritten int64  `json:"bytes_written"`
	// FilesReplaced counts the file groups that an overwrite ends.
	FilesReplaced int `json:"files_replaced"`
	// Retries counts the times that other writers overtook it.
	Retries int `json:"retries"`
	// Compaction and Clean are the instants of those that followed, if they were due. Archived counts
	// the instants that were archived.
	Compaction string `json:"compaction,omitempty"`
	Clean      string `json:"clean,omitempty"`
	Archived   int    `json:"archived,omitempty"`
	// Warnings are about a write that succeeded, such as a compaction after it that did not.
	Warnings []string `json:"warnings,omitempty"`
	// Plan is the tasks of a dry run.
	Plan []WriteTask `json:"plan,omitempty"`
}

// WriteTask is the part of a write that rewrites one file, or makes the new files of a partition.
type WriteTask struct {
	Partition string `json:"partition"`
	File      string `json:"file"` // relative to the table; empty for new files
	Inserts   int64  `json:"inserts"`
	Updates   int64  `json:"updates"`
	Deletes   int64  `json:"deletes"`
}

// Write commits rows. Columns are matched by name, and converted where no value changes; only a
// timestamp is rounded, down to the column's unit. A row that cannot be stored is a *RowError.
//
// The schema grows to hold the first batch: new columns and nested fields are added as nullable,
// and types are widened by Hudi's promotions, such as int to long.
func (t *Table) Write(ctx context.Context, rows Batches, opts WriteOptions) (WriteResult, error) {
	if _, ok := operations[opts.Operation]; !ok && opts.Operation != "" {
		return WriteResult{}, errs.Invalid("unknown operation %q: use upsert, insert, bulk-insert, delete, overwrite or overwrite-table", opts.Operation)
	}
	if rows == nil {
		return WriteResult{}, errs.Invalid("the rows to write are nil")
	}
	input := write.NewInput(rows, opts.Shared)
	defer input.Close()
	return t.write(ctx, opts, input.Repeatable, func(s *snapshot.Snapshot, format *filegroup.Format, o write.Options) (write.Result, error) {
		o.Operation = cmp.Or(operations[opts.Operation], defaultOperation(s))
		s, err := s.WithKeyForm(ctx)
		if err != nil {
			return write.Result{}, err
		}
		return input.Write(ctx, s, format, o)
	})
}

func defaultOperation(s *snapshot.Snapshot) string {
	if len(s.Config.Key) > 0 {
		return action.Upsert
	}
	return action.Insert
}

// Check returns what Table.Write would have against some rows and their columns, such as a *RowError
// for a null key. It does not compare them with the stored rows.
func (s *Snapshot) Check(ctx context.Context, rows arrow.RecordBatch) error {
	state, err := s.state.WithKeyForm(ctx)
	if err != nil {
		return err
	}
	format, err := fileFormat(state, 0, "")
	if err != nil {
		return err
	}
	return write.Check(ctx, state, format, defaultOperation(state), rows)
}

// Delete commits the removal of the rows that match a filter. It ignores opts.Operation.
func (t *Table) Delete(ctx context.Context, where string, opts WriteOptions) (WriteResult, error) {
	return t.write(ctx, opts, nil, func(s *snapshot.Snapshot, format *filegroup.Format, o write.Options) (write.Result, error) {
		filter, err := bind(s, where, nil)
		if err != nil {
			return write.Result{}, err
		} else if filter == nil {
			return write.Result{}, errs.Invalid("a delete needs a filter; to delete every row, use the filter true")
		}
		return write.Delete(ctx, s, format, filter, o)
	})
}

func (t *Table) write(ctx context.Context, opts WriteOptions, repeatable func() bool,
	run func(*snapshot.Snapshot, *filegroup.Format, write.Options) (write.Result, error),
) (WriteResult, error) {
	for _, key := range []string{action.SchemaKey, action.IDSchemaKey} {
		if _, ok := opts.Meta[key]; ok {
			return WriteResult{}, errs.Invalid("the commit metadata key %q is Hudi's own: choose another", key)
		}
	}
	var s *snapshot.Snapshot
	var r write.Result
	c := change{dryRun: opts.DryRun, repeatable: repeatable, run: func(base *snapshot.Snapshot) error {
		format, err := fileFormat(base, opts.FileSize, opts.Codec)
		if s, err = base, cmp.Or(err, checkMeta(ctx, base, opts.IfMeta)); err == nil {
			r, err = run(s, format, write.Options{Partial: opts.Partial, DryRun: opts.DryRun, Meta: opts.Meta, IfMeta: opts.IfMeta})
		}
		return err
	}}
	c.prepare = append(c.prepare, write.CheckBuckets, func(ctx context.Context, s *snapshot.Snapshot) error {
		metatable.Foresee(ctx, s)
		return nil
	}, func(ctx context.Context, s *snapshot.Snapshot) error {
		lock.Foresee(ctx, s.Env)
		return nil
	})
	if opts.Base != nil {
		c.base = opts.Base.state
	}
	retries, err := t.apply(ctx, c)
	if err != nil {
		return WriteResult{}, err
	}
	result := WriteResult{
		Instant: r.Instant, Inserted: r.Inserted, Updated: r.Updated, Deleted: r.Deleted,
		FilesWritten: r.Files, BytesWritten: r.Bytes, FilesReplaced: len(r.Replaced), Retries: retries,
	}
	for _, task := range r.Tasks {
		step := WriteTask{Partition: task.Partition, Inserts: task.Inserts, Updates: task.Updates, Deletes: task.Deletes}
		if task.Slice != nil {
			step.File = cmp.Or(task.Slice.Base.Path, task.Slice.FileID)
		}
		result.Plan = append(result.Plan, step)
	}
	if !opts.DryRun {
		t.serveAfter(ctx, s, r.Timeline, opts.NoServices, &result)
	}
	if s.Config.Version == 6 && strings.Contains(s.Schema.Avro, "local-timestamp") {
		result.Warnings = append(result.Warnings, "Hudi 0.15 and older cannot read a timestamp without a zone")
	}
	return result, nil
}
