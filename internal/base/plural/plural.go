// Package plural puts counts into English.
package plural

import (
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Count gives a number with a noun whose plural ends in s, as in "1,200 decisions".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return message.NewPrinter(language.English).Sprintf("%d %s", n, noun)
}
