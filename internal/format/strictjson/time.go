package strictjson

import (
	"bytes"
	"time"
)

// Time returns a time in the one spelling that the format allows.
func (v Value) Time() (t time.Time, ok bool) {
	if !v.IsString() {
		return time.Time{}, false
	}
	text := v[1 : len(v)-1]
	var spelling [len(time.RFC3339Nano)]byte
	if t.UnmarshalText(text) != nil || !bytes.Equal(AppendTime(spelling[:0], t), text) {
		return time.Time{}, false
	}
	return t, true
}

// AppendTime appends that spelling, which is [time.RFC3339Nano] in UTC. Most items
// have two times, and this writes them twice as fast as package time.
func AppendTime(dst []byte, t time.Time) []byte {
	t = t.UTC()
	year, month, day := t.Date()
	if year < 0 || year > 9999 {
		return t.AppendFormat(dst, time.RFC3339Nano)
	}
	hour, minute, second := t.Clock()
	text := []byte("0000-00-00T00:00:00.000000000")
	putDigits(text[0:4], year)
	putDigits(text[5:7], int(month))
	putDigits(text[8:10], day)
	putDigits(text[11:13], hour)
	putDigits(text[14:16], minute)
	putDigits(text[17:19], second)
	putDigits(text[20:], t.Nanosecond())
	return append(append(dst, bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))...), 'Z')
}

func putDigits(digits []byte, n int) {
	for i, rest := len(digits)-1, uint32(n); i >= 0; i, rest = i-1, rest/10 {
		digits[i] = '0' + byte(rest%10)
	}
}
