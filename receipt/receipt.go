// Package receipt signs documents and reads them back.
//
// [Seal] turns a [dbom.Document] into a [Receipt], and [Parse] reads one.
// Parsing proves that the parts of a receipt belong together, and nothing about
// who made it: take a receipt from anywhere else to package verify.
//
// The bytes are specified in docs/reference/format.md.
package receipt

import (
	"fmt"
	"iter"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/internal/format/tree"
)

// Limits of the format.
const (
	MaxBytes      = 64 << 20
	MaxItems      = 100_000
	maxSignatures = 16
)

// A Receipt is a sealed document. It never changes and is safe for concurrent
// use, so the slices and maps that it returns must not be modified.
type Receipt struct {
	id         string
	version    int64
	header     dbom.Header
	shown      int
	signatures []signature
	unknown    []string

	// headerJSON and itemsJSON are parts of data.
	data, headerJSON, itemsJSON strictjson.Value
}

// An Error says which rule of the format is broken.
type Error struct {
	// Code is one of the reason codes in docs/reference/verify.md.
	Code string
	// Detail says what is wrong and where. It is safe to print.
	Detail string
	// ID is the id that the input claims, if it has a well-formed one.
	ID string
}

func (e *Error) Error() string { return e.Detail }

func errorf(code, format string, args ...any) *Error {
	return &Error{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// ID returns "dbom:sha256:" and the hash of the header. Withholding items or
// adding a signature does not change it.
func (r *Receipt) ID() string { return r.id }

// Bytes returns the receipt as canonical JSON: one line, with no newline.
func (r *Receipt) Bytes() []byte { return r.data }

// Header returns the signed statement.
func (r *Receipt) Header() dbom.Header { return r.header }

// Shown returns how many of the header's Size items are not withheld.
func (r *Receipt) Shown() int { return r.shown }

// Items yields each item that is shown, with its index among all the items. A
// member that fits no field of the item is in its Extra.
func (r *Receipt) Items() iter.Seq2[int, dbom.Item] {
	return func(yield func(int, dbom.Item) bool) {
		for e := range r.entries() {
			if !e.withheld && !yield(int(e.index), decodeItem(e.json)) {
				return
			}
		}
	}
}

// An entry is an element of the items array: an item, or a stub for n items.
type entry struct {
	json     strictjson.Value
	index, n int64
	withheld bool
}

func (r *Receipt) entries() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		var index int64
		for element := range r.itemsJSON.Elements() {
			_, n, withheld := tree.ParseStub(element)
			if !withheld {
				n = 1
			}
			if !yield(entry{element, index, n, withheld}) {
				return
			}
			index += n
		}
	}
}

func isID(text string) bool {
	var sum tree.Hash
	digits, ok := strings.CutPrefix(text, hashid.Receipt)
	return ok && strictjson.DecodeHex(sum[:], digits)
}
