// Package packed is the form in which the ledger stores a receipt's JSON.
//
// Most of a receipt is the format's own words, digests in hex, and times. A packed
// body has one byte for each phrase of the format, the digests as bytes, the times as
// differences, and one byte for a value that it has had before. It stands alone: the
// vocabulary is part of this program and learns nothing from any ledger, so nothing
// of a receipt outlives its row.
//
// A packed body is the byte 0xC1, the length of the JSON as a varint, its CRC-32C
// in little-endian order, and then the codes below, each with what it takes.
// Ledgers hold this form, so it never changes. Another form needs another first byte.
package packed

import (
	"hash/crc32"
	"sync"
)

// marker never occurs in UTF-8, so no JSON starts with it.
const marker = 0xC1

// A phrase is copied from the vocabulary. Every other code gives a value, and each but
// a repeat adds it to the list that repeats count back in.
const (
	// codeShortText and the next 31 are followed by 1 to 32 bytes of text.
	codeShortText = 0x00
	// codeText is followed by a length as a varint, and the text.
	codeText = 0x20
	// codeHex is followed by a length as a varint, and bytes to be written in lower-case hex.
	codeHex = 0x21
	// codeDigest and the next 3 are codeHex for the lengths in digestSizes.
	codeDigest = 0x22
	// codeTime and the next 2 are followed by a signed varint: how many of timeUnits a time
	// is after the last one, or after 1970. It is written as RFC 3339 in UTC, without trailing zeros.
	codeTime = 0x26
	// codeWord is followed by an index into words.
	codeWord = 0x29
	// codeRepeat is followed by a varint: how many values have been added since the one to repeat.
	codeRepeat = 0x2A
	// codeNearRepeat and the next 63 are codeRepeat for 0 to 63.
	codeNearRepeat = 0x30
	// codePhrase and those after it stand for phrases.
	codePhrase = 0x70

	shortTexts  = codeText - codeShortText
	nearRepeats = codePhrase - codeNearRepeat
)

var (
	digestSizes = [...]int{8, 16, 32, 64}
	timeUnits   = [...]int64{1e6, 1e3, 1}
)

// A span is where a value lies in the JSON.
type span struct{ start, end int32 }

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli()) }

// Is reports whether a stored body is packed. The first release stored plain JSON.
func Is(stored []byte) bool { return len(stored) > 0 && stored[0] == marker }
