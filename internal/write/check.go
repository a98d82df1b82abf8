package write

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/filegroup"
	"github.com/tarnlake/tarn/internal/parallel"
	"github.com/tarnlake/tarn/internal/snapshot"
)

// Check returns what a write would have against some rows, before it looked at the stored ones.
func Check(ctx context.Context, s *snapshot.Snapshot, format *filegroup.Format, operation string, rows arrow.RecordBatch) error {
	j, err := newJob(s, format, Options{Operation: operation})
	if err != nil {
		return err
	}
	defer j.close()
	if err := j.evolve(rows.Schema()); err != nil {
		return err
	}
	for _, err := range j.check(ctx, parallel.Items([]arrow.RecordBatch{rows})) {
		if err != nil {
			return err
		}
	}
	return nil
}
