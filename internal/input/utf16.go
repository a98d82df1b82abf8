package input

import (
	"bufio"
	"errors"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// utf16Reader turns UTF-16 into UTF-8. The decoder of x/text would pass damage off as U+FFFD; this
// one makes it notText.
type utf16Reader struct {
	r         *bufio.Reader
	bigEndian bool
	buffer    []byte
	unread    []byte
}

func (u *utf16Reader) Read(p []byte) (int, error) {
	if len(u.unread) == 0 {
		raw, err := u.r.Peek(u.r.Size())
		if len(raw) == 0 || err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		_, _ = u.r.Discard(u.decode(raw, err != nil))
	}
	n := copy(p, u.unread)
	u.unread = u.unread[n:]
	return n, nil
}

// decode converts a start of raw that ends between characters, and returns its length.
func (u *utf16Reader) decode(raw []byte, last bool) (used int) {
	out := u.buffer[:0]
	for used < len(raw) && (last || used+4 <= len(raw)) {
		r, size := u.unit(raw[used:]), 2
		if utf16.IsSurrogate(r) {
			if pair := utf16.DecodeRune(r, u.unit(raw[used+2:])); pair != utf8.RuneError {
				r, size = pair, 4
			}
		}
		if utf8.ValidRune(r) {
			out = utf8.AppendRune(out, r)
		} else {
			out = append(out, notText)
		}
		used = min(used+size, len(raw))
	}
	u.buffer, u.unread = out, out
	return used
}

// unit returns the first code unit of raw, or -1.
func (u *utf16Reader) unit(raw []byte) rune {
	switch {
	case len(raw) < 2:
		return -1
	case u.bigEndian:
		return rune(raw[0])<<8 | rune(raw[1])
	}
	return rune(raw[1])<<8 | rune(raw[0])
}
