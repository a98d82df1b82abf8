package input

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarnlake/tarn/internal/literal"
)

// A notation is a set of the ways in which numbers and dates are written. Of each pair, one being in
// the set decides; with neither or both, only a value that has a single reading can be read.
type notation uint8

const (
	decimalPoint notation = 1 << iota // 1,234.5
	decimalComma                      // 1.234,5
	dayFirst
	monthFirst
	shortYears // the user has named the order, so 24 is 2024

	decimalMarks = decimalPoint | decimalComma
	dateOrders   = dayFirst | monthFirst
)

// reading is what a cell means in some notation.
type reading struct {
	text   []byte // in the standard form; nil if the cell is neither a number nor a date
	date   bool
	proves notation // the only one in which the cell can be read
	doubt  string   // why text is a guess
}

// read spells a number or a date in the standard way.
func (n notation) read(cell []byte) reading {
	if cell = trim(cell); len(cell) == 0 || len(cell) > 64 {
		return reading{}
	}
	if r := n.readNumber(cell); r.text != nil {
		return r
	}
	return n.readDate(cell)
}

func (n notation) readNumber(cell []byte) reading {
	point, comma := ungroup(cell, '.', ","), ungroup(cell, ',', ".")
	marks := n & decimalMarks
	switch {
	case point == nil && comma == nil:
		return reading{}
	case bytes.Equal(point, comma): // with spaces it may be a telephone number
		if marks == decimalComma || !bytes.Contains(cell, []byte(" ")) {
			return reading{text: point}
		}
		return reading{}
	case point == nil && !bytes.Contains(cell, []byte(",")): // 10.100.200 may be an address or a version
		if marks == decimalComma {
			return reading{text: comma}
		}
		return reading{}
	case point == nil:
		return reading{text: comma, proves: decimalComma}
	case comma == nil:
		return reading{text: point, proves: decimalPoint}
	case marks == decimalComma:
		return reading{text: comma}
	case marks == decimalPoint || marks == 0 && bytes.Equal(point, cell):
		return reading{text: point}
	}
	return reading{text: point, doubt: fmt.Sprintf("%s may be %s or %s; say which with --decimal point or --decimal comma", excerpt(cell), point, comma)}
}

// ungroup reads a numeral with the given decimal mark, whose thousands may be set apart by that
// separator, by spaces or by apostrophes. It returns nil if the cell is none.
func ungroup(cell []byte, mark byte, separator string) (numeral []byte) {
	for _, minus := range []string{"-", "\u2212"} {
		if rest, ok := bytes.CutPrefix(cell, []byte(minus)); ok && numeral == nil {
			numeral, cell = []byte("-"), rest
		}
	}
	end := digitsEnd(cell, 0)
	if end == 0 {
		return nil
	}
	numeral = append(numeral, cell[:end]...)
	for _, between := range []string{separator, " ", "\u00a0", "\u202f", "'", "\u2019"} {
		for grouped := end <= 3 && cell[0] != '0'; grouped && bytes.HasPrefix(cell[end:], []byte(between)); {
			start := end + len(between)
			if end = digitsEnd(cell, start); end != start+3 {
				return nil
			}
			numeral = append(numeral, cell[start:end]...)
		}
	}
	if rest := cell[end:]; len(rest) > 1 && rest[0] == mark {
		numeral = append(append(numeral, '.'), rest[1:]...)
	} else if len(rest) > 0 && rest[0]|0x20 != 'e' {
		return nil
	} else {
		numeral = append(numeral, rest...)
	}
	if _, ok := scanNumber(numeral); !ok {
		return nil
	}
	return numeral
}

// spelledDate matches three parts with what lies between them, and then a time and a zone.
var spelledDate = regexp.MustCompile(`(?i)^(\d{1,4}|[a-z]{3,9})([-/.]|\.? )(\d{1,2}|[a-z]{3,9})([-/.]|[.,]? )(\d{1,4})` +
	`(?:(?:,? +|T)(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?)(?:[ \x{202f}]?([ap])m)?( ?(?:Z|UTC|[-+][\d:]+))?)?$`)

