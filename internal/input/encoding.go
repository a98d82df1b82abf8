package input

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/errs"
)

const (
	utf8Mark    = "\xef\xbb\xbf"
	utf16LEMark = "\xff\xfe"
	utf16BEMark = "\xfe\xff"
	// notText stands for bytes that could not be decoded. It is not UTF-8, so the parsers report its line.
	notText = 0xff
)

// asUTF8 decodes by the byte-order mark, else by the named encoding, else by the content. It calls
// guessed if it takes the text for Windows-1252.
func asUTF8(r *bufio.Reader, name string, guessed func()) (io.Reader, error) {
	switch bigEndian := startsWith(r, utf16BEMark); {
	case startsWith(r, utf8Mark):
		_, _ = r.Discard(len(utf8Mark))
		return r, nil
	case bigEndian || startsWith(r, utf16LEMark):
		_, _ = r.Discard(len(utf16BEMark))
		return &utf16Reader{r: r, bigEndian: bigEndian}, nil
	case name == "":
		return &westernReader{r: r, guessed: guessed}, nil
	}
	encoding, err := htmlindex.Get(name)
	if err != nil {
		return nil, errs.Invalid("unknown encoding %.40q: use a name such as utf-8, utf-16le, windows-1250 or shift_jis", name)
	}
	switch name, _ = htmlindex.Name(encoding); name {
	case "utf-8":
		return r, nil
	case "utf-16le", "utf-16be":
		return &utf16Reader{r: r, bigEndian: name == "utf-16be"}, nil
	}
	return &strictReader{bufio.NewReader(encoding.NewDecoder().Reader(r))}, nil
}

// strictReader turns the U+FFFD that a decoder puts for damage into notText.
type strictReader struct{ r *bufio.Reader }

func (s *strictReader) Read(p []byte) (int, error) {
	text, err := s.r.Peek(s.r.Size())
	if len(text) == 0 {
		return 0, err
	}
	if err == nil { // the last character may be cut
		text = text[:len(text)-utf8.UTFMax]
	}
	whole, _ := s.r.Peek(s.r.Buffered())
	for at := 0; ; at++ {
		found := bytes.Index(whole[at:], []byte("\ufffd"))
		if found < 0 {
			break
		}
		at += found
		whole[at] = notText
	}
	return s.r.Discard(copy(p, text))
}

// westernReader passes ASCII through. At the first other byte it decides between UTF-8 and
// Windows-1252, so it needs no pass of its own.
type westernReader struct {
	r       *bufio.Reader
	guessed func()
	isUTF8  bool
	is1252  bool
	run     int // of bytes beyond ASCII
	ahead   []byte
	out     []byte
}

// longestWesternRun is the most accented letters and marks that follow each other in Western text.
// Longer runs are words of another script, in another encoding.
const longestWesternRun = 3

func (w *westernReader) Read(p []byte) (n int, err error) {
	for len(w.out) == 0 && len(p) > 0 {
		if len(w.ahead) == 0 {
			n, err = w.r.Read(p)
			plain := n
			if !w.isUTF8 && !w.is1252 {
				plain = asciiPrefix(p[:n])
			} else if w.is1252 {
				plain = 0
			}
			if w.ahead = bytes.Clone(p[plain:n]); plain > 0 || n == 0 {
				return plain, err
			}
		}
		next, err := w.r.Peek(utf8.UTFMax)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		w.decode(append(w.ahead, next...), len(w.ahead))
	}
	n = copy(p, w.out)
	w.out = w.out[n:]
	return n, nil
}

// decode converts the first n bytes of raw.
func (w *westernReader) decode(raw []byte, n int) {
	if !w.is1252 {
		w.isUTF8 = startsUTF8(raw)
	}
	if w.ahead = nil; w.isUTF8 {
		w.out = raw[:n]
		return
	}
	w.is1252 = true
	w.guessed()
	w.out = make([]byte, 0, n+n/8)
	for at, c := range raw[:n] {
		if c < utf8.RuneSelf {
			w.out, w.run = append(w.out, c), 0
			continue
		}
		w.run++
		if r := charmap.Windows1252.DecodeByte(c); r == utf8.RuneError || w.run > longestWesternRun || looksUTF8(raw[at:]) {
			w.out = append(w.out, notText)
		} else {
			w.out = utf8.AppendRune(w.out, r)
		}
	}
}

func startsUTF8(text []byte) bool {
	_, size := utf8.DecodeRune(text)
	return size > 1
}

// looksUTF8 leaves out the pairs such as ß“ and É” that are UTF-8 only by chance.
func looksUTF8(text []byte) bool { return startsUTF8(text) && (text[0] <= 0xc5 || text[0] >= 0xe0) }

func asciiPrefix(text []byte) (n int) {
	for ; n+64 <= len(text); n += 64 {
		w := (*[8]uint64)(column.Reinterpret[uint64](text[n : n+64]))
		if (w[0]|w[1]|w[2]|w[3]|w[4]|w[5]|w[6]|w[7])&highs != 0 {
			break
		}
	}
	for n < len(text) && text[n] < utf8.RuneSelf {
		n++
	}
	return n
}
