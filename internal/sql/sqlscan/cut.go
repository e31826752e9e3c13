package sqlscan

import (
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// usualLimits are the lengths to which exporters, drivers and collectors cut text.
var usualLimits = []int{255, 256, 500, 512, 1000, 1023, 1024, 2000, 2047, 2048, 4000, 4095, 4096, 5000,
	8000, 8191, 8192, 10000, 16383, 16384, 32767, 32768, 65535, 65536}

// MayBeCut reports whether text is as long as a usual limit, in bytes, characters or
// UTF-16 units, with or without an ellipsis at its end. Cutting leaves no other mark.
func MayBeCut(text string) bool {
	if len(text) <= usualLimits[0]-utf8.UTFMax {
		return false
	}
	return hasUsualLength(text) || hasUsualLength(strings.TrimSuffix(strings.TrimSuffix(text, "..."), "…"))
}

func hasUsualLength(text string) bool {
	characters, units, widest := 0, 0, 1
	for _, r := range text {
		characters++
		units += utf16.RuneLen(r)
		widest = max(widest, utf8.RuneLen(r))
	}
	return slices.ContainsFunc(usualLimits, func(limit int) bool {
		// A cut by bytes steps back to the start of a character.
		return characters == limit || units == limit || len(text) <= limit && len(text) > limit-widest
	})
}
