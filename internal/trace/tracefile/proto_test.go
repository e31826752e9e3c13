package tracefile

import "testing"

func TestTheShortCutForAttributesChecksAsMuch(t *testing.T) {
	const weight = 64
	for _, data := range []string{"\x0a\x01k\x12\x03\x0a\x01v", "\x0a\x01\xff\x12\x03\x0a\x01v", "\x12\x03\x0a\x01\xff\x0a\x01k"} {
		for _, left := range []budget{{weight, 0}, {weight - 1, 0}, {weight, maxValueDepth - 1}, {weight, maxValueDepth}} {
			short, long := checker{budget: left}, checker{budget: left}
			passed, bad := short.passStringAttribute([]byte(data)), long.check(keyValue, []byte(data), 0)
			if passed != (bad == nil) || passed && short != long {
				t.Errorf("%q with %+v: the short cut gave %v and %+v, and the check %v and %+v", data, left, passed, short, bad, long)
			}
		}
	}
}
