// Package plural puts counts into English.
package plural

import "github.com/dustin/go-humanize"

// Count gives a number with a noun whose plural ends in s, as in "1,200 decisions".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
