package main

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/index/postgres"
	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/plugin"
	"github.com/tarnlake/tarn/storage"
	"github.com/tarnlake/tarn/storage/azure"
	"github.com/tarnlake/tarn/storage/gcs"
	"github.com/tarnlake/tarn/storage/hdfs"
	"github.com/tarnlake/tarn/storage/s3"
)

type opener func(ctx context.Context, url string) (storage.Store, error)

// backEnds is the stores by the scheme of their URLs. Only the command links them all.
var backEnds = map[string]opener{
	"s3": withDefaults(s3.Open), "s3a": withDefaults(s3.Open),
	"abfss": withDefaults(azure.Open), "abfs": withDefaults(azure.Open),
	"wasbs": withDefaults(azure.Open), "wasb": withDefaults(azure.Open),
	"gs": withDefaults(gcs.Open), "hdfs": withDefaults(hdfs.Open),
}

func withDefaults[Options any](open func(context.Context, string, Options) (storage.Store, error)) opener {
	return func(ctx context.Context, url string) (storage.Store, error) { return open(ctx, url, *new(Options)) }
}

// urlParts matches the scheme, the bucket or cluster, and the path. Hadoop's paths are not escaped.
var urlParts = regexp.MustCompile(`(?s)^([a-zA-Z][a-zA-Z0-9+.-]+)://([^/]*)/*(.*)`)

// openStore returns the store of a folder's URL, or nil for a place on local disk.
func openStore(ctx context.Context, location string) (storage.Store, error) {
	parts := urlParts.FindStringSubmatch(location)
	if parts == nil || parts[1] == "file" {
		return nil, nil
	}
	open, ok := backEnds[parts[1]]
	if !ok {
		return nil, errs.Invalid("%s:// is not supported: give a path, or a URL that starts with one of %s://",
			parts[1], strings.Join(slices.Sorted(maps.Keys(backEnds)), "://, "))
	}
	return open(ctx, location)
}

// folderStore is openStore, also for a folder on local disk.
func folderStore(ctx context.Context, location string) (storage.Store, error) {
	if store, err := openStore(ctx, location); store != nil || err != nil {
		return store, err
	}
	return storage.Local(location)
}

// locate returns the store that holds the file or folder at a URL, and its name there. For a place
// on local disk the store is nil.
func (a *app) locate(ctx context.Context, location string) (store storage.Store, name string, err error) {
	parts := urlParts.FindStringSubmatch(location)
	if parts == nil {
		return nil, "", nil
	}
	if strings.Contains(location, "?") { // not shown, since it may hold a signature
		return nil, "", errs.Invalid("a URL cannot have a query: credentials come from the environment")
	}
	root := parts[1] + "://" + parts[2] + "/"
	if a.stores[root] == nil {
		if store, err = openStore(ctx, root); store == nil || err != nil {
			return nil, "", err
		}
		if a.stores == nil {
			a.stores = map[string]storage.Store{}
		}
		a.stores[root] = a.counter.Wrap(store)
	}
	return a.stores[root], strings.TrimRight(parts[3], "/"), nil
}

// openIndexStore opens a store of indexes that is not built in. Its connections end with the process.
func openIndexStore(ctx context.Context, name string) (index.Store, error) {
	if !strings.HasPrefix(name, "postgres://") && !strings.HasPrefix(name, "postgresql://") {
		return nil, errs.Invalid("unknown store %.80q: use table, memory or postgres://user@host/database", plugin.Public(name))
	}
	return postgres.Open(ctx, name)
}
