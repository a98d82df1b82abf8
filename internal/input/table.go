package input

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/format/schema"
)

// OptionsFor says how to read the input for a table. Without def.Schema, one is inferred.
func OptionsFor(form Form, def tarn.Definition) Options {
	return Options{Form: form, Schema: def.Schema, Keys: slices.Concat(def.Key, def.Partition), Keyed: len(def.Key) > 0}
}

// FixedColumns returns the columns whose types no write changes.
func FixedColumns(def tarn.Definition) []string {
	names := slices.Concat(def.Key, def.Partition, def.Ordering)
	for i := range names {
		names[i], _, _ = strings.Cut(names[i], ".")
	}
	return names
}

// Evolved returns the columns that a table would have after a write of some.
func Evolved(def tarn.Definition, columns *arrow.Schema) (*arrow.Schema, error) {
	table, err := schema.New("table", def.Schema)
	if err == nil {
		table, err = table.Evolve(columns, FixedColumns(def))
	}
	if err != nil {
		return nil, err
	}
	return table.Data, nil
}

// Rename lets a definition name columns as the files do.
func (s *Source) Rename(def tarn.Definition) tarn.Definition { return rename(def, s.storedName) }

// AsStored is Source.Rename before any file is read, for a table with the given columns.
func AsStored(def tarn.Definition, columns *arrow.Schema) tarn.Definition {
	return rename(def, func(name string) string {
		if column.Find(columns, legalName(name)) >= 0 {
			return legalName(name)
		}
		return name
	})
}

func rename(def tarn.Definition, stored func(string) string) tarn.Definition {
	for _, names := range []*[]string{&def.Key, &def.Ordering, &def.Partition} {
		*names = slices.Clone(*names)
		for i, name := range *names {
			(*names)[i] = stored(name)
		}
	}
	return def
}

func (s *Source) storedName(name string) string {
	for _, r := range s.renamed {
		if r.From == name || strings.EqualFold(r.From, name) && column.Find(s.schema, name) < 0 {
			return r.To
		}
	}
	return name
}

// Widen surveys the input, unless Options.Widen had that done, for numbers in text that need wider columns than a table has, and
// reports whether there are any. Key, partition and ordering columns stay, and so does a long that
// has stored values which a double would round.
func (s *Source) Widen(ctx context.Context, table *tarn.Snapshot) (bool, error) {
	narrow, opts := s.schema, s.opts
	if !opts.Widen {
		opts.Widen, opts.Exact = true, slices.Concat(opts.Exact, FixedColumns(table.Definition()))
		if err := s.Survey(ctx, opts); errors.Is(err, errs.ErrInvalid) { // reading the rows says what comes first
			opts.Widen = false
			return false, s.Survey(ctx, opts)
		} else if err != nil {
			return false, err
		}
	}
	for _, field := range s.schema.Fields() {
		if at := column.Find(table.Schema(), field.Name); at < 0 || table.Schema().Field(at).Type.ID() != arrow.INT64 || field.Type.ID() != arrow.FLOAT64 {
			continue
		}
		large, err := table.Scan(tarn.ScanOptions{Where: fmt.Sprintf("`%s` NOT BETWEEN -%d AND %[2]d", field.Name, int64(1)<<53), Limit: 1})
		if err != nil {
			return false, err
		}
		if rows, err := large.Count(ctx); err != nil {
			return false, err
		} else if rows > 0 {
			opts.Exact = append(opts.Exact, field.Name)
		}
	}
	if len(opts.Exact) > len(s.opts.Exact) {
		if err := s.Survey(ctx, opts); err != nil {
			return false, err
		}
	}
	return !s.schema.Equal(narrow), nil
}
