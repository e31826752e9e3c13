package packed

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"sync"
	"time"
)

// Pack returns the stored form of a receipt's JSON. It keeps no state, and takes no lock.
func Pack(json []byte) []byte {
	p := packers.Get().(*packer)
	defer p.release()
	p.pack(json)
	// The row will be the only copy, so a mistake here must cost space and not the receipt.
	var err error
	p.check, err = appendUnpacked(p.check[:0], p.out)
	if err != nil || !bytes.Equal(p.check, json) {
		return json
	}
	return bytes.Clone(p.out)
}

type packer struct {
	in, out, check []byte
	values         []span
	// seen has, by a value's hash, its index in values plus one.
	seen     [1024]int32
	lastTime int64
}

var packers = sync.Pool{New: func() any { return new(packer) }}

func (p *packer) release() {
	const worthKeeping = 1 << 20
	if len(p.in) <= worthKeeping {
		*p = packer{out: p.out[:0], check: p.check, values: p.values[:0]}
		packers.Put(p)
	}
}

func (p *packer) pack(json []byte) {
	p.in = json
	p.out = append(p.out, marker)
	p.out = binary.AppendUvarint(p.out, uint64(len(json)))
	p.out = binary.LittleEndian.AppendUint32(p.out, checksum(json))
	index := vocabulary()
	for at := 0; at < len(json); {
		if phrase := index.longestPhrase(json[at:]); phrase != nil {
			p.out = append(p.out, phrase.code)
			at += len(phrase.text)
			continue
		}
		// A quote is a phrase, so the value is not empty.
		value, _, _ := bytes.Cut(json[at:], []byte{'"'})
		end := at + len(value)
		digits := end - hexEnding(value)
		if at < digits {
			p.addValue(at, digits, p.writeText)
		}
		if digits < end {
			p.addValue(digits, end, p.writeHex)
		}
		at = end
	}
}

var isHexDigit = [256]bool{
	'0': true, '1': true, '2': true, '3': true, '4': true, '5': true, '6': true, '7': true,
	'8': true, '9': true, 'a': true, 'b': true, 'c': true, 'd': true, 'e': true, 'f': true,
}

// hexEnding returns how many of a value's last bytes are worth storing as hex.
func hexEnding(value []byte) int {
	const shortest = 16
	start := len(value)
	for start > 0 && isHexDigit[value[start-1]] {
		start--
	}
	if digits := len(value) - start; digits >= shortest {
		return digits &^ 1
	}
	return 0
}

// addValue repeats a value if it can, and otherwise has it written.
func (p *packer) addValue(start, end int, write func(value []byte)) {
	value := p.in[start:end]
	slot := &p.seen[checksum(value)%uint32(len(p.seen))]
	if *slot > 0 {
		if earlier := p.values[*slot-1]; bytes.Equal(value, p.in[earlier.start:earlier.end]) {
			p.writeRepeat(len(p.values) - int(*slot))
			return
		}
	}
	p.values = append(p.values, span{int32(start), int32(end)})
	*slot = int32(len(p.values))
	write(value)
}

func (p *packer) writeRepeat(since int) {
	if since < nearRepeats {
		p.out = append(p.out, codeNearRepeat+byte(since))
		return
	}
	p.out = binary.AppendUvarint(append(p.out, codeRepeat), uint64(since))
}

func (p *packer) writeHex(digits []byte) {
	if i := slices.Index(digestSizes[:], len(digits)/2); i >= 0 {
		p.out = append(p.out, codeDigest+byte(i))
	} else {
		p.out = binary.AppendUvarint(append(p.out, codeHex), uint64(len(digits)/2))
	}
	p.out, _ = hex.AppendDecode(p.out, digits) // They are hex.
}

func (p *packer) writeText(text []byte) {
	if nanos, ok := parseTime(text); ok {
		p.writeTime(nanos)
		return
	}
	if i, ok := vocabulary().words[string(text)]; ok {
		p.out = append(p.out, codeWord, i)
		return
	}
	if len(text) <= shortTexts {
		p.out = append(p.out, codeShortText+byte(len(text)-1))
	} else {
		p.out = binary.AppendUvarint(append(p.out, codeText), uint64(len(text)))
	}
	p.out = append(p.out, text...)
}

func (p *packer) writeTime(nanos int64) {
	later := nanos - p.lastTime // An overflow here is undone by one in unpacking.
	p.lastTime = nanos
	unit := slices.IndexFunc(timeUnits[:], func(unit int64) bool { return later%unit == 0 })
	p.out = binary.AppendVarint(append(p.out, codeTime+byte(unit)), later/timeUnits[unit])
}

// parseTime takes only what [appendTime] writes in just the same way.
func parseTime(text []byte) (nanos int64, ok bool) {
	if len(text) < len("2006-01-02T15:04:05Z") || text[len(text)-1] != 'Z' {
		return 0, false
	}
	var t time.Time
	if err := t.UnmarshalText(text); err != nil {
		return 0, false
	}
	var written [len(time.RFC3339Nano)]byte
	return t.UnixNano(), bytes.Equal(appendTime(written[:0], t.UnixNano()), text)
}

func appendTime(out []byte, nanos int64) []byte {
	return time.Unix(0, nanos).UTC().AppendFormat(out, time.RFC3339Nano)
}
