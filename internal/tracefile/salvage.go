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
		text, _, _ := bytes.Cut(rest, []byte(`"`))
		text = bytes.ReplaceAll(bytes.TrimSpace(text), []byte(`\/`), []byte("/"))
		if id, ok := appendID(nil, text, 16); ok && len(id) == 16 {
			s.add(id)
		}
	}
}

// searchProto looks for field 1 of 16 bytes followed by field 2 of 8, or by
// the end of the data.
func (s traceSet) searchProto(data []byte) {
	for found := true; found; {
		_, data, found = bytes.Cut(data, []byte{0x0A, 16})
		if len(data) >= 16 && bytes.HasPrefix([]byte{0x12, 8}, data[16:min(len(data), 18)]) {
			s.add(data[:16])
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
