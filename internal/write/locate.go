package write

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/expr"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/filegroup"
	"github.com/tarnlake/tarn/internal/format/schema"
	"github.com/tarnlake/tarn/internal/scan"
	"github.com/tarnlake/tarn/internal/sorter"
)

// hit is a stored row that has the key of an incoming one.
type hit struct {
	change
	position int64
	wins     bool // the incoming one does
}

// found is the hits in a part of one split.
type found struct {
	split int
	hits  []hit
}

// A target holds a row's position plus firstRow, or else deadRow. In a slice with logs every live
// row is at firstRow, since changes to it go by key.
const (
	// The slice's logs deleted the key, but its base file may still have it. Hudi's indexes would
	// find it there, so the new row must go there too, or the next write by Spark would double it.
	deadRow  = 0
	firstRow = 1
	lastRow  = lowMask >> 1
)

// rowOf returns what a target holds for a row that was read from a slice.
func rowOf(slice filegroup.Slice, part scan.Part, row int) int64 {
	if len(slice.Logs) > 0 {
		return firstRow
	}
	return firstRow + part.Position(row)
}

// repeats notes that a slice has a key more than once. A log reaches only the first such row, so
// the slice is rewritten by position, which takes a slice without logs.
func (j *job) repeats(slice filegroup.Slice) error {
	if len(slice.Logs) > 0 {
		return errs.Unsupported("inserts have stored a key twice in the file group %s, and a log cannot tell the rows apart: "+
			"run `tarn compact TABLE` and try again", slice.FileID)
	}
	j.rewritten[filegroup.IDOf(slice)] = true
	return nil
}

// locate finds the stored rows that have the given keys. The indexes of a scan say which files and
// pages can hold them; of those, it reads the key and ordering columns.
func (j *job) locate(ctx context.Context, candidates []filegroup.Slice, keys arrow.Array, p prober) error {
	s := j.snapshot
	filter, err := expr.Bind(expr.In(schema.MetaNames[schema.RecordKey], keys), s.Schema.Stored)
	if err != nil {
		return err
	}
	indexes := scan.KeyIndexes(s)
	if j.buckets != nil && j.logs() {
		indexes.Indexes = nil // new keys go to the same logs, and must be held against their deletes
	}
	plan, err := scan.NewPlan(ctx, candidates, filter, indexes)
	if err != nil {
		return err
	}
	var dead []found
	request := scan.Request{Snapshot: s, Splits: plan.Splits, Filter: filter, Eager: true, Columns: []int{schema.RecordKey}, Dead: func(split int, t filegroup.Tombstones) {
		hits, rows := p.find(t.Keys)
		for i := range hits {
			hits[i].wins = filegroup.Beats(hits[i].version(), t.Versions.At(int(rows[i])))
		}
		dead = append(dead, found{split, hits})
	}}
	for _, name := range j.rules.Ordering {
		request.Columns = append(request.Columns, column.Find(s.Schema.Stored, name))
	}
	done := s.Env.Meter("finding keys", 0)
	split, seen := -1, map[uint64]bool{} // the rows that have hit it
	for f, err := range scan.Map(ctx, request, func(part scan.Part) (found, error) {
		defer done(part.Batch.NumRows())
		return found{part.Split, p.judge(plan.Splits[part.Split].Segment, part)}, nil
	}) {
		if err == nil {
			err = j.record(ctx, plan.Splits[f.split].Segment, f.hits, false)
		}
		if f.split != split {
			split, seen = f.split, map[uint64]bool{}
		}
		for i := 0; err == nil && j.logs() && i < len(f.hits); i++ {
			if id := f.hits[i].id(); seen[id] {
				err = j.repeats(plan.Splits[split].Segment)
			} else {
				seen[id] = true
			}
		}
		if err != nil {
			return err
		}
	}
	for _, f := range dead {
		if err := j.record(ctx, plan.Splits[f.split].Segment, f.hits, true); err != nil {
			return err
		}
	}
	return nil
}

// prober looks stored keys of one place up among the incoming ones.
type prober struct {
	*job
	set   *keySet
	place uint64
}

func (p prober) find(keys arrow.Array) (hits []hit, rows []int32) {
	stored := column.BytesOf(keys)
	for start := 0; start < stored.Len(); start += warmRows {
		hashes := make([]uint64, min(warmRows, stored.Len()-start), warmRows)
		for i := range hashes {
			hashes[i] = p.place | hashKey(stored.At(start+i))
		}
		p.set.warmChanges(hashes)
		for i, hash := range hashes {
			if _, c, ok := p.set.find(hash, stored.At(start+i)); ok {
				hits, rows = append(hits, hit{change: c, wins: true}), append(rows, int32(start+i))
			}
		}
	}
	return hits, rows
}

func (p prober) judge(slice filegroup.Slice, part scan.Part) []hit {
	hits, rows := p.find(part.Batch.Column(0))
	versions := filegroup.Versions(p.rules, column.TakeBatch(part.Batch, rows), nil)
	for i := range hits {
		hits[i].position = rowOf(slice, part, int(rows[i]))
		if versions.Offsets != nil {
			hits[i].wins = filegroup.Beats(hits[i].version(), versions.At(i))
		}
	}
	return hits
}

// record notes the hits in one slice. If every change to a slice loses, it is left alone.
func (j *job) record(ctx context.Context, slice filegroup.Slice, hits []hit, dead bool) error {
	var ids, targets []uint64
	for _, h := range hits {
		elsewhere := j.partitions[h.id()>>lowBits].path != slice.Partition && !h.isDelete()
		switch {
		case dead && (elsewhere || j.isSettled(h.id())):
			continue
		case dead:
			j.settle(h.id())
			h.position = deadRow
		case elsewhere && h.wins: // it is deleted here, and stays an insert
			if j.Partial || j.rules.Fills() {
				return errs.Unsupported("the key %q moves to another partition, which a partial update cannot do", h.keys.At(h.row))
			}
			j.moved++
		default:
			if j.settle(h.id()); !h.wins && (h.isDelete() || elsewhere || !j.rules.Fills()) {
				continue
			}
		}
		target, err := j.target(slice, h.position, h.isDelete() || elsewhere)
		if err != nil {
			return err
		}
		if dead && !h.wins {
			j.rewritten[filegroup.IDOf(slice)] = true // in a log it would not be seen
		}
		ids, targets = append(ids, h.id()), append(targets, target)
	}
	fields := []arrow.Field{{Name: "target", Type: arrow.PrimitiveTypes.Uint64}}
	return j.matches.Add(ctx, sorter.Keyed(fields, []arrow.Array{sorter.Uint64s(targets)}, sorter.Uint64s(ids)))
}

// target counts a change to a stored row, and names it.
func (j *job) target(slice filegroup.Slice, position int64, isDelete bool) (uint64, error) {
	number := len(j.files) - 1
	if number < 0 || filegroup.IDOf(j.files[number].Slice) != filegroup.IDOf(slice) {
		var ok bool
		if number, ok = j.fileNumber[filegroup.IDOf(slice)]; !ok {
			if number = len(j.files); number == maxNumbers {
				return 0, errs.Invalid("one write can change at most %d files", maxNumbers)
			}
			j.fileNumber[filegroup.IDOf(slice)], j.files = number, append(j.files, &touched{Slice: slice})
		}
	}
	target := uint64(number)<<lowBits | uint64(position)<<1
	if isDelete {
		j.files[number].deletes++
		return target | 1, nil
	}
	if position == deadRow {
		j.files[number].revived++
	} else {
		j.files[number].updates++
	}
	return target, nil
}
