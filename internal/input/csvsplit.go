package input

import "bytes"

// dialect is the punctuation of one CSV file.
type dialect struct {
	separator byte
	eol       byte // '\r' only in a file that ends its lines with nothing else
	spaced    bool // spaces follow each separator, and are not part of the values
}

// boundary returns the end of the last line that is not inside quotes. It must agree with splitter
// on which quotes count: only one at the start of a field opens, and any other is text.
func (d dialect) boundary(text []byte) int {
	end := 0
	for at := 0; ; {
		opening := d.nextOpening(text, at)
		if eol := bytes.LastIndexByte(text[at:opening], d.eol); eol >= 0 {
			end = at + eol + 1
		}
		if opening == len(text) {
			return end
		}
		closing, _ := closingQuote(text, opening+1)
		if closing < 0 {
			return end
		}
		at = closing + 1
	}
}

func (d dialect) nextOpening(text []byte, at int) int {
	for {
		skipped := bytes.IndexByte(text[at:], '"')
		if skipped < 0 {
			return len(text)
		}
		at += skipped
		before := text[:at]
		if d.spaced {
			before = bytes.TrimRight(before, " ")
		}
		if n := len(before); n == 0 || before[n-1] == d.separator || before[n-1] == d.eol {
			return at
		}
		at++
	}
}

// closingQuote finds the first quote from at that is not doubled, or -1.
func closingQuote(text []byte, at int) (closing int, doubled bool) {
	for {
		skipped := bytes.IndexByte(text[at:], '"')
		if skipped < 0 {
			return -1, doubled
		}
		if at += skipped; at+1 == len(text) || text[at+1] != '"' {
			return at, doubled
		}
		at, doubled = at+2, true
	}
}

// cell is a field of a record, without its quotes.
type cell struct {
	start, end      int32
	quoted, doubled bool
}

// splitter reads the records of a text one at a time.
type splitter struct {
	dialect
	text    []byte
	at      int
	cells   []cell // of the current record
	scratch []byte
	marks   marks
}

// split reads the record that starts at s.at. After a fault, s.cells holds the fields before it.
func (s *splitter) split() *fault {
	text, at, cells := s.text, s.at, s.cells[:0]
	for len(cells) <= maxColumns {
		var c cell
		if !s.spaced {
			cells, at = s.marks.fields(text, at, s.separator, cells)
		}
		for s.spaced && at < len(text) && text[at] == ' ' {
			at++
		}
		start := at
		if at < len(text) && text[at] == '"' {
			closing, doubled := closingQuote(text, at+1)
			if closing < 0 {
				s.cells = cells
				return &fault{at: start, reason: "the quote that opens this field is never closed"}
			}
			c = cell{int32(at + 1), int32(closing), true, doubled}
			for at = closing + 1; at < len(text) && (text[at] == ' ' || text[at] == '\r' && s.eol == '\n'); {
				at++
			}
			if at < len(text) && text[at] != s.separator && text[at] != s.eol {
				s.cells = cells
				return &fault{at: start, reason: `text follows the closing quote; inside quotes, write a quote as ""`}
			}
		} else {
			at = s.marks.index(text, at, s.separator, s.eol)
			c = cell{start: int32(start), end: int32(at)}
		}
		if at == len(text) || text[at] == s.eol {
			for !c.quoted && c.end > c.start && text[c.end-1] == '\r' {
				c.end--
			}
			cells = append(cells, c)
			s.at, s.cells = min(at+1, len(text)), cells
			return nil
		}
		cells, at = append(cells, c), at+1
	}
	s.cells = cells
	return &fault{at: at, reason: tooManyColumns}
}

// value returns the text of c. It is valid until the next call.
func (s *splitter) value(c cell) []byte {
	if c.doubled {
		return s.undouble(c)
	}
	return s.text[c.start:c.end]
}

func (s *splitter) undouble(c cell) []byte {
	text := s.text[c.start:c.end]
	s.scratch = s.scratch[:0]
	for quote := bytes.IndexByte(text, '"'); quote >= 0; quote = bytes.IndexByte(text, '"') {
		s.scratch, text = append(s.scratch, text[:quote+1]...), text[quote+2:]
	}
	s.scratch = append(s.scratch, text...)
	return s.scratch
}

// blank reports whether the current record is a line of nothing but spaces.
func (s *splitter) blank() bool {
	return len(s.cells) == 1 && !s.cells[0].quoted && len(trim(s.value(s.cells[0]))) == 0
}
