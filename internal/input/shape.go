package input

import (
	"math"

	"github.com/tarnlake/tarn/internal/literal"
)

// kinds is a set of the kinds of value that a column has held. Null is not one.
type kinds uint16

const (
	kindBool kinds = 1 << iota
	kindInteger
	kindFraction  // any other number
	kindNonFinite // NaN or an infinity, which is a number only among numbers
	kindDate
	kindLocalTime
	kindZonedTime
	kindText
	kindObject
	kindList

	numberKinds = kindInteger | kindFraction | kindNonFinite
	stringKinds = kindNonFinite | kindDate | kindLocalTime | kindZonedTime | kindText
)

// maxStructFields is the most names that nested objects may use and still be a struct.
const maxStructFields = 1000

// shape sums up the values of a column: all it takes to choose a type that holds each of them.
// Shapes merge, and the result does not depend on how the values were split among them.
type shape struct {
	kinds   kinds
	respelt bool // a value had spaces around it, or was a number in another notation

	notInt, notLong, notDouble bool
	whole, scale               int // the most digits before and after the point
	needed                     int // scale, without the zeros at the end

	element *shape // of lists

	// Objects have fields until their names turn out to be data. From then on they have entries.
	names   nameIndex
	fields  []*shape
	entries *shape
}

// recordShape returns the shape of rows with the given columns and no values yet.
func recordShape(names []string) *shape {
	s := &shape{}
	for _, name := range names {
		s.addField(name)
	}
	return s
}

func (s *shape) addField(name string) int {
	s.fields = append(s.fields, &shape{})
	return s.names.add(name)
}

// observeCell takes in text that does not say what kind it is.
func (s *shape) observeCell(cell []byte) {
	text := trim(cell)
	if len(text) < len(cell) {
		s.respelt = true
	}
	switch {
	case len(text) == 0:
	case len(text) >= 10 && text[4] == '-' && text[7] == '-':
		s.observeString(text)
	case !s.observeNumber(text):
		if _, ok := parseBool(text); ok {
			s.kinds |= kindBool
		} else {
			s.observeString(text)
		}
	}
}

func (s *shape) observeNumber(text []byte) bool {
	n, ok := scanNumber(text)
	if !ok {
		return false
	}
	if negative := text[0] == '-'; n.integer && (n.digits > 0 || !negative) { // only a double keeps the sign of -0
		s.kinds |= kindInteger
		s.notLong = s.notLong || !n.fitsLong(negative)
	} else {
		s.kinds |= kindFraction
	}
	s.notDouble = s.notDouble || !n.fitsDouble(text)
	s.whole, s.scale = max(s.whole, n.digits-n.scale), max(s.scale, n.scale)
	if n.scale > s.needed || !s.notInt {
		s.observeSize(n)
	}
	return true
}

// observeSize takes in what decides whether a column must be widened for a number.
func (s *shape) observeSize(n number) {
	for n.scale > 0 && n.digits <= 19 && n.mantissa%10 == 0 {
		n.scale, n.digits, n.mantissa = n.scale-1, n.digits-1, n.mantissa/10
	}
	whole := n.digits - n.scale
	s.needed, s.notInt = max(s.needed, n.scale), s.notInt || whole > 10 || whole == 10 && (n.scale != 0 || n.mantissa > math.MaxInt32)
}

// observeString takes in text that is neither a number nor a boolean.
func (s *shape) observeString(text []byte) {
	switch t, ok := literal.ParseTimestamp(text); {
	case ok && len(text) == len("2024-12-31"):
		s.kinds |= kindDate
	case ok && !t.Finer && t.Zoned:
		s.kinds |= kindZonedTime
	case ok && !t.Finer:
		s.kinds |= kindLocalTime
	case isNonFinite(text):
		s.kinds |= kindNonFinite
	default:
		s.kinds |= kindText
	}
}

func isNonFinite(text []byte) bool {
	return string(text) == "NaN" || string(text) == "Infinity" || string(text) == "-Infinity"
}

// observeJSON takes in the next value of in.
func (s *shape) observeJSON(in *scanner) {
	if s.kinds&kindText != 0 && in.peek() == '"' {
		in.string()
		return
	}
	switch in.peek() {
	case '"':
		s.observeString(in.string())
	case '{':
		s.kinds |= kindObject
		s.observeMembers(in)
	case '[':
		if s.kinds |= kindList; s.element == nil {
			s.element = &shape{}
		}
		for n := 0; in.more(n, ']'); n++ {
			s.element.observeJSON(in)
		}
	default:
		switch text := in.word(); {
		case text[0] == 'n':
		case text[0] == 't' || text[0] == 'f':
			s.kinds |= kindBool
		case text[len(text)-1] > '9':
			s.kinds |= kindFraction | kindNonFinite
		case !s.observeNumber(text): // its exponent is beyond any type
			s.kinds |= kindText
		}
	}
}

func (s *shape) observeMembers(in *scanner) {
	for n, i := 0, -1; in.more(n, '}'); n++ {
		name := in.key()
		if in.fault != nil {
			return
		}
		if i = s.names.find(name, i+1); i < 0 && s.entries == nil {
			if len(s.fields) < maxStructFields && validName(string(name)) {
				i = s.addField(string(name))
			} else {
				s.becomeMap()
			}
		}
		if s.entries != nil {
			s.entries.observeJSON(in)
		} else if s.fields[i].observeJSON(in); in.fault != nil {
			in.blame(s.names.list[i])
		}
	}
}

// becomeMap turns the fields into entries.
func (s *shape) becomeMap() {
	if s.entries == nil {
		s.entries = &shape{}
	}
	for _, field := range s.fields {
		s.entries.merge(field)
	}
	s.names, s.fields = nameIndex{}, nil
}

// merge takes in the values of other, which must not be used afterwards.
func (s *shape) merge(other *shape) {
	s.kinds |= other.kinds
	s.respelt = s.respelt || other.respelt
	s.notInt, s.needed = s.notInt || other.notInt, max(s.needed, other.needed)
	s.notLong, s.notDouble = s.notLong || other.notLong, s.notDouble || other.notDouble
	s.whole, s.scale = max(s.whole, other.whole), max(s.scale, other.scale)
	s.element, s.entries = merged(s.element, other.element), merged(s.entries, other.entries)
	if s.mergeFields(other); s.entries != nil || len(s.fields) > maxStructFields {
		s.becomeMap()
	}
}

func merged(a, b *shape) *shape {
	if a == nil {
		return b
	}
	if b != nil {
		a.merge(b)
	}
	return a
}

func (s *shape) mergeFields(other *shape) {
	for i, name := range other.names.list {
		at := s.names.find([]byte(name), i)
		if at < 0 {
			at = s.addField(name)
		}
		s.fields[at].merge(other.fields[i])
	}
}
