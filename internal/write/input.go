package write

import (
	"context"
	"maps"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/engine"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/filegroup"
	"github.com/tarnlake/tarn/internal/snapshot"
)

// Input is rows that are read once, and can be written again on a new snapshot if a commit loses to
// another writer. Close frees it.
type Input struct {
	rows    column.Batches
	columns *arrow.Schema // of the first batch
	spent   bool
	held    *job // that has staged all rows
	// On an engine, the workers read shared for themselves if it is not nil, or else fetch what is kept.
	shared engine.Input
	kept   *kept
}

// NewInput reads nothing yet. shared, if it is not nil, has the same rows.
func NewInput(rows column.Batches, shared engine.Input) *Input {
	return &Input{rows: rows, shared: shared}
}

// Close removes what was spilled.
func (in *Input) Close() {
	if in.held != nil {
		in.held.close()
	}
	if in.kept != nil {
		in.kept.Close()
	}
}

// Repeatable reports whether Write can be called again.
func (in *Input) Repeatable() bool { return !in.spent || in.held != nil || in.kept != nil }

// Write commits the rows to the table, on top of a snapshot.
func (in *Input) Write(ctx context.Context, s *snapshot.Snapshot, format *filegroup.Format, opts Options) (Result, error) {
	j, err := newJob(s, format, opts)
	if err != nil {
		return Result{}, err
	}
	defer func() {
		if in.held != j {
			j.close()
		}
	}()
	if j.locates() && !j.hasKey() {
		return Result{}, errs.Invalid("the table has no key, so rows cannot be matched: insert them, or delete with a filter")
	}
	if err := j.checkIndex(ctx); err != nil {
		return Result{}, err
	}
	if s.Env.Engine != nil && !j.DryRun {
		return in.spread(ctx, j)
	}
	var result Result
	staged := true
	if in.held == nil {
		result, staged, err = in.read(ctx, j)
	} else if err := in.handOver(j); err != nil {
		return Result{}, err
	}
	if staged {
		in.held = j
	}
	if !staged || err != nil {
		return result, err
	}
	if err := j.list(ctx); err != nil {
		return Result{}, err
	}
	everywhere, err := j.everywhere(ctx)
	if err == nil {
		err = j.resolve(ctx, everywhere)
	}
	if err != nil {
		return Result{}, err
	}
	return j.finish(ctx)
}

// read stages the rows, unless it can write them as they come.
func (in *Input) read(ctx context.Context, j *job) (_ Result, staged bool, _ error) {
	columns, rows, stop := peek(in.rows)
	defer stop()
	in.columns, in.spent = columns, true
	if err := j.evolve(columns); err != nil {
		return Result{}, false, err
	}
	if streams, err := j.streams(ctx); err != nil {
		return Result{}, false, err
	} else if streams {
		return j.stream(ctx, rows)
	}
	err := j.take(ctx, rows)
	return Result{}, err == nil, err
}

// expect readies the job for input of some columns, which are nil if it has no rows.
func (j *job) expect(columns *arrow.Schema) error {
	err := j.evolve(columns)
	if err == nil && columns != nil {
		_, err = j.match(columns)
	}
	return err
}

// handOver gives a job the rows that an earlier one staged, if they mean the same to it.
func (in *Input) handOver(j *job) error {
	old := in.held
	if err := j.expect(in.columns); err != nil {
		return err
	}
	if old.shape != nil && !old.shape.Equal(j.shape) || !maps.Equal(old.snapshot.Settings.Plain(), j.snapshot.Settings.Plain()) {
		return errs.Conflict("the table's column types or settings changed meanwhile; nothing was written, so it is safe to try again")
	}
	j.staged, old.staged, j.keyed, old.keyed = old.staged, j.staged, old.keyed, j.keyed
	j.sample, j.partitions, j.numbers = old.sample, old.partitions, old.numbers
	old.close()
	return nil
}
