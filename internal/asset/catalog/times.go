package catalog

import (
	"fmt"
	"time"
)

// ParseTime reads a time that a pipeline reports. Besides RFC 3339 it takes the
// other zones of ISO 8601, +0000 and +00, which strftime and Java write.
func ParseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time with a zone, such as 2026-12-01T09:00:00Z", text)
}
