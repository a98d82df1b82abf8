package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn"
	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/input"
	"github.com/tarnlake/tarn/internal/output"
)

type writeFlags struct {
	def  tarn.Definition
	opts tarn.WriteOptions
	form input.Form
}

func (a *app) writeCommand() *cobra.Command {
	var f writeFlags
	cmd := &cobra.Command{
		Use:   "write TABLE FILE...",
		Short: "Write CSV, JSON, Parquet, Avro or Arrow files in one commit",
		Long: `Write CSV, JSON, Parquet, Avro or Arrow files in one commit.
FILE may be a folder, or - for standard input.

Rows are upserted if the table has a key, and inserted if not. If there is no table, one is
created, with the columns of --schema or else of the input. If there is one, --file-size and
--codec apply to this write, and the other flags must agree with it.

A table grows to hold its input: new columns are added, and types are widened to hold its
numbers, or to those of --schema, which need name only the columns that change.

Input without rows makes an empty commit, which carries the last commit's metadata forward.
Afterwards a write compacts, cleans and archives as far as that is due: see 'tarn config'.`,
		Example: `  tarn write trips trips.csv --key id
  tarn write trips corrections.csv --commit-meta source=support
  tarn write trips fares.csv --partial
  tarn write trips cancelled.csv --op delete --dry-run`,
		Args: argsAsInUse,
		RunE: func(cmd *cobra.Command, args []string) error { return a.write(cmd.Context(), args[0], args[1:], f) },
	}
	choiceFlag(cmd, &f.opts.Operation, "op", "operation",
		tarn.Upsert, tarn.Insert, tarn.BulkInsert, tarn.Delete, tarn.Overwrite, tarn.OverwriteTable)
	cmd.Flags().BoolVar(&f.opts.Partial, "partial", false, "keep the stored values of columns that the input lacks")
	f.opts.Meta = commitMetaFlag(cmd)
	formFlags(cmd, &f.form)
	a.tableFlags(cmd, &f.def)
	a.changeFlags(cmd, &f.opts.DryRun)
	a.engineFlags(cmd)
	return cmd
}

func (a *app) write(ctx context.Context, location string, paths []string, f writeFlags) error {
	src := newSource(paths)
	defer a.finish(src)
	table, err := a.open(ctx, location)
	if errors.Is(err, tarn.ErrNotFound) && f.opts.Operation != tarn.Delete {
		if err := a.load(ctx, location, src, f); !errors.Is(err, tarn.ErrExists) {
			return err
		}
		table, err = a.open(ctx, location) // another writer has created it meanwhile
	}
	if err != nil {
		return err
	}
	return a.writeInto(ctx, table, src, f)
}

// writeInto is write where there is a table.
func (a *app) writeInto(ctx context.Context, table *tarn.Table, src *source, f writeFlags) (err error) {
	if f.opts.Base, err = table.Snapshot(ctx); err != nil {
		return err
	}
	def := f.opts.Base.Definition()
	var settings map[string]string
	if f.def.Index != "" {
		if settings, err = table.Settings(ctx); err != nil {
			return err
		}
	}
	opts := input.OptionsFor(f.form, def)
	opts.Evolve = true
	if opts.Schema, opts.Exact, err = declare(def, f.def.Schema); err != nil {
		return err
	}
	if err := a.survey(ctx, src, opts); err != nil {
		return err
	}
	if src.Schema().NumFields() == 0 && f.opts.Operation == tarn.OverwriteTable { // as a failed export leaves it
		return errs.Invalid("%s is empty, without even a header: to remove every row, use 'tarn delete TABLE --where true'", src.name)
	}
	if err := cmp.Or(checkAgainst(def, settings, src.Rename(f.def)), src.checkSpelling(opts.Schema)); err != nil {
		return err
	}
	rows := src.rows(ctx)
	if f.opts.Operation == tarn.Delete {
		rows = onlyColumnsOf(def.Schema, rows)
	}
	if f.opts.Operation != tarn.Delete || len(src.Added()) == 0 {
		f.opts.Shared = a.share(src, table.Location())
	}
	f.opts.FileSize, f.opts.Codec = f.def.FileSize, f.def.Codec
	result, err := table.Write(ctx, rows, f.opts)
	if errors.Is(err, tarn.ErrInvalid) && !src.delivered && f.opts.Operation != tarn.Delete {
		if wider, widenErr := src.Widen(ctx, f.opts.Base); widenErr != nil {
			return widenErr
		} else if wider {
			f.opts.Shared = a.share(src, table.Location())
			result, err = table.Write(ctx, rows, f.opts)
		}
	}
	if err != nil {
		return src.explain(ctx, err)
	}
	if !src.delivered && (f.opts.Shared == nil || f.opts.DryRun) {
		a.note("%s has no rows", src.name)
	} else if f.opts.Operation != tarn.Delete {
		a.noteUnused(def.Schema, opts.Schema, src)
		a.noteEvolution(ctx, table, def, src, f.opts.DryRun)
	}
	a.warn(result.Warnings)
	return a.report(result, func(p *page) { printWrite(p, result, f.opts.DryRun) })
}

// load is write where there is no table yet.
func (a *app) load(ctx context.Context, location string, src *source, f writeFlags) error {
	if err := a.survey(ctx, src, input.OptionsFor(f.form, f.def)); err != nil {
		return err
	}
	def, err := src.define(f.def)
	if err != nil {
		return err
	}
	opts, err := a.options(ctx, location)
	if err != nil {
		return err
	}
	f.opts.Shared = a.share(src, location)
	_, result, err := tarn.Load(ctx, location, def, opts, src.rows(ctx), f.opts)
	if err != nil {
		return src.explain(ctx, err)
	}
	a.warn(result.Warnings)
	return a.report(result, func(p *page) {
		what := fmt.Sprintf("%s with %s (key: %s)", location, output.Count(def.Schema.NumFields(), "column"), list(def.Key))
		if f.opts.DryRun {
			p.line("Would create %s.", what)
			describeDefinition(def).printColumns(p)
		} else {
			p.line("Created %s.", what)
		}
		printWrite(p, result, f.opts.DryRun)
	})
}

func printWrite(p *page, r tarn.WriteResult, dryRun bool) {
	changes := fmt.Sprintf("%s inserted, %s updated, %s deleted", output.Number(r.Inserted), output.Number(r.Updated), output.Number(r.Deleted))
	if r.FilesReplaced > 0 {
		changes += ", " + output.Count(r.FilesReplaced, "file") + " replaced"
	}
	if !dryRun {
		p.line("Committed %s: %s; wrote %s, %s.", r.Instant, changes, output.Count(r.FilesWritten, "file"), tarn.Size(r.BytesWritten))
		if r.Retries > 0 {
			p.line("It started over %s, because other writers came first.", output.Count(r.Retries, "time"))
		}
		if r.Compaction != "" {
			p.line("Then compacted the table, as %s.", r.Compaction)
		}
		if r.Clean != "" {
			p.line("Then cleaned the table, as %s.", r.Clean)
		}
		if r.Archived > 0 {
			p.line("Then archived %s.", output.Count(r.Archived, "instant"))
		}
		return
	}
	p.line("Would commit: %s.", changes)
	var rows [][]string
	for _, task := range r.Plan {
		file := cmp.Or(task.File, path.Join(task.Partition, "(new files)"))
		rows = append(rows, []string{output.Number(task.Inserts), output.Number(task.Updates), output.Number(task.Deletes), file})
	}
	if len(rows) > 0 {
		p.grid([]string{"inserts", "updates", "deletes", "file"}, rows)
	}
}
