package dialect

import "strings"

// IsSource reports whether text can name what a call reads: a table, or an asset by its URN.
func IsSource(text string) bool {
	if strings.HasPrefix(text, "urn:") {
		_, isAsset := ParseAsset(text)
		return isAsset
	}
	return Label(text) != ""
}
