// Package hashid shortens the ids of receipts, plans and campaigns, which all end
// in a colon and a digest.
package hashid

import "strings"

// Digits returns an id without its prefix.
func Digits(id string) string { return id[strings.LastIndexByte(id, ':')+1:] }

// Short returns enough of an id to name one thing in any likely ledger.
func Short(id string) string {
	digits := Digits(id)
	return digits[:min(len(digits), 12)]
}
