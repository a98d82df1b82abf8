package ingest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tarnlake/tarn"
	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/internal/format/schema"
	"github.com/tarnlake/tarn/internal/input"
)

// messages is a batch of a topic, as a JSON line for each row. So rows are named, typed and refused
// by the rules of files, whatever their format was.
type messages struct {
	topic    string
	text     []byte
	places   []messagePlace // of the lines
	bytes    int64          // as they came
	moved    bool
	declared []*arrow.Schema
	rejected []deadRecord
}

type messagePlace struct {
	partition int32
	offset    int64
}

func (m *messages) describe(p messagePlace) string {
	return fmt.Sprintf("topic %s, partition %d, offset %d", m.topic, p.partition, p.offset)
}

func (m *messages) declare(columns *arrow.Schema) {
	if columns != nil && !slices.Contains(m.declared, columns) {
		m.declared = append(m.declared, columns)
	}
}

func (m *messages) batch() *batch {
	b := &batch{moved: m.moved, form: input.Form{Format: "jsonl", Encoding: "utf-8"}, declared: m.declared, rejected: m.rejected}
	if b.place = func(line int64) string { return m.describe(m.places[line-1]) }; len(m.text) > 0 {
		b.files = []input.File{input.InMemory("the topic "+m.topic, m.text)}
	}
	return b
}

// document is the key or the value of a message, as JSON.
type document struct {
	text    []byte
	columns *arrow.Schema // if its format declares them
	err     error
}

// decoder turns messages into rows.
type decoder struct {
	KafkaOptions
	registry *registry // may be nil
	connect  connectSchemas
	key      []string
	keyFinds bool // a row can be found by its key alone
}

func newDecoder(opts KafkaOptions) (d *decoder, err error) {
	d = &decoder{KafkaOptions: opts, connect: connectSchemas{}}
	if opts.Registry != "" {
		d.registry, err = newRegistry(opts)
	}
	return d, err
}

const needsGlobalIndex = "the table is partitioned by a column outside its key, so it needs --index global"

func (d *decoder) prepare(def tarn.Definition, isNew bool) (tarn.Definition, error) {
	inKey := !slices.ContainsFunc(def.Partition, func(name string) bool { return !slices.Contains(def.Key, name) })
	if d.Debezium && isNew && !inKey && def.Index == "" {
		def.Index = "global"
	}
	d.key, d.keyFinds = def.Key, inKey || def.Index == "global"
	switch {
	case d.Debezium && len(def.Key) == 0:
		return def, errs.Invalid("change events need a table with a key: give the primary key with --key")
	case d.Debezium && !d.keyFinds:
		return def, errs.Invalid("change events may lack the old values of a row, and %s", needsGlobalIndex)
	}
	return def, nil
}

func (d *decoder) decode(ctx context.Context, records []*kgo.Record, m *messages) error {
	documents := make([]document, len(records))
	for i, r := range records {
		if documents[i].text = r.Value; r.Value == nil {
			documents[i].text = r.Key
		}
		if r.Attrs.IsControl() {
			documents[i].text = nil
		}
	}
	if d.registry != nil {
		if err := d.registry.convert(ctx, documents, d.key); err != nil {
			return err
		}
	}
	for i, r := range records {
		if r.Attrs.IsControl() {
			continue
		}
		m.bytes += int64(len(r.Key) + len(r.Value))
		place := messagePlace{r.Partition, r.Offset}
		if row, deleted := d.row(documents[i], r.Value == nil); row.err != nil {
			m.rejected = append(m.rejected, deadRecord{m.describe(place), row.err.Error(), slices.Concat(r.Value, keyIfTombstone(r))})
		} else if row.text != nil {
			m.declare(row.columns)
			m.text, m.places = appendRow(m.text, row.text, deleted), append(m.places, place)
		}
	}
	return nil
}

func keyIfTombstone(r *kgo.Record) []byte {
	if r.Value == nil {
		return r.Key
	}
	return nil
}

// row returns the object, on one line, that a message stands for. It has no text if the message is to be skipped.
func (d *decoder) row(doc document, tombstone bool) (_ document, deleted bool) {
	switch deleted = tombstone; {
	case doc.err != nil:
	case tombstone:
		doc = d.tombstone(doc)
	case d.Debezium:
		doc, deleted = d.change(doc)
	case d.registry == nil && bytes.HasPrefix(doc.text, []byte{0}):
		doc.err = errors.New("the message is not JSON; for Avro, pass --schema-registry")
	case len(doc.text) == 0:
		doc.err = errors.New("the message is empty")
	}
	if doc.err != nil || doc.text == nil {
		return doc, deleted
	}
	if doc.text = bytes.TrimSpace(doc.text); len(doc.text) < 2 || doc.text[0] != '{' || doc.text[len(doc.text)-1] != '}' {
		doc.err = errors.New("the message is not a JSON object")
	} else if len(doc.text) > maxMessageBytes {
		doc.err = fmt.Errorf("the message is longer than %d MiB, the limit", maxMessageBytes>>20)
	} else if bytes.IndexByte(doc.text, '\n') >= 0 {
		var line bytes.Buffer
		doc.err = json.Compact(&line, doc.text)
		doc.text = line.Bytes()
	}
	return doc, deleted
}

const maxMessageBytes = 32 << 20

// tombstone returns the key's columns. A key that is not an object is the value of the table's only one.
func (d *decoder) tombstone(key document) document {
	key.columns = nil
	switch text := bytes.TrimSpace(key.text); {
	case len(text) == 0:
		key.err = errors.New("the message has neither a key nor a value")
	case !d.keyFinds:
		key.err = errors.New("the message is a tombstone, and " + needsGlobalIndex)
	case text[0] == '{' && d.Debezium:
		return d.changeKey(key)
	case text[0] == '{':
	case len(d.key) != 1:
		key.err = errors.New("the message is a tombstone, so its key must be an object with the table's key columns")
	case text[0] == '"':
		key.text, key.err = json.Marshal(map[string]json.RawMessage{d.key[0]: text})
	default:
		key.text, key.err = json.Marshal(map[string]string{d.key[0]: string(key.text)})
	}
	return key
}

func appendRow(lines, object []byte, deleted bool) []byte {
	if !deleted {
		return append(append(lines, object...), '\n')
	}
	lines = append(lines, `{"`+schema.IsDeleted+`":true`...)
	if members := bytes.TrimSpace(object[1:]); len(members) > 1 {
		lines = append(lines, ',')
	}
	return append(append(lines, object[1:]...), '\n')
}