func (n notation) readDate(cell []byte) reading {
	if _, ok := literal.ParseTimestamp(cell); ok {
		return reading{text: cell, date: true}
	}
	parts := spelledDate.FindStringSubmatch(string(cell))
	if parts == nil {
		return reading{}
	}
	first, between, second, third, clock := parts[1], parts[2], parts[3], parts[5], standardClock(parts[6], parts[7], parts[8])+parts[9]
	named := !isDigit(rune(first[0])) || !isDigit(rune(second[0]))
	if !named && (between != parts[4] || between == " ") {
		return reading{}
	} else if len(first) == 4 && isDigit(rune(first[0])) {
		return reading{text: standardDate(first, second, third, clock), date: true}
	}
	r := n.readYearLast(first, second, third, clock, named, between == ".")
	switch {
	case len(third) != 2 || n&shortYears != 0:
	case between != "/" && !named: // as likely a version or a code
		return reading{}
	default:
		r.proves, r.doubt = 0, excerpt(cell)+" has a year of two digits; to read it as one from 1969 to 2068, pass --date-order dmy or --date-order mdy"
	}
	if r.doubt == eitherOrder {
		r.doubt = excerpt(cell) + eitherOrder
	}
	return r
}

const eitherOrder = " may have the day or the month first; say which with --date-order dmy or --date-order mdy"

func (n notation) readYearLast(first, second, year, clock string, named, dotted bool) reading {
	if len(year) == 2 && year < "69" {
		year = "20" + year
	} else if len(year) == 2 {
		year = "19" + year
	}
	dmy, mdy := standardDate(year, second, first, clock), standardDate(year, first, second, clock)
	switch order := n & dateOrders; {
	case named && dmy == nil:
		return reading{text: mdy, date: true}
	case named || bytes.Equal(dmy, mdy):
		return reading{text: dmy, date: true}
	case order == dayFirst:
		return reading{text: dmy, date: true}
	case order == monthFirst:
		return reading{text: mdy, date: true}
	case dmy == nil:
		return reading{text: mdy, date: true, proves: monthFirst}
	case mdy == nil:
		return reading{text: dmy, date: true, proves: dayFirst}
	case dotted && order == 0: // no country that writes dots puts the month first
		return reading{text: dmy, date: true}
	}
	return reading{text: dmy, date: true, doubt: eitherOrder}
}

// standardDate returns nil unless there is such a time. The month may be an English name.
func standardDate(year, month, day, clock string) []byte {
	m, _ := strconv.Atoi(month)
	for named := time.January; m == 0 && named <= time.December && len(month) >= 3; named++ {
		if strings.HasPrefix(strings.ToLower(named.String()), strings.ToLower(month)) {
			m = int(named)
		}
	}
	text := fmt.Appendf(nil, "%s-%02d-%02s%s", year, m, day, clock)
	if _, ok := literal.ParseTimestamp(text); !ok {
		return nil
	}
	return text
}

func standardClock(hour, rest, half string) string {
	h, err := strconv.Atoi(hour)
	switch {
	case err != nil:
		return ""
	case half != "" && (h < 1 || h > 12):
		return "?"
	case half != "":
		h = h%12 + 12*slices.Index([]string{"a", "p"}, strings.ToLower(half))
	}
	return fmt.Sprintf("T%02d%s", h, strings.Replace(rest, ",", ".", 1))
}

// evidence is what the cells of a column show of its notation.
type evidence struct {
	proven         notation
	numbers, dates bool
	text           bool // so its values are kept as they are, and prove nothing
	unusual        bool // a value is not in the standard form
}

func (e *evidence) observe(cell []byte) {
	if cell = trim(cell); e.text || len(cell) == 0 {
		return
	}
	r := notation(0).read(cell)
	if r.text == nil { // it may be a number once the decimal comma is known
		r = decimalComma.read(cell)
	}
	if _, isNumber := scanNumber(cell); r.text == nil && (isNumber || isNonFinite(cell)) {
		return
	}
	e.merge(evidence{r.proves, r.text != nil && !r.date, r.date, r.text == nil, r.doubt != "" || !bytes.Equal(r.text, cell)})
}

func (e *evidence) merge(other evidence) {
	e.proven |= other.proven
	e.numbers, e.dates, e.unusual = e.numbers || other.numbers, e.dates || other.dates, e.unusual || other.unusual
	e.text = e.text || other.text || e.numbers && e.dates
}

// settle gives each column the notation that the user has named, or else its own, or else that of the
// other columns. Those cannot turn 1.234 into 1234, but they do put it in doubt.
func settle(columns []evidence, named notation) []notation {
	var file notation
	for _, e := range columns {
		if !e.text {
			file |= e.proven
		}
	}
	notations := make([]notation, len(columns))
	for i, e := range columns {
		borrowed := file
		if file&decimalComma != 0 && !e.unusual {
			borrowed |= decimalPoint
		}
		notations[i] = named & shortYears
		for _, pair := range []notation{decimalMarks, dateOrders} {
			for _, known := range []notation{named, e.proven, borrowed} {
				if notations[i]&pair == 0 {
					notations[i] |= known & pair
				}
			}
		}
	}
	return notations
}
