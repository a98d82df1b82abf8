package ingest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/errs"
	"github.com/tarnlake/tarn/storage"
)

// deadRecord is a record that the table cannot take.
type deadRecord struct {
	place, reason string
	text          []byte
}

// deadLetters stores the bad records of one batch, as files of JSON lines.
type deadLetters struct {
	store   storage.Store
	dryRun  bool
	pending []byte
	count   int64
}

const deadLetterBytes = 16 << 20 // at which a file is ended

// add returns the record as an error if there is nowhere to put it.
func (d *deadLetters) add(ctx context.Context, r deadRecord) error {
	if d.store == nil {
		return errs.Invalid("%s, %s. To set such records aside, pass --dead-letter", r.place, r.reason)
	}
	letter := struct {
		Position string `json:"position"`
		Reason   string `json:"reason"`
		Record   string `json:"record,omitempty"`
		Bytes    []byte `json:"record_base64,omitempty"`
	}{Position: r.place, Reason: r.reason, Bytes: r.text}
	if utf8.Valid(r.text) {
		letter.Record, letter.Bytes = string(r.text), nil
	}
	line, err := json.Marshal(letter)
	d.count++
	if d.pending = append(append(d.pending, line...), '\n'); err != nil || len(d.pending) < deadLetterBytes {
		return err
	}
	return d.flush(ctx)
}

// flush names a file by its content, so a batch that is read again replaces its own and no other.
func (d *deadLetters) flush(ctx context.Context) error {
	letters := d.pending
	if d.pending = nil; len(letters) == 0 || d.dryRun {
		return nil
	}
	sum := sha256.Sum256(letters)
	if err := d.store.Put(ctx, fmt.Sprintf("%x.jsonl", sum[:16]), letters); err != nil {
		return fmt.Errorf("storing dead letters: %w", err)
	}
	return nil
}
