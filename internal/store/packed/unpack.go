package packed

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/counterfoil-dev/counterfoil/receipt"
)

var (
	errCut      = errors.New("its packed body is cut short")
	errCode     = errors.New("its packed body has a code that means nothing")
	errLength   = errors.New("its packed body does not have the length that it states")
	errChecksum = errors.New("its packed body does not match its checksum")
)

// Unpack returns exactly the JSON that was stored. A body that is not packed is returned
// as it is. Whatever a body holds, the result is no longer than [receipt.MaxBytes].
func Unpack(stored []byte) ([]byte, error) {
	if !Is(stored) {
		return stored, nil
	}
	return appendUnpacked(nil, stored)
}

// Head returns up to the first n bytes of the JSON, from a body that may be cut short.
// It is not checked, since the checksum is of the whole.
func Head(stored []byte, n int) []byte {
	if !Is(stored) {
		return stored[:min(n, len(stored))]
	}
	u := unpacker{in: stored[1:]}
	size, _ := u.readHeader()
	u.out = make([]byte, 0, min(size, n))
	u.unpack(min(size, n))
	return u.out[:min(n, len(u.out))]
}

// appendUnpacked takes an empty buffer.
func appendUnpacked(buffer, stored []byte) ([]byte, error) {
	u := unpacker{in: stored[1:]}
	size, sum := u.readHeader()
	u.out = slices.Grow(buffer, size)
	u.unpack(size)
	switch {
	case u.err != nil:
		return nil, u.err
	case len(u.out) != size || len(u.in) > 0:
		return nil, errLength
	case checksum(u.out) != sum:
		return nil, errChecksum
	}
	return u.out, nil
}

// An unpacker keeps its first error, after which it reads nothing.
type unpacker struct {
	in, out  []byte
	lastTime int64
	err      error
}

func (u *unpacker) fail(err error) {
	if u.err == nil {
		u.err, u.in = err, nil
	}
}

func (u *unpacker) readHeader() (size int, sum uint32) {
	stated := u.uvarint()
	if stated > receipt.MaxBytes {
		u.fail(errLength)
	}
	raw := u.take(4)
	if u.err != nil {
		return 0, 0
	}
	return int(stated), binary.LittleEndian.Uint32(raw)
}

// unpack stops with the code that brings the JSON to a size. No code can add more than
// twice the length of the body, so that bounds both time and memory.
func (u *unpacker) unpack(size int) {
	values := make([]span, 0, 128)
	for len(u.out) < size {
		if len(u.in) == 0 {
			u.fail(errCut)
			return
		}
		code := u.in[0]
		u.in = u.in[1:]
		switch {
		case code >= codePhrase && int(code-codePhrase) < len(phrases):
			u.out = append(u.out, phrases[code-codePhrase]...)
		case code >= codeNearRepeat && code < codePhrase:
			u.repeat(values, uint64(code-codeNearRepeat))
		case code == codeRepeat:
			u.repeat(values, u.uvarint())
		default:
			start := len(u.out)
			u.readValue(code)
			values = append(values, span{int32(start), int32(len(u.out))})
		}
	}
}

func (u *unpacker) repeat(values []span, since uint64) {
	if u.err != nil || since >= uint64(len(values)) {
		u.fail(errCode)
		return
	}
	value := values[len(values)-1-int(since)]
	u.out = append(u.out, u.out[value.start:value.end]...)
}

func (u *unpacker) readValue(code byte) {
	switch {
	case code < codeText:
		u.out = append(u.out, u.take(uint64(code-codeShortText)+1)...)
	case code == codeText:
		u.out = append(u.out, u.take(u.uvarint())...)
	case code == codeHex:
		u.out = hex.AppendEncode(u.out, u.take(u.uvarint()))
	case code < codeTime:
		u.out = hex.AppendEncode(u.out, u.take(uint64(digestSizes[code-codeDigest])))
	case code < codeWord:
		u.readTime(timeUnits[code-codeTime])
	case code == codeWord:
		u.readWord()
	default:
		u.fail(errCode)
	}
}

func (u *unpacker) readTime(unit int64) {
	later, n := binary.Varint(u.in)
	if n <= 0 {
		u.fail(errCut)
		return
	}
	u.in = u.in[n:]
	u.lastTime += later * unit
	u.out = appendTime(u.out, u.lastTime)
}

func (u *unpacker) readWord() {
	index := u.take(1)
	if u.err != nil || int(index[0]) >= len(words) {
		u.fail(errCode)
		return
	}
	u.out = append(u.out, words[index[0]]...)
}

func (u *unpacker) take(n uint64) []byte {
	if n > uint64(len(u.in)) {
		u.fail(errCut)
		return nil
	}
	taken := u.in[:n]
	u.in = u.in[n:]
	return taken
}

func (u *unpacker) uvarint() uint64 {
	value, n := binary.Uvarint(u.in)
	if n <= 0 {
		u.fail(errCut)
		return 0
	}
	u.in = u.in[n:]
	return value
}
