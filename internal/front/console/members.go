package console

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A member is one line of what a header or an item states.
type member struct{ Name, Value string }

// members lists those of any kind of receipt, with each object opened up one level.
func members(values map[string]string) (lines []member) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text := values[name]
		if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") || !gjson.Valid(text) {
			lines = append(lines, member{words(name), text})
			continue
		}
		value := gjson.Parse(text)
		if !value.IsObject() {
			lines = append(lines, member{words(name), readable(value, 0)})
			continue
		}
		for key, inner := range value.ForEach {
			lines = append(lines, member{key.Str, readable(inner, 0)})
		}
	}
	return lines
}

// maxListed bounds the elements of one list or object that are written out.
const maxListed = 20

// readable writes JSON without its punctuation, as deep as that stays clear.
func readable(value gjson.Result, depth int) string {
	if value.Type != gjson.JSON || depth > 1 {
		return value.String()
	}
	var parts []string
	separator := ", "
	for key, inner := range value.ForEach {
		if len(parts) == maxListed {
			parts = append(parts, "and more, which the download has")
			break
		}
		text := readable(inner, depth+1)
		if value.IsObject() {
			text = key.Str + ": " + text
		} else if inner.Type == gjson.JSON {
			separator = "; "
		}
		parts = append(parts, text)
	}
	if parts == nil {
		return "none"
	}
	return strings.Join(parts, separator)
}
