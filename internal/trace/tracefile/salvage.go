package tracefile

import (
	"bytes"
	"maps"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// A traceSet collects the trace ids in data that cannot be decoded. It goes by
// byte patterns, so it also takes the ids of links.
type traceSet map[pcommon.TraceID]struct{}

const (
	maxSalvaged = 1 << 18
	// salvageOverlap covers the longest pattern, for data searched in windows.
	salvageOverlap = 128
)

func (s traceSet) add(id []byte) {
	if len(s) < maxSalvaged && !pcommon.TraceID(id).IsEmpty() {
		s[pcommon.TraceID(id)] = struct{}{}
	}
}

func (s traceSet) searchJSON(data []byte) {
	for found := true; found; {
		if _, data, found = bytes.Cut(data, []byte(`"trace`)); !found {
			return
		}
		rest, ok := bytes.CutPrefix(data, []byte(`Id"`))
		if !ok {
			rest, ok = bytes.CutPrefix(data, []byte(`_id"`))
		}
		if !ok {
			continue
		}
		rest = bytes.TrimLeft(rest[:min(len(rest), salvageOverlap)], " \t\r\n:\"")
		end := bytes.IndexAny(rest, "\",\r\n")
		if end < 0 {
			end = len(rest)
		}
		text := bytes.ReplaceAll(rest[:end], []byte(`\/`), []byte("/"))
		// Hex that is cut short can have the length of base64.
		whole := len(text) == 32 || bytes.HasSuffix(text, []byte("=")) || bytes.HasPrefix(rest[end:], []byte(`"`))
		if id, ok := appendID(nil, text, 16); ok && whole && len(id) == 16 {
			s.add(id)
		}
	}
}

// searchProto looks for field 1 of 16 bytes beside field 2 of 8, or at the end
// of the data. Most writers put the trace id first; pdata puts it last.
func (s traceSet) searchProto(data []byte) {
	traceTag, spanTag := []byte{0x0A, 16}, []byte{0x12, 8}
	for at := 0; ; at++ {
		i := bytes.Index(data[at:], traceTag)
		at += i
		if i < 0 || at+18 > len(data) {
			return
		}
		after := data[at+18 : min(len(data), at+20)]
		if bytes.HasPrefix(spanTag, after) || at >= 10 && bytes.HasPrefix(data[at-10:], spanTag) {
			s.add(data[at+2 : at+18])
		}
	}
}

func (s traceSet) search(data []byte, isJSON bool) {
	if isJSON {
		s.searchJSON(data)
	} else {
		s.searchProto(data)
	}
}

// merge adds other to s, which may be nil, and returns the result.
func (s traceSet) merge(other traceSet) traceSet {
	if s == nil {
		return other
	}
	for id := range other {
		s.add(id[:])
	}
	return s
}

// mentionsSpans tells OTLP JSON spans from other text that has trace ids, such
// as logs.
func mentionsSpans(text []byte) bool {
	return bytes.Contains(text, []byte(`"endTimeUnixNano"`)) || bytes.Contains(text, []byte(`"end_time_unix_nano"`))
}

func (s traceSet) sorted() []pcommon.TraceID {
	return slices.SortedFunc(maps.Keys(s), func(a, b pcommon.TraceID) int { return bytes.Compare(a[:], b[:]) })
}
