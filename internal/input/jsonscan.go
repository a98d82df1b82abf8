package input

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// scanner reads JSON. It keeps its first fault and then acts as if the text had ended, so callers
// check once. The bytes it returns are valid until it reads another string.
//
// Beyond the standard it accepts NaN, Infinity and -Infinity, as Python writes them, and control
// characters other than a line feed inside strings.
type scanner struct {
	text    []byte
	at      int
	depth   int
	scratch []byte
	fault   *fault
	named   notation // by the user, for strings that are not in the standard form of their column's type
}

func (s *scanner) failAt(at int, format string, args ...any) {
	if s.fault == nil {
		s.fault = &fault{at: at, reason: fmt.Sprintf(format, args...)}
	}
	s.at = len(s.text)
}

// expected fails at the next token. If that is on another line, the fault is that this line broke off.
func (s *scanner) expected(what string) {
	s.peek()
	before := len(bytes.TrimRight(s.text[:s.at], " \t\r\n"))
	if s.at == len(s.text) || s.depth > 0 && s.text[s.at] == '{' && bytes.IndexByte(s.text[before:s.at], '\n') >= 0 {
		s.failAt(before, "not valid JSON: expected %s, but the text breaks off", what)
		return
	}
	found, _ := utf8.DecodeRune(s.text[s.at:])
	s.failAt(s.at, "not valid JSON: expected %s, found %q", what, found)
}

// blame adds the member that was being read to the column of the fault, on the way out of an object.
func (s *scanner) blame(name string) {
	if s.fault.column != "" {
		name += "." + s.fault.column
	}
	s.fault.column = name
}

// peek moves to the next token and returns its first byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || !isJSONSpace(c) {
			return c
		}
	}
	return 0
}

func isJSONSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func (s *scanner) ended() bool { return s.peek() == 0 && s.at == len(s.text) }

// more steps through an object or an array, from its opening bracket: it reports whether entry n,
// counted from 0, follows.
func (s *scanner) more(n int, closing byte) bool {
	if s.fault != nil {
		return false
	}
	if n == 0 {
		if s.depth++; s.depth > maxDepth {
			s.failAt(s.at, "the JSON is nested more than %d levels deep, the limit", maxDepth)
			return false
		}
		s.at++
	}
	switch c := s.peek(); {
	case c == closing:
		s.at++
		s.depth--
		return false
	case n == 0:
	case c == ',':
		s.at++
	default:
		s.expected("a comma or " + string(closing))
		return false
	}
	return true
}

// key reads the name of a member and its colon.
func (s *scanner) key() []byte {
	if s.peek() != '"' {
		s.expected("a name in double quotes")
		return nil
	}
	name := s.string()
	if s.peek() != ':' {
		s.expected("a colon")
		return nil
	}
	s.at++
	return name
}

// string reads the string whose opening quote is next.
func (s *scanner) string() []byte {
	opening := s.at
	out := s.scratch[:0]
	for s.at++; s.fault == nil; out = s.escape(out) {
		end := indexEither(s.text, s.at, '"', '\\')
		run := s.text[s.at:end]
		if end == len(s.text) || bytes.IndexByte(run, '\n') >= 0 {
			s.failAt(opening, `not valid JSON: the string is not closed on its line; write a line break as \n`)
			break
		}
		if s.at = end + 1; s.text[end] == '"' && len(out) == 0 {
			return run
		}
		if out = append(out, run...); s.text[end] == '"' {
			s.scratch = out
			return out
		}
	}
	return nil
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escape appends the character whose backslash has just been read.
func (s *scanner) escape(out []byte) []byte {
	backslash := s.at - 1
	if s.at < len(s.text) && unescaped[s.text[s.at]] != 0 {
		s.at++
		return append(out, unescaped[s.text[s.at-1]])
	}
	r, size := codeUnit(s.text[backslash:]), 6
	if utf16.IsSurrogate(r) {
		if r, size = utf16.DecodeRune(r, codeUnit(s.text[backslash+6:])), 12; r == utf8.RuneError {
			s.failAt(backslash, "%s is half of a surrogate pair, which is not a character", s.text[backslash:backslash+6])
			return out
		}
	}
	if r < 0 {
		s.failAt(backslash, `not valid JSON: unknown escape; write a backslash as \\`)
		return out
	}
	s.at = backslash + size
	return utf8.AppendRune(out, r)
}

// codeUnit reads the \uXXXX that text starts with, or returns -1.
func codeUnit(text []byte) rune {
	if len(text) >= 6 && text[0] == '\\' && text[1] == 'u' {
		if unit, err := strconv.ParseUint(string(text[2:6]), 16, 16); err == nil {
			return rune(unit)
		}
	}
	return -1
}

// word reads a number, true, false or null. After a fault it returns null.
func (s *scanner) word() []byte {
	text, start := s.text, s.at
	end, ok := numberEnd(text, start)
	if !ok {
		for end = start; end < len(text) && (text[end]|0x20-'a' < 26 || text[end] == '-'); {
			end++
		}
		switch string(text[start:end]) {
		case "null", "true", "false", "NaN", "Infinity", "-Infinity":
		default:
			s.expected("a value")
			return []byte("null")
		}
	}
	s.at = end
	return text[start:end]
}

// numberEnd returns the end of the JSON number that starts at text[at].
func numberEnd(text []byte, at int) (end int, ok bool) {
	if at < len(text) && text[at] == '-' {
		at++
	}
	end = digitsEnd(text, at)
	ok = end == at+1 || end > at && text[at] != '0'
	if end < len(text) && text[end] == '.' {
		at, end = end+1, digitsEnd(text, end+1)
		ok = ok && end > at
	}
	if end < len(text) && text[end]|0x20 == 'e' {
		if at = end + 1; at < len(text) && (text[at] == '-' || text[at] == '+') {
			at++
		}
		end = digitsEnd(text, at)
		ok = ok && end > at
	}
	return end, ok
}

func digitsEnd(text []byte, at int) int {
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	return at
}

// skip checks the next value and returns its text.
func (s *scanner) skip() []byte {
	c := s.peek()
	start := s.at
	switch c {
	case '"':
		s.string()
	case '{':
		for n := 0; s.more(n, '}'); n++ {
			s.key()
			s.skip()
		}
	case '[':
		for n := 0; s.more(n, ']'); n++ {
			s.skip()
		}
	default:
		s.word()
	}
	return s.text[start:s.at]
}
