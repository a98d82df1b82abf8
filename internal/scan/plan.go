// Package scan turns a snapshot and a filter into the rows that must be read, and reads them.
package scan

import (
	"context"
	"slices"
	"sync"

	"github.com/tarnlake/tarn/expr"
	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/filegroup"
	"github.com/tarnlake/tarn/internal/format/metarecord"
	"github.com/tarnlake/tarn/internal/snapshot"
	"github.com/tarnlake/tarn/internal/zindex"
)

// Plan is what a scan reads.
type Plan struct {
	Slices  []filegroup.Slice // all that it started from
	Splits  []index.Candidate // those that may match, in the same order
	Reports []index.Report
}

// Indexes returns the table's own indexes.
func Indexes(s *snapshot.Snapshot) []index.Index {
	return slices.Concat([]index.Index{partitionIndex{s}, withLogs{zindex.Index{Snapshot: s}, s}}, s.Metadata.Indexes(s, false), footerIndexes(s))
}

// KeyIndexes returns those of Indexes by which a write finds its keys.
func KeyIndexes(s *snapshot.Snapshot) []index.Index {
	return append(s.Metadata.Indexes(s, true), footerIndexes(s)...)
}

func footerIndexes(s *snapshot.Snapshot) []index.Index {
	all := []index.Index{withLogs{statisticsIndex{s}, s}, withLogs{pageIndex{s}, s}}
	if s.Listed(metarecord.BloomFilters) {
		return all
	}
	return slices.Insert(all, 1, WithLogs(s, bloomIndex{s}))
}

// PartitionIndex is an index that needs nothing of a candidate but its partition.
type PartitionIndex interface {
	index.Index
	ByPartition()
}

// Find is NewPlan on the table's slices. Where it can, it does not list the partitions that are ruled out.
func Find(ctx context.Context, s *snapshot.Snapshot, filter *expr.Filter, indexes []index.Index) (Plan, error) {
	byPartition := func(x index.Index) bool { _, ok := x.(PartitionIndex); return ok }
	all, err := s.SlicesExcept(ctx, func(partitions []string) map[string]bool {
		skipped, whole := map[string]bool{}, make([]filegroup.Slice, len(partitions))
		for i, partition := range partitions {
			skipped[partition], whole[i].Partition = true, partition
		}
		plan, _ := NewPlan(ctx, whole, filter, slices.DeleteFunc(slices.Clone(indexes), func(x index.Index) bool { return !byPartition(x) }))
		for _, split := range plan.Splits {
			skipped[split.Partition] = false
		}
		indexes = slices.DeleteFunc(slices.Clone(indexes), byPartition)
		return skipped
	})
	if err != nil {
		return Plan{}, err
	}
	return NewPlan(ctx, all, filter, indexes)
}

// NewPlan prunes slices by a filter on the stored columns, which may be nil.
func NewPlan(ctx context.Context, all []filegroup.Slice, filter *expr.Filter, indexes []index.Index) (p Plan, err error) {
	if p.Slices = all; filter == nil {
		indexes = nil
	}
	p.Splits, p.Reports, err = index.Prune(ctx, indexes, filter, all)
	return p, err
}

// Measure counts the rows of some splits that are not skipped, and estimates the stored bytes of
// the given columns in them. It reads only footers, so logs add their bytes and no rows.
func Measure(ctx context.Context, s *snapshot.Snapshot, splits []index.Candidate, columns []int) (rows, bytes int64, err error) {
	var mu sync.Mutex
	err = s.Env.Requests.Each(ctx, len(splits), func(ctx context.Context, i int) error {
		base, err := s.Open(ctx, splits[i].Segment)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		bytes += splits[i].Size() - splits[i].Base.Size
		for group := range base.Parquet.Groups() {
			all := base.Group(group)
			for _, r := range splits[i].Within(all) {
				rows += r.End - r.Start
				bytes += int64(float64(base.StoredSize(group, columns)) * float64(r.End-r.Start) / float64(all.End-all.Start))
			}
		}
		return nil
	})
	return rows, bytes, err
}

// Whole returns slices as splits of which nothing is skipped.
func Whole(slices []filegroup.Slice) []index.Candidate {
	splits := make([]index.Candidate, len(slices))
	for i, slice := range slices {
		splits[i].Segment = slice
	}
	return splits
}
