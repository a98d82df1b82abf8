package main

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/format/schema"
	"github.com/tarnlake/tarn/internal/input"
)

// declare returns a table's columns as --schema, which may be nil, changes them, and those that it names.
func declare(def tarn.Definition, flag *arrow.Schema) (columns *arrow.Schema, named []string, err error) {
	if flag == nil {
		return def.Schema, nil, nil
	}
	if columns, err = input.Evolved(def, flag); err != nil {
		return nil, nil, errs.Invalid("--schema contradicts the table: %w", err)
	}
	for _, field := range flag.Fields() {
		at := column.Find(columns, field.Name)
		if at < 0 { // one of Hudi's own
			continue
		}
		name, has, asked := columns.Field(at).Name, column.TypeName(columns.Field(at).Type), column.TypeName(field.Type)
		if slices.Contains(input.FixedColumns(def), name) && !strings.EqualFold(has, asked) {
			return nil, nil, errs.Invalid("--schema contradicts the table: column %q is %s, not %s, and a key, partition or ordering column cannot change", name, has, asked)
		}
		named = append(named, name)
	}
	return columns, named, nil
}

// checkSpelling refuses input that lacks one of the columns and has an unknown one: most likely
// a mistyped name, which would add a column and null or ignore the real one.
func (s *source) checkSpelling(columns *arrow.Schema) error {
	var lacking []string
	for _, field := range columns.Fields() {
		if field.Name != schema.IsDeleted && !s.Schema().HasField(field.Name) {
			lacking = append(lacking, field.Name)
		}
	}
	if len(lacking) == 0 || len(s.Added()) == 0 {
		return nil
	}
	return errs.Invalid("%s: unknown %s, and the input lacks the %s: correct the name, or if a column is new, declare it with --schema",
		s.name, quoteColumns(s.Added()), quoteColumns(lacking))
}

// quoteColumns returns `column "a"` or `columns "a", "b"`.
func quoteColumns(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	if len(names) == 1 {
		return "column " + quoted[0]
	}
	return "columns " + strings.Join(quoted, ", ")
}

// onlyColumnsOf drops the columns that a table lacks.
func onlyColumnsOf(table *arrow.Schema, rows tarn.Batches) tarn.Batches {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for batch, err := range rows {
			if err == nil {
				var known []int
				for i, field := range batch.Schema().Fields() {
					if table.HasField(field.Name) {
						known = append(known, i)
					}
				}
				batch = column.Project(batch, known)
			}
			if !yield(batch, err) {
				return
			}
		}
	}
}

// noteUnused names the changes of --schema that were not made, since only input changes a table.
func (a *app) noteUnused(before, declared *arrow.Schema, src *source) {
	for i, field := range declared.Fields() {
		changed := i >= before.NumFields() || column.TypeName(field.Type) != column.TypeName(before.Field(i).Type)
		if changed && !src.Schema().HasField(field.Name) {
			a.note("--schema has no effect on the column %s, which the input lacks", field.Name)
		}
	}
}

// noteEvolution says how a write has changed the columns, or after a dry run would. The write has
// succeeded, so failing to find that out is no error.
func (a *app) noteEvolution(ctx context.Context, table *tarn.Table, before tarn.Definition, src *source, dryRun bool) {
	expected, err := input.Evolved(before, src.Schema())
	if err == nil && (dryRun || expected.Equal(before.Schema)) {
		a.noteFields("would add", "would widen", "", before.Schema.Fields(), expected.Fields())
	} else if after, err := table.Definition(ctx); err == nil {
		a.noteFields("added", "widened", "", before.Schema.Fields(), after.Schema.Fields())
	}
}

func (a *app) noteFields(added, widened, prefix string, before, after []arrow.Field) {
	for _, field := range after {
		at := slices.IndexFunc(before, func(f arrow.Field) bool { return f.Name == field.Name })
		path, now := prefix+field.Name, column.TypeName(field.Type)
		if at < 0 {
			a.note("%s the column %s (%s)", added, path, now)
		} else if was := before[at].Type; children(was) != nil {
			a.noteFields(added, widened, path+".", children(was), children(field.Type))
		} else if column.TypeName(was) != now {
			a.note("%s the column %s from %s to %s", widened, path, column.TypeName(was), now)
		}
	}
}

// children returns what a nested type holds, by the names that paths use, or else nil.
func children(t arrow.DataType) []arrow.Field {
	switch t := t.(type) {
	case *arrow.StructType:
		return t.Fields()
	case *arrow.MapType:
		return []arrow.Field{{Name: "value", Type: t.ItemType()}}
	case *arrow.ListType:
		return []arrow.Field{{Name: "element", Type: t.Elem()}}
	}
	return nil
}
