package events

import (
	"encoding/base64"

	"github.com/go-json-experiment/json"
)

// offsetsOf returns the next offset of each partition, or nil for a cursor of a form that we do not know.
func offsetsOf(cursor string) (offsets map[string]int64) {
	decoded, err := base64.StdEncoding.DecodeString(cursor)
	if err != nil || json.Unmarshal(decoded, &offsets) != nil {
		return nil
	}
	return offsets
}

// reaches reports whether a cursor is at or past another in every partition.
func reaches(cursor, goal string) bool {
	at, goals := offsetsOf(cursor), offsetsOf(goal)
	for partition, offset := range goals {
		if at[partition] < offset {
			return false
		}
	}
	return len(goals) > 0 || cursor == goal
}

// leadsTo reports whether reading on from a cursor comes to a later end of its topic. It does not
// if the topic was made anew, or has gained a partition.
func leadsTo(cursor, end string) bool {
	at, ends := offsetsOf(cursor), offsetsOf(end)
	return at == nil || ends == nil || len(at) == len(ends) && reaches(end, cursor)
}
