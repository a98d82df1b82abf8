package input

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/parallel"
)

const maxBatchRows = 32 << 10

// syntax is a text format, as one file uses it. Its methods run on many blocks at once.
type syntax interface {
	framing() framing
	// header returns the names of the columns, if the format lists them ahead of the records.
	header() (names []string, ok bool)
	// survey returns the shape of the records, as of objects. Only the fields that observe chooses need have shapes.
	survey(b block, observe func(name string) bool) (*shape, *fault)
	// parse adds the records to rows.
	parse(b block, rows *rowBuilder) *fault
	// starts returns the offset of each record, up to the first fault.
	starts(b block) []int
}

// textReader runs a syntax over the blocks of a file.
type textReader struct {
	file       *file
	syntax     syntax
	pool       *parallel.Pool
	blockBytes int
	infer      bool
	lenient    bool
	mayGrow    func(name string) bool
}

// observes reports whether a survey is to look at the values of a column.
func (t *textReader) observes(name string) bool { return t.infer || t.mayGrow(name) }

func (t *textReader) blocks(maxRows int) iter.Seq2[block, error] {
	return blocks(t.file, t.syntax.framing(), t.blockBytes, maxRows)
}

func (t *textReader) explain(b block, f *fault) error {
	if f == nil {
		return nil
	}
	return b.explain(f, t.file.name, t.syntax.framing().eol)
}

func (t *textReader) survey(ctx context.Context) ([]inputColumn, error) {
	names, listed := t.syntax.header()
	all := recordShape(names)
	if !listed || t.infer && len(names) > 0 {
		survey := func(b block) (*shape, error) {
			if t.lenient {
				b.reject = func(int, int, *fault) {} // the next pass reports it
			}
			records, f := t.syntax.survey(b, t.observes)
			return records, t.explain(b, f)
		}
		for records, err := range parallel.Map(ctx, t.pool, t.blocks(t.blockBytes), survey) {
			if err != nil {
				return nil, err
			}
			all.kinds |= records.kinds
			if all.mergeFields(records); len(all.fields) > maxColumns {
				return nil, errs.Invalid("%s: %s", t.file.name, tooManyColumns)
			}
		}
	}
	if all.kinds != 0 && len(all.fields) == 0 {
		return nil, errs.Invalid("%s has no columns: all of its objects are empty", t.file.name)
	}
	columns := make([]inputColumn, len(all.fields))
	for i, values := range all.fields {
		columns[i] = inputColumn{name: all.names.list[i], shape: values}
	}
	return columns, nil
}

var tooManyColumns = fmt.Sprintf("there are more than %d columns, the limit", maxColumns)

func (t *textReader) batches(ctx context.Context, schema *arrow.Schema, p *part, done func(int64)) iter.Seq2[Placed, error] {
	var names nameIndex
	for _, c := range p.columns {
		names.add(c.name)
	}
	parse := func(b block) (Placed, error) {
		rows := newRowBuilder(schema, names, p.targets, b)
		placed := Placed{File: p.name, block: b, eol: t.syntax.framing().eol}
		if t.lenient {
			b.reject = placed.rejecter(rows)
		}
		if f := t.syntax.parse(b, rows); f != nil {
			return Placed{}, t.explain(b, f)
		}
		placed.Batch, placed.starts = rows.batch(), rows.starts
		return placed, nil
	}
	// A null takes room in a batch even where it takes none in the text, so wide rows come fewer at a time.
	maxRows := max(1, min(maxBatchRows, t.blockBytes/2/countLeaves(arrow.StructOf(schema.Fields()...))))
	return func(yield func(Placed, error) bool) {
		for result, err := range parallel.Map(ctx, t.pool, t.blocks(maxRows), parse) {
			if !yield(result, err) || err != nil {
				return
			}
			done(result.block.position)
		}
	}
}

func (t *textReader) locate(ctx context.Context, row int64) (place string, rows int64, err error) {
	for b, err := range t.blocks(t.blockBytes) {
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return "", 0, err
		}
		starts := t.syntax.starts(b)
		if at := row - rows; at >= 0 && at < int64(len(starts)) {
			b.advance(b.text[:starts[at]], t.syntax.framing().eol)
			return fmt.Sprintf("line %d", b.line), 0, nil
		}
		rows += int64(len(starts))
	}
	return "", rows, nil
}

// countLeaves returns how many columns of plain values a type is stored as: at least one.
func countLeaves(t arrow.DataType) int {
	leaves := 0
	if nested, ok := t.(arrow.NestedType); ok {
		for _, field := range nested.Fields() {
			leaves += countLeaves(field.Type)
		}
	}
	return max(leaves, 1)
}

// complete adds to the columns of a JSON file those that Options.Sparse asks for. With Lenient it
// does so too, if there are none, so that the file's bad records are read.
func (t *textReader) complete(columns []inputColumn, opts Options) []inputColumn {
	if _, listed := t.syntax.header(); listed || !opts.Sparse && (!opts.Lenient || len(columns) > 0) {
		return columns
	}
	has := map[string]bool{}
	for _, c := range columns {
		has[strings.ToLower(legalName(c.name))] = true
	}
	for _, field := range opts.Schema.Fields() {
		if !has[strings.ToLower(field.Name)] {
			columns = append(columns, inputColumn{name: field.Name, shape: &shape{}})
		}
	}
	return columns
}
