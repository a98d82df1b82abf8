package tarn

import (
	"context"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/snapshot"
	"github.com/tarnlake/tarn/internal/timeline"
)

// LastMeta returns the WriteOptions.Meta of the write that completed last among those that have any of
// the keys, or nil if none has. It searches the archive too.
func (s *Snapshot) LastMeta(ctx context.Context, keys ...string) (map[string]string, error) {
	return lastMeta(ctx, s.state, keys)
}

func lastMeta(ctx context.Context, s *snapshot.Snapshot, keys []string) (map[string]string, error) {
	search := func(commits timeline.Timeline) (map[string]string, error) {
		for _, i := range slices.Backward(commits) {
			commit, err := s.ReadOnce(ctx, i)
			if err != nil {
				return nil, err
			}
			for _, key := range keys {
				if _, ok := commit.Extra[key]; ok && !commit.MovesRows() {
					return commit.Meta(), nil
				}
			}
		}
		return nil, nil
	}
	if meta, err := search(s.CompletedAfter("")); meta != nil || err != nil {
		return meta, err
	}
	for archived, err := range timeline.Archive(ctx, s.Env, s.Config.Version, true) {
		if err != nil {
			return nil, err
		}
		earlier := archived.Commits().Where(func(i timeline.Instant) bool { return i.Time <= s.Commit })
		if meta, err := search(earlier.ByCompletion()); meta != nil || err != nil {
			return meta, err
		}
	}
	return nil, nil
}

// checkMeta is WriteOptions.IfMeta for the snapshot that a write starts from.
func checkMeta(ctx context.Context, s *snapshot.Snapshot, want map[string]string) error {
	if len(want) == 0 {
		return nil
	}
	keys := slices.Sorted(maps.Keys(want))
	meta, err := lastMeta(ctx, s, keys)
	for _, key := range keys {
		if err == nil && meta[key] != want[key] {
			return errs.Conflict("another writer has changed %s from %.80q to %.80q; nothing was written", key, want[key], meta[key])
		}
	}
	return err
}
