package input

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
)

// addJSON adds the next value of s. A JSON string may spell a value of any type, as a CSV cell
// does, and a string column takes any other value as its JSON text.
func (b *builder) addJSON(s *scanner) {
	c := s.peek()
	start := s.at
	switch {
	case c == '"':
		if text, n := s.string(), b.length; s.fault == nil && !b.addText(text) {
			b.cutBack(n)
			if reason := b.addSpelled(text, s.named); reason != "" {
				s.failAt(start, "%s", reason)
			}
		}
	case c != '{' && c != '[':
		if text := s.word(); text[0] == 'n' {
			b.addNull()
		} else if b.id == arrow.BINARY || b.children != nil || !b.addText(text) {
			s.failAt(start, "%s", b.misfit(text, correctOrRetype))
		}
	case c == '{' && b.id == arrow.STRUCT:
		b.addMembers(s)
		b.endStruct()
	case c == '{' && b.id == arrow.MAP:
		for n := 0; s.more(n, '}'); n++ {
			b.children[0].addBytes(s.key())
			b.children[1].addJSON(s)
		}
		b.endRun(b.children[0].length)
	case c == '[' && b.id == arrow.LIST:
		for n := 0; s.more(n, ']'); n++ {
			b.children[0].addJSON(s)
		}
		b.endRun(b.children[0].length)
	case b.id == arrow.STRING:
		b.addBytes(s.skip())
	default:
		s.failAt(start, "%s", b.misfit(s.skip(), correctOrRetype))
	}
}

// addJSONText adds the one value that text holds.
func (b *builder) addJSONText(text []byte) *fault {
	s := scanner{text: text}
	if b.addJSON(&s); !s.ended() {
		s.expected("nothing after the value")
	}
	return s.fault
}

// addMembers gives the members of the next object to the fields of a struct.
func (b *builder) addMembers(s *scanner) {
	for n, i := 0, -1; s.more(n, '}'); n++ {
		name := s.key()
		if i = b.names.find(name, i+1); i < 0 && s.fault == nil {
			i = b.addAlias(string(name), s)
		}
		if s.fault != nil {
			return
		}
		switch field := b.members[i]; {
		case field == nil:
			s.skip()
		case field.length > b.length:
			s.failAt(s.at, "the object names it twice; remove one")
		default:
			field.addJSON(s)
		}
		if s.fault != nil {
			s.blame(b.names.list[i])
		}
	}
}

// addAlias learns another spelling of a field's name, and returns its position among the members.
func (b *builder) addAlias(name string, s *scanner) int {
	fields := arrow.NewSchema(b.dataType.(*arrow.StructType).Fields(), nil)
	at := column.Find(fields, name)
	if at < 0 {
		s.failAt(s.at, "there is no field %q; the fields are %s", name, column.Names(fields))
		return -1
	}
	b.names, b.members = b.names.clone(), append(b.members, b.children[at]) // rows share their names with other blocks
	return b.names.add(name)
}
