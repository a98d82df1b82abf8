package ingest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// event is a change event of Debezium. Kafka Connect's JSON may wrap it, as the payload beside its schema.
type event struct {
	Op            string
	Before, After json.RawMessage

	Schema  json.RawMessage
	Payload *event
}

// unavailable is what Debezium puts for a large value of PostgreSQL that an update did not change: as
// text, and as the start of its bytes in base64.
var unavailable = [][]byte{[]byte(`"__debezium_unavailable_value"`), []byte(`"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ`)}

// change returns the row of an event.
func (d *decoder) change(doc document) (row document, deleted bool) {
	var e event
	if err := json.Unmarshal(doc.text, &e); err != nil {
		return document{err: fmt.Errorf("the message is not a change event: %w", err)}, false
	}
	schema := e.Schema
	if e.Payload != nil {
		e = *e.Payload
	}
	switch row.text, deleted = e.After, e.Op == "d"; e.Op {
	case "d":
		row.text = e.Before
	case "c", "r", "u":
		if bytes.Contains(row.text, unavailable[0]) || bytes.Contains(row.text, unavailable[1]) {
			row.err = errors.New("the event lacks a value that did not change; set the source table's REPLICA IDENTITY to FULL")
		}
	case "m": // a message of the application, about no row
		return document{}, false
	case "t":
		row.err = errors.New("the source table was truncated; empty this one with 'tarn delete', and pass this offset with --checkpoint")
	default:
		row.err = fmt.Errorf("the message is not a change event: its op is %.20q", e.Op)
	}
	if row.err == nil && !bytes.HasPrefix(row.text, []byte("{")) {
		row.err = errors.New("the change event has no row")
	}
	if doc.columns != nil {
		row.columns = d.connect.imageOf(doc.columns)
	} else if row.err == nil {
		row = d.connect.apply(schema, "after", row)
	}
	return row, deleted
}

// changeKey returns the columns in the key of a tombstone. If the table has another key, there are none:
// the event before it has deleted the row.
func (d *decoder) changeKey(key document) document {
	var members map[string]json.RawMessage
	if key.err = json.Unmarshal(key.text, &members); key.err == nil && len(members) == 2 && members["schema"] != nil && members["payload"] != nil {
		key = d.connect.apply(members["schema"], "", document{text: members["payload"]})
		if members = nil; key.err == nil {
			key.err = json.Unmarshal(key.text, &members)
		}
	}
	found := 0
	for name := range members {
		for _, column := range d.key {
			if strings.EqualFold(name, column) {
				found++
			}
		}
	}
	if key.columns = nil; key.err == nil && found < len(d.key) {
		return document{}
	}
	return key
}

// imageOf returns the columns of the rows in an envelope.
func (c connectSchemas) imageOf(envelope *arrow.Schema) *arrow.Schema {
	name := fmt.Sprintf("%p", envelope)
	if c[name] == nil {
		c[name] = &connectSchema{}
		if after, ok := envelope.FieldsByName("after"); ok && after[0].Type.ID() == arrow.STRUCT {
			c[name].columns = arrow.NewSchema(after[0].Type.(*arrow.StructType).Fields(), nil)
		}
	}
	return c[name].columns
}
