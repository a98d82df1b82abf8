package input

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/tarnlake/tarn/engine"
	"github.com/tarnlake/tarn/internal/errs"
)

// Shared returns the source as workers can read it, or nil if this process had better do that: for a
// pipe, for a file that cannot be cut and is most of the input, and unless disk is set for local files.
func (s *Source) Shared(disk bool) engine.Input {
	in := shared{s}
	total := in.Bytes()
	if len(s.parts) == 0 || slices.ContainsFunc(s.parts, func(p *part) bool {
		return p.temp != nil || p.onDisk() && !disk || !p.isParquet() && p.size > total/2
	}) {
		return nil
	}
	return in
}

func (p *part) onDisk() bool { return p.remote == nil && p.data == nil }

// csv returns nil for a file in another format.
func (p *part) csv() (syntax *csvSyntax) {
	if text, ok := p.reader.(*textReader); ok {
		syntax, _ = text.syntax.(*csvSyntax)
	}
	return syntax
}

func (p *part) isParquet() bool {
	typed, ok := p.reader.(*typedReader)
	return ok && typed.format == "Parquet"
}

type shared struct{ *Source }

func (s shared) Bytes() (total int64) {
	for _, p := range s.parts {
		total += p.size
	}
	return total
}

// portion is a part of the source for one worker. That surveys its files again, but takes from the
// coordinator how their columns are bound, since that depends on all files.
type portion struct {
	Form                         Form
	Given, Schema                []byte
	Keys, Exact                  []string
	Keyed, Evolve, Widen, Sparse bool
	Pieces                       []piece
}

// piece is a file, or some of its row groups.
type piece struct {
	Name      string
	Size      int64
	Modified  time.Time
	Targets   []int
	Names     []string
	Added     []bool
	Notations []notation
	Groups    *groupRange
	bytes     int64
}

type groupRange struct {
	First, End    int
	Skipped, Rows int64
}

// Parts implements engine.Input.
func (s shared) Parts(ctx context.Context, n int) (parts [][]byte, _ error) {
	o, share := s.opts, s.Bytes()/int64(n)+1
	portions := slices.Repeat([]portion{{o.Form, marshalSchema(o.Schema), marshalSchema(s.schema), o.Keys, o.Exact, o.Keyed, o.Evolve, o.Widen, o.Sparse, nil}}, n)
	var behind int64
	for _, p := range s.parts {
		pieces, err := p.pieces(ctx, p.size > share/4)
		if err != nil {
			return nil, err
		}
		for i, next := range pieces {
			to := &portions[min((behind+next.bytes/2)/share, int64(n-1))]
			if behind += next.bytes; i == 0 || len(to.Pieces) == 0 {
				to.Pieces = append(to.Pieces, next)
				continue
			}
			last := to.Pieces[len(to.Pieces)-1].Groups
			last.End, last.Rows = next.Groups.End, last.Rows+next.Groups.Rows
		}
	}
	for _, p := range slices.DeleteFunc(portions, func(p portion) bool { return p.Pieces == nil }) {
		var out bytes.Buffer
		if err := gob.NewEncoder(&out).Encode(p); err != nil {
			return nil, err
		}
		parts = append(parts, out.Bytes())
	}
	return parts, nil
}

// pieces returns the file, and if it is to be cut and can be, each of its row groups.
func (p *part) pieces(ctx context.Context, cut bool) (all []piece, err error) {
	whole := piece{Name: p.name, Size: p.size, Modified: p.modified, Targets: p.targets, bytes: p.size}
	for _, c := range p.columns {
		whole.Names, whole.Added = append(whole.Names, c.name), append(whole.Added, c.added)
	}
	if csv := p.csv(); csv != nil {
		whole.Notations = csv.notations
	}
	if p.onDisk() {
		whole.Name, err = filepath.Abs(p.name)
	}
	if !cut || !p.isParquet() || err != nil {
		return []piece{whole}, err
	}
	opened, release, err := p.reader.(*typedReader).open(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	f := opened.(parquetFile)
	for group := range f.Groups() {
		start, end := f.Group(group)
		whole.Groups, whole.bytes = &groupRange{group, group + 1, start, end - start}, int64(float64(p.size)*float64(end-start)/float64(max(f.Rows(), 1)))
		all = append(all, whole)
	}
	return all, nil
}

func marshalSchema(schema *arrow.Schema) []byte {
	var out bytes.Buffer
	if schema != nil {
		_ = ipc.NewWriter(&out, ipc.WithSchema(schema)).Close() // a buffer takes all
	}
	return out.Bytes()
}

func unmarshalSchema(data []byte) (*arrow.Schema, error) {
	if len(data) == 0 {
		return nil, nil
	}
	r, err := ipc.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return r.Schema(), nil
}

// OpenPart opens a part of a Shared source. Of opts it takes only how this process reads.
func OpenPart(ctx context.Context, part []byte, opts Options) (engine.Part, error) {
	var p portion
	err := gob.NewDecoder(bytes.NewReader(part)).Decode(&p)
	opts.Form, opts.Keys, opts.Exact, opts.Keyed, opts.Evolve, opts.Widen, opts.Sparse = p.Form, p.Keys, p.Exact, p.Keyed, p.Evolve, p.Widen, p.Sparse
	if err == nil {
		opts.Schema, err = unmarshalSchema(p.Given)
	}
	s := newSource(opts)
	if err == nil {
		s.schema, err = unmarshalSchema(p.Schema)
	}
	for i := 0; err == nil && i < len(p.Pieces); i++ {
		err = s.addPiece(ctx, p.Pieces[i])
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Source) addPiece(ctx context.Context, from piece) error {
	before := len(s.files)
	if err := s.add(ctx, from.Name); errors.Is(err, errs.ErrInvalid) {
		return fmt.Errorf("on a worker: %w; put the input where the workers reach it, or pipe it to standard input", err)
	} else if err != nil {
		return err
	}
	f := s.files[len(s.files)-1]
	// A listing may give a finer time than Stat.
	if len(s.files) != before+1 || f.size != from.Size || !f.modified.Truncate(time.Second).Equal(from.Modified.Truncate(time.Second)) {
		return f.changed()
	}
	p, err := s.survey(ctx, f)
	if err != nil {
		return err
	} else if p == nil || !slices.EqualFunc(p.columns, from.Names, func(c inputColumn, name string) bool { return c.name == name }) {
		return f.changed()
	}
	for i, added := range from.Added {
		p.columns[i].added = added
	}
	if typed, ok := p.reader.(*typedReader); ok {
		typed.groups = from.Groups
	} else if csv := p.csv(); csv != nil {
		csv.notations = from.Notations
	}
	p.targets, f.notes, s.parts = from.Targets, nil, append(s.parts, p) // the coordinator has those notes
	return nil
}
