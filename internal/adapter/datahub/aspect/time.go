package aspect

import "time"

// Time returns the zero time for what cannot be a time in milliseconds. One
// in seconds would date a change before every run, and so clear them all.
func Time(milliseconds int64) time.Time {
	const year1980, year10000 = 315532800000, 253402300800000
	if milliseconds < year1980 || milliseconds >= year10000 {
		return time.Time{}
	}
	return time.UnixMilli(milliseconds).UTC()
}
