package snapshot

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/filegroup"
	"github.com/tarnlake/tarn/storage"
)

// Visitor is given the files of a partition. It is called concurrently.
type Visitor func(ctx context.Context, partition string, files []storage.Info) error

// WalkStorage lists every partition on storage.
func (s *Snapshot) WalkStorage(ctx context.Context, visit Visitor) (err error) {
	for level := []string{""}; len(level) > 0 && err == nil; {
		level, err = s.WalkLevel(ctx, level, visit)
	}
	return err
}

// WalkLevel visits those of some folders that are partitions, and returns the folders in them.
func (s *Snapshot) WalkLevel(ctx context.Context, level []string, visit Visitor) ([]string, error) {
	deeper := make([][]string, len(level))
	err := s.Env.Requests.Each(ctx, len(level), func(ctx context.Context, i int) error {
		entries, err := s.Env.Store.List(ctx, level[i])
		for _, entry := range entries {
			if entry.Dir && entry.Name != MetaDir && (len(s.Config.Partition) > 0 || s.outer != nil) {
				deeper[i] = append(deeper[i], path.Join(level[i], entry.Name))
			}
		}
		if err != nil || !isPartition(entries) {
			return err
		}
		return visit(ctx, level[i], entries)
	})
	return slices.Concat(deeper...), err
}

// WalkIn is Walk for those of some partitions that exist.
func (s *Snapshot) WalkIn(ctx context.Context, partitions []string, visit Visitor) error {
	_, err := s.WalkLevel(ctx, partitions, visit)
	return err
}

func isPartition(entries []storage.Info) bool {
	return slices.ContainsFunc(entries, func(e storage.Info) bool { return strings.HasPrefix(e.Name, filegroup.PartitionMarker) })
}
