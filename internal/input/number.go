package input

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"

	"github.com/tarnlake/tarn/internal/literal"
)

// number is a numeral without its sign: mantissa / 10^scale. With a fifth field the compiler would
// no longer keep it in registers.
type number struct {
	mantissa uint64 // meaningful up to 19 digits
	digits   int    // in the mantissa, from the first that is not zero
	scale    int
	integer  bool // written without a point or an exponent
}

// scanNumber accepts the numerals that are nothing but their value. A plus sign or a leading zero
// marks a code, such as a telephone number or a postcode.
func scanNumber(text []byte) (n number, ok bool) {
	if text[0] == '-' {
		text = text[1:]
	}
	var whole int
	if n.mantissa, whole = literal.ReadDigits(text, 0); whole > 1 && text[0] == '0' {
		return n, false
	}
	end := whole
	if n.integer = end == len(text); !n.integer && text[end] == '.' {
		n.mantissa, n.scale = literal.ReadDigits(text[end+1:], n.mantissa)
		end += 1 + n.scale
	}
	if n.digits = whole + n.scale; n.digits == 0 {
		return n, false
	}
	for at := 0; at < end && text[at] <= '0'; at++ { // zeros and the point
		if text[at] == '0' {
			n.digits--
		}
	}
	if end == len(text) {
		return n, true
	}
	if text[end]|0x20 != 'e' || len(text)-end > len("e-308") {
		return n, false
	}
	exponent, err := strconv.Atoi(string(text[end+1:]))
	n.scale -= exponent
	return n, err == nil
}

func (n number) fitsLong(negative bool) bool {
	return n.digits <= 19 && (n.mantissa <= math.MaxInt64 || negative && n.mantissa == 1<<63)
}

// fitsDouble reports whether a double gives the value of text back: printed with the fewest digits
// that tell it apart, or with 17. Beyond 2^53 only some integers would, so none counts.
func (n number) fitsDouble(text []byte) bool {
	if n.integer {
		return n.digits <= 16 && n.mantissa <= 1<<53
	}
	if size := n.digits - n.scale; n.digits == 0 || n.digits <= 15 && -300 < size && size < 300 {
		return true
	}
	return n.surelyFitsDouble() || printsBack(text)
}

// surelyFitsDouble settles most numerals of 16 or 17 digits, which is how programs print doubles,
// at a tenth of the cost of printsBack. False means unknown.
func (n number) surelyFitsDouble() bool {
	last := n.mantissa % 10
	if n.digits > 17 || last == 0 || n.digits == 16 && (last == 1 || last == 9) {
		return false // the same double may have a shorter numeral
	}
	_, tight, _ := n.nearestDouble()
	return tight
}

var powersOfFive = func() (powers [23]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 5 * powers[i-1]
	}
	return powers
}()

// nearestDouble rounds n exactly with one integer division, if it is of an everyday size. The
// result is tight if it is less than half of n's last digit away.
func (n number) nearestDouble() (v float64, tight, ok bool) {
	if n.digits == 0 || n.digits > 19 || n.scale < 0 || n.scale >= len(powersOfFive) {
		return 0, false, false
	}
	// 10^scale is 5^scale times a power of two, which goes to the exponent. So does the shift that
	// gives the quotient the 53 bits of a double.
	m, divisor := n.mantissa, powersOfFive[n.scale]
	shift := 52 + bits.Len64(divisor) - bits.Len64(m)
	if m<<bits.LeadingZeros64(m) < divisor<<bits.LeadingZeros64(divisor) {
		shift++
	}
	if shift < 0 {
		return 0, false, false
	}
	high, low := m>>(64-min(shift, 64))<<max(shift-64, 0), m<<shift
	quotient, rest := bits.Div64(high, low, divisor)
	quotient += (divisor - 2*rest) >> 63 // up if past the middle; the divisor is odd, so there is no tie
	const biasOfQuotient = 1023 + 52 - 1 // the quotient's leading bit adds one
	v = math.Float64frombits(uint64(biasOfQuotient-shift-n.scale)<<52 + quotient)
	return v, bits.Len64(2*min(rest, divisor-rest)) <= shift, true
}

func printsBack(text []byte) bool {
	v, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return false
	}
	var written, printed [40]byte
	want := significant(append(written[:0], text...))
	return bytes.Equal(want, significant(strconv.AppendFloat(printed[:0], v, 'e', -1, 64))) ||
		bytes.Equal(want, significant(strconv.AppendFloat(printed[:0], v, 'e', 16, 64)))
}

// significant overwrites a numeral with its digits, less the zeros at both ends.
func significant(numeral []byte) []byte {
	digits := numeral[:0]
	for _, c := range numeral {
		if c > '9' {
			break
		}
		if c >= '0' {
			digits = append(digits, c)
		}
	}
	return bytes.Trim(digits, "0")
}
