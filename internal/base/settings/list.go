package settings

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

var urlStart = lazy.Regexp(`(^|:)[a-zA-Z][a-zA-Z0-9+.-]*://`)

// splitList is [filepath.SplitList] for a list that can hold URLs.
func splitList(list string) (values []string) {
	starts := urlStart.FindAllStringIndex(list, -1)
	if starts == nil || os.PathListSeparator != ':' {
		return filepath.SplitList(list)
	}
	values = filepath.SplitList(list[:starts[0][0]])
	for i, start := range starts {
		end := len(list)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		rest, paths := cutURL(list[start[1]:end])
		values = append(values, strings.TrimPrefix(list[start[0]:start[1]], ":")+rest)
		values = append(values, filepath.SplitList(paths)...)
	}
	return values
}

// cutURL takes what follows a scheme, and ends the URL at the first colon in its path.
// A URL with options has no end, since a password among them could hold a colon.
func cutURL(text string) (url, after string) {
	host := strings.LastIndexByte(text, '@') + 1
	slash := strings.IndexByte(text[host:], '/')
	if slash < 0 {
		return text, ""
	}
	path, after, _ := strings.Cut(text[host+slash:], ":")
	if strings.Contains(path, "?") {
		return text, ""
	}
	return text[:host+slash] + path, after
}
