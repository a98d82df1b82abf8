package write

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/filegroup"
	"github.com/tarnlake/tarn/internal/parallel"
	"github.com/tarnlake/tarn/internal/sorter"
)

// settle notes that an incoming row is not an insert.
func (j *job) settle(id uint64) {
	j.partitions[id>>lowBits].settled[id&lowMask/64] |= 1 << (id % 64)
}

func (j *job) isSettled(id uint64) bool {
	return j.partitions[id>>lowBits].settled[id&lowMask/64]>>(id%64)&1 == 1
}

// everywhere returns the slices in which any key may be: all with a global index, and else none.
func (j *job) everywhere(ctx context.Context) ([]filegroup.Slice, error) {
	if !j.global || !j.locates() {
		return nil, nil
	}
	return j.snapshot.Slices(ctx)
}

// resolve decides what each incoming row does. Keys that do not fit in memory are taken a range of
// hashes at a time.
func (j *job) resolve(ctx context.Context, everywhere []filegroup.Slice) error {
	for _, p := range j.partitions {
		p.settled = make([]uint64, p.rows/64+1)
	}
	batches, inMemory := j.keyed.Unsorted()
	parts := parallel.Items([][]arrow.RecordBatch{batches})
	if !inMemory {
		if err := j.keyed.Finish(ctx); err != nil {
			return err
		}
		parts = sorter.WholeKeys(j.keyed.All(ctx), j.snapshot.Env.Memory/10)
	}
	for batches, err := range parts {
		if err == nil {
			err = j.resolveKeys(ctx, batches, everywhere)
		}
		if err != nil {
			return err
		}
	}
	return j.route(ctx)
}

// resolveKeys keeps one change per key and looks those up: in their own place, or with a global
// index everywhere.
func (j *job) resolveKeys(ctx context.Context, batches []arrow.RecordBatch, everywhere []filegroup.Slice) error {
	set := newKeySet(batches, func(c change) { j.settle(c.id()) })
	candidates := func(number int) []filegroup.Slice {
		if j.global {
			return everywhere
		}
		return j.partitions[number].slices
	}
	wanted := map[int][]column.Ref{}
	for v := range set.views {
		view := &set.views[v]
		for row, id := range view.ids {
			if number := int(view.hashes[row] >> lowBits); j.locates() && len(candidates(number)) > 0 && !j.isSettled(id) {
				wanted[number] = append(wanted[number], column.Ref{Source: int32(v), Row: int32(row)})
			}
			if view.deletes.Value(row) {
				j.settle(id)
			}
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	gather := column.NewGatherer(column.Across(batches, 0))
	for _, number := range slices.Sorted(maps.Keys(wanted)) {
		if err := j.locate(ctx, candidates(number), gather(wanted[number]), prober{j, set, uint64(number) << lowBits}); err != nil {
			return err
		}
	}
	return nil
}

// route joins the matches with the incoming rows, both in the order of rowID, and sorts the result
// by target.
func (j *job) route(ctx context.Context) error {
	defer j.matches.Close()
	if err := j.matches.Finish(ctx); err != nil || len(j.files) == 0 {
		return err
	}
	matches := sorter.NewCursor(j.matches.All(ctx))
	defer matches.Close()
	for batch, err := range j.staged.All(ctx) {
		if err != nil {
			return err
		}
		ids := sorter.Keys(batch)
		matched, err := matches.UpTo(ids[len(ids)-1])
		if err != nil {
			return err
		} else if matched == nil {
			continue
		}
		rows, targets := rowsByTarget(ids, matched)
		values := column.TakeBatch(batch, rows).Columns()[:j.shape.NumFields()]
		if err := j.changes.Add(ctx, sorter.Keyed(j.shape.Fields(), values, targets)); err != nil {
			return err
		}
	}
	return nil
}

// rowsByTarget returns where some matches are among ids, presorted by their targets.
func rowsByTarget(ids []uint64, matched arrow.RecordBatch) (rows []int32, targets arrow.Array) {
	rows, row := make([]int32, matched.NumRows()), int32(0)
	for i, id := range sorter.Keys(matched) {
		for ids[row] != id {
			row++
		}
		rows[i] = row
	}
	places := column.FromValues(arrow.PrimitiveTypes.Int32, rows, column.Validity{})
	sorted := sorter.Presorted(sorter.Keyed([]arrow.Field{{Name: "row", Type: places.DataType()}}, []arrow.Array{places}, matched.Column(0)))
	return column.Values[int32](sorted.Column(0)), sorted.Column(1)
}
