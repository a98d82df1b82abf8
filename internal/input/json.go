package input

import (
	"bytes"
)

// jsonSyntax is a file of objects: one after another, on one line each or on several, or else all
// in one array.
type jsonSyntax struct {
	array bool
	named notation
}

func openJSON(f *file, named notation) (jsonSyntax, error) {
	head, err := f.head(4096)
	s := scanner{text: head}
	return jsonSyntax{array: s.peek() == '[', named: named}, err
}

func (jsonSyntax) header() ([]string, bool) { return nil, false }

func (j jsonSyntax) framing() framing {
	if j.array {
		return framing{eol: '\n', mark: '{', boundary: arrayBoundary}
	}
	return framing{eol: '\n', mark: '\n', boundary: lineBoundary}
}

// lineBoundary finds the last line break that lies between } and {. In JSON that cannot happen
// inside a value, so there is no need to know what is quoted.
func lineBoundary(text []byte) int {
	for end := len(text); ; {
		eol := bytes.LastIndexByte(text[:end], '\n')
		if eol < 0 {
			return 0
		}
		before, after := bytes.TrimRight(text[:eol], " \t\r\n"), bytes.TrimLeft(text[eol:], " \t\r\n")
		if bytes.HasSuffix(before, []byte("}")) && bytes.HasPrefix(after, []byte("{")) {
			return eol + 1
		}
		end = len(before)
	}
}

// arrayBoundary returns the end of the last object that is not inside another.
func arrayBoundary(text []byte) int {
	end, depth := 0, 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			for at = indexEither(text, at+1, '"', '\\'); at+1 < len(text) && text[at] == '\\'; {
				at = indexEither(text, at+2, '"', '\\')
			}
		case '{':
			depth++
		case '}':
			if depth--; depth <= 0 {
				end, depth = at+1, 0
			}
		}
	}
	return end
}

// each calls visit to read each object of b, up to the first fault.
func (j jsonSyntax) each(b block, visit func(s *scanner)) *fault {
	valid := validPrefix(b.text)
	if b.reject != nil {
		valid = len(b.text) // each record is checked
	}
	s := &scanner{text: b.text[:valid], named: j.named}
	record := func() {
		if s.peek() != '{' {
			s.expected("an object for each row")
			return
		}
		visit(s)
	}
	if b.reject != nil {
		strict := record
		record = func() { j.sift(b, s, strict) }
	}
	if j.array {
		eachInArray(s, b, record)
	}
	for !s.ended() {
		record()
	}
	if valid == len(b.text) {
		return s.fault
	}
	// The scanner saw only the text before the bad byte. If a string broke off there, it knows the column.
	bad := &fault{at: valid, reason: notUTF8}
	if s.fault != nil && bytes.IndexByte(b.text[s.fault.at:valid], '\n') < 0 {
		bad.column = s.fault.column
	}
	return bad
}

// sift reads a record if it is JSON, and rejects it if that fails. Outside an array, a record that is
// not JSON is taken to end before the next line that starts with a brace.
func (j jsonSyntax) sift(b block, s *scanner, read func()) {
	s.peek()
	start, depth := s.at, s.depth
	s.skip()
	end := s.at
	if valid := start + validPrefix(b.text[start:end]); s.fault == nil && valid < end {
		s.failAt(valid, notUTF8)
	} else if s.fault == nil {
		s.at = start
		read()
	} else if j.array {
		return
	} else if next := bytes.Index(b.text[start:], []byte("\n{")); next >= 0 {
		end = start + next + 1
	}
	if s.fault != nil {
		b.reject(start, end, s.fault)
	}
	s.at, s.depth, s.fault = end, depth, nil
}

// eachInArray reads a part of the file's one array. Every block but the first starts after an object.
func eachInArray(s *scanner, b block, record func()) {
	n := 1
	if s.peek(); b.first {
		n, s.depth = 0, -1 // the array does not count as nesting
	}
	for ; n == 0 || b.last || !s.ended(); n++ {
		if !s.more(n, ']') {
			if !s.ended() {
				s.expected("nothing after the array")
			}
			return
		}
		record()
	}
}

func (j jsonSyntax) survey(b block, observe func(string) bool) (*shape, *fault) {
	records := recordShape(nil)
	var observed []bool
	return records, j.each(b, func(s *scanner) {
		records.kinds = kindObject
		for n, i := 0, -1; s.more(n, '}'); n++ {
			name := s.key()
			if s.fault != nil {
				return
			}
			if i = records.names.find(name, i+1); i < 0 {
				i, observed = records.addField(string(name)), append(observed, observe(string(name)))
			}
			switch {
			case i >= maxColumns:
				s.failAt(s.at, "%s", tooManyColumns)
			case observed[i]:
				records.fields[i].observeJSON(s)
			default:
				s.skip()
			}
			if s.fault != nil {
				s.blame(records.names.list[i])
			}
		}
	})
}

func (j jsonSyntax) parse(b block, rows *rowBuilder) *fault {
	return j.each(b, func(s *scanner) {
		start := s.at
		if rows.addMembers(s); s.fault == nil {
			rows.endRow(start, s.at)
		}
	})
}

func (j jsonSyntax) starts(b block) (starts []int) {
	j.each(b, func(s *scanner) {
		starts = append(starts, s.at)
		s.skip()
	})
	return starts
}
