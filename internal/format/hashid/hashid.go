// Package hashid checks and shortens the ids of receipts, plans and campaigns, which all end
// in a colon and a digest.
package hashid

import (
	"encoding/hex"
	"fmt"
	"strings"
)

// Receipt is the prefix of a receipt's id.
const Receipt = "dbom:sha256:"

// OfReceipt returns the id of the receipt that has a digest.
func OfReceipt(digest []byte) string { return Receipt + hex.EncodeToString(digest) }

// Digits returns an id without its prefix.
func Digits(id string) string { return id[strings.LastIndexByte(id, ':')+1:] }

// Short returns enough of an id to name one thing in any likely ledger.
func Short(id string) string {
	digits := Digits(id)
	return digits[:min(len(digits), 12)]
}

// An Error says why some text does not name one thing.
type Error string

func (e Error) Error() string { return string(e) }

// Parse returns the digits of an id that is whole, or shortened like a git hash.
// What names the kind of thing in the error.
func Parse(text, what string) (digits string, err error) {
	digits = Digits(strings.ToLower(strings.TrimSpace(text)))
	if len(digits) < 4 || len(digits) > 64 || strings.Trim(digits, "0123456789abcdef") != "" {
		return "", Error(fmt.Sprintf("%.80q is not a %s's id; give at least its first 4 hex digits", text, what))
	}
	return digits, nil
}

// Whole reports whether text is all the digits of an id, and nothing else.
func Whole(text string) bool {
	digits, _ := Parse(text, "")
	return len(digits) == 64 && digits == text
}
