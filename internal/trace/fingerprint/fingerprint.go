// Package fingerprint knows the layout of what compiler.Run.Fingerprint returns, to
// find the few earlier runs of a trace that can bear on a run.
package fingerprint

import (
	"encoding/binary"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// A fingerprint is a profile, the gaps that later spans can change, and for
// each span that shapes the document its id and a digest of its fact.
const (
	Head  = 2 + 4
	Entry = 8 + 8
)

// IsWhole reports whether a fingerprint has a length that one can have.
func IsWhole(fingerprint []byte) bool {
	return len(fingerprint) >= Head && (len(fingerprint)-Head)%Entry == 0
}

// Provisional returns the fingerprint of a receipt that has the gap late-spans only
// until its spans stop coming. The same run without that gap then amends it.
func Provisional(fingerprint []byte) []byte {
	marked := slices.Clone(fingerprint)
	binary.BigEndian.PutUint32(marked[2:], binary.BigEndian.Uint32(marked[2:])|uint32(dialect.GapLateSpans))
	return marked
}

// IsProvisional reports whether a whole fingerprint came from [Provisional].
func IsProvisional(fingerprint []byte) bool {
	return binary.BigEndian.Uint32(fingerprint[2:])&uint32(dialect.GapLateSpans) != 0
}

// An Index finds fingerprints by their spans. The zero Index is empty.
type Index struct {
	bySpan  map[[8]byte][]int
	damaged []int
}

// Add files a fingerprint under a number.
func (x *Index) Add(number int, fingerprint []byte) {
	if !IsWhole(fingerprint) {
		x.damaged = append(x.damaged, number)
		return
	}
	if x.bySpan == nil {
		x.bySpan = map[[8]byte][]int{}
	}
	for entry := range slices.Chunk(fingerprint[Head:], Entry) {
		x.bySpan[[8]byte(entry)] = append(x.bySpan[[8]byte(entry)], number)
	}
}

// Having returns the numbers of the fingerprints that have a span.
func (x *Index) Having(span [8]byte) []int { return x.bySpan[span] }

// Sharing returns, in order, the numbers of the fingerprints that have a span in
// common with a whole one. Those that are damaged might, so they count too.
func (x *Index) Sharing(fingerprint []byte) []int {
	numbers := slices.Clone(x.damaged)
	for entry := range slices.Chunk(fingerprint[Head:], Entry) {
		numbers = append(numbers, x.bySpan[[8]byte(entry)]...)
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}
