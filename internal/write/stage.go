package write

import (
	"context"
	"iter"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/filegroup"
	"github.com/tarnlake/tarn/internal/format/action"
	"github.com/tarnlake/tarn/internal/parallel"
	"github.com/tarnlake/tarn/internal/sorter"
)

// checked is a batch of input in the table's types, and what follows from its rows.
type checked struct {
	rows     arrow.RecordBatch
	deletes  []bool // nil if there are none
	keys     arrow.Array
	hashes   []uint64
	versions column.Bytes

	places  []place // the distinct ones
	inPlace []int32 // each row's; nil if there can only be one
}

// check validates the input in parallel.
func (j *job) check(ctx context.Context, rows column.Batches) iter.Seq2[checked, error] {
	type raw struct {
		batch  arrow.RecordBatch
		layout layout
		first  int64
	}
	source := func(yield func(raw, error) bool) {
		var r raw
		var seen *arrow.Schema
		for batch, err := range rows {
			if err == nil && batch.Schema() != seen {
				seen = batch.Schema()
				r.layout, err = j.match(seen)
			}
			if err != nil {
				yield(r, err)
				return
			}
			// A caller's batch may be of any size; what is kept of it must be small enough to spill.
			n := int(batch.NumRows())
			step := int(min(64<<10, j.snapshot.Env.GroupBytes()*int64(n)/max(column.Size(batch), 1)+1))
			for at := 0; at < n; at += step {
				if r.batch = column.Own(batch, at, min(at+step, n)); !yield(r, nil) {
					return
				}
				r.first += r.batch.NumRows()
			}
		}
	}
	return parallel.Map(ctx, j.snapshot.Env.Pool, source, func(r raw) (checked, error) {
		c, err := j.derive(r.batch, r.layout)
		return c, afterRows(r.first, err)
	})
}

func (j *job) derive(batch arrow.RecordBatch, l layout) (c checked, err error) {
	if c.rows, c.deletes, err = j.conform(batch, l); err != nil {
		return c, err
	}
	if j.hasKey() {
		if c.keys, err = j.keys.Keys(c.rows); err != nil {
			return c, err
		}
	}
	if j.dedupes() {
		keys := column.BytesOf(c.keys)
		c.hashes, c.versions = make([]uint64, keys.Len()), filegroup.Versions(j.rules, c.rows, c.deletes)
		for row := range c.hashes {
			c.hashes[row] = xxh3.Hash(keys.At(row))
		}
	}
	return c, j.findPlaces(&c)
}

func (j *job) findPlaces(c *checked) (err error) {
	rows := int(c.rows.NumRows())
	partitioned := len(j.snapshot.Config.Partition) > 0 && !j.anywhere()
	if !partitioned && j.buckets == nil {
		c.places = []place{{}}
		return nil
	}
	paths := column.Bytes{Offsets: make([]int32, rows+1)}
	if partitioned {
		if paths, err = j.keys.Partitions(c.rows); err != nil {
			return err
		}
	}
	var keys column.Bytes
	if j.buckets != nil {
		keys = column.BytesOf(c.keys)
	}
	c.inPlace = make([]int32, rows)
	numbers := map[string]int32{}
	var name []byte
	for row := range c.inPlace {
		path := paths.At(row)
		if name = append(name[:0], path...); j.buckets != nil {
			name = strconv.AppendInt(name, int64(1e8+j.buckets.Of(keys.At(row))), 10) // a 1, and 8 digits
		}
		number, ok := numbers[string(name)]
		if !ok {
			number, c.places = int32(len(c.places)), append(c.places, place{string(path), string(name[min(len(path)+1, len(name)):])})
			numbers[string(name)] = number
		}
		c.inPlace[row] = number
	}
	return nil
}

// hashKey returns the low bits by which a key sorts within its partition.
func hashKey(key []byte) uint64 { return xxh3.Hash(key) & lowMask }

// take checks and stages the whole input.
func (j *job) take(ctx context.Context, rows column.Batches) error {
	if j.rules.Fills() && j.dedupes() && !j.is(action.Delete) {
		rows = j.combined(ctx, rows)
	}
	return j.stage(ctx, j.check(ctx, rows))
}

// stage takes in the whole input.
func (j *job) stage(ctx context.Context, input iter.Seq2[checked, error]) error {
	done := j.snapshot.Env.Meter("reading", 0)
	for c, err := range input {
		if err != nil {
			return err
		}
		if err := j.add(ctx, c); err != nil {
			return err
		}
		done(c.rows.NumRows())
	}
	return j.staged.Finish(ctx)
}

var errTooManyPartitions = errs.Invalid("one write can reach at most %d partitions", maxNumbers)

func (j *job) addSample(rows arrow.RecordBatch) {
	if missing := filegroup.SampleRows - column.Rows(j.sample); missing > 0 {
		j.sample = append(j.sample, column.Slice(rows, 0, min(missing, int(rows.NumRows()))))
	}
}

func (j *job) add(ctx context.Context, c checked) error {
	numbers := make([]int, len(c.places))
	for i, at := range c.places {
		number, ok := j.numbers[at]
		if !ok {
			if number = len(j.partitions); number == maxNumbers {
				return errTooManyPartitions
			}
			j.numbers[at], j.partitions = number, append(j.partitions, &partition{place: at})
		}
		numbers[i] = number
	}
	ids := make([]uint64, c.rows.NumRows())
	for row := range ids {
		number := numbers[0]
		if c.inPlace != nil {
			number = numbers[c.inPlace[row]]
		}
		ids[row] = uint64(number)<<lowBits | uint64(j.partitions[number].rows)
		j.partitions[number].rows++
	}
	j.addSample(c.rows)
	if err := j.staged.Add(ctx, sorter.Keyed(j.shape.Fields(), c.rows.Columns(), sorter.Uint64s(ids))); err != nil || !j.dedupes() {
		return err
	}
	return j.keyed.Add(ctx, keyBatch(c, ids, j.global))
}
