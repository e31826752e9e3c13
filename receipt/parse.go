package receipt

import (
	"bytes"
	"encoding/hex"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/internal/format/tree"
)

// Parse reads one receipt in any layout, in UTF-8 or UTF-16, and checks its
// structure, its id and its items' tree hash. It checks no signature and says
// nothing about trust. Its error is an [*Error]. The receipt keeps no reference
// to data.
func Parse(data []byte) (*Receipt, error) {
	// Decoding copies, and nearly every receipt plainly has no byte-order mark.
	if !bytes.HasPrefix(data, []byte("{")) {
		data = textfile.Decode(data)
	}
	if len(data) > MaxBytes {
		return nil, errTooLarge()
	}
	value, malformed := strictjson.Canonical(data)
	if malformed != nil {
		return nil, &Error{Code: malformed.Code, Detail: malformed.Detail}
	}
	if &value[0] == &data[0] {
		value = slices.Clone(value)
	}
	r := &Receipt{data: slices.Clip(value)}
	if err := r.parse(); err != nil {
		if id := value.Get("id").Text(); isID(id) {
			err.ID = id
		}
		return nil, err
	}
	return r, nil
}

func (r *Receipt) parse() *Error {
	if err := r.parseInOnePass(); err != nil {
		// The order of checks puts the outline first, which costs a pass of its own.
		if d := r.data; !d.Has("header", "id", "items", "signatures") || !d.Get("header").IsObject() ||
			!d.Get("id").IsString() || !d.Get("items").IsArray() || !d.Get("signatures").IsArray() {
			return errOutline()
		}
		return err
	}
	return nil
}

func errOutline() *Error {
	return errorf("malformed-receipt", `a receipt is an object with exactly "header" (an object), "id" (a string), "items" and "signatures" (arrays)`)
}

func (r *Receipt) parseInOnePass() *Error {
	c := strictjson.NewCursor(r.data)
	if !r.data.IsObject() || !nextIs(&c, `"header"`) {
		return errOutline()
	}
	r.headerJSON = c.Value()
	if !nextIs(&c, `"id"`) {
		return errOutline()
	}
	r.id = c.Value().Text()
	if r.id != idOf(r.headerJSON) {
		return errorf("id-mismatch", "the id is not the hash of the header, so one of them was changed")
	}
	if err := r.parseHeader(); err != nil {
		return err
	}
	if !nextIs(&c, `"items"`) || !c.Rest().IsArray() {
		return errOutline()
	}
	if err := r.parseItems(&c); err != nil {
		return err
	}
	if !nextIs(&c, `"signatures"`) {
		return errOutline()
	}
	signatures := c.Value()
	if c.Next() {
		return errOutline()
	}
	return r.parseSignatures(signatures)
}

func (r *Receipt) parseItems(c *strictjson.Cursor) *Error {
	var leaves tree.Tree
	all, size := c.Rest(), int64(r.header.Size)
	for c.Next() {
		hash, n, err := r.parseEntry(c, leaves.Size())
		if err != nil {
			return err
		}
		if !leaves.Fits(n) {
			return errorf("bad-stub", "the stub at item %d withholds %d, which is not a power of two that divides its position", leaves.Size(), n)
		}
		if n > size-leaves.Size() {
			return errorf("size-mismatch", "there are more items than the %d that were signed", size)
		}
		leaves.Append(hash, n)
	}
	r.itemsJSON = c.Since(all)
	if leaves.Size() != size {
		return errorf("size-mismatch", "%d items were signed, and only %d are shown or withheld", size, leaves.Size())
	}
	if root := leaves.Root(); hex.EncodeToString(root[:]) != r.header.Root {
		return errorf("root-mismatch", "the items do not hash to the signed root: one was changed, replaced or moved")
	}
	return nil
}

// parseEntry reads an item or a stub, and returns the tree hash of the n leaves
// that it stands for.
func (r *Receipt) parseEntry(c *strictjson.Cursor, index int64) (hash tree.Hash, n int64, err *Error) {
	start := c.Rest()
	if !start.IsObject() {
		return hash, 0, errorf("malformed-item", "item %d is not an object", index)
	}
	var itemType, salt, withheld strictjson.Value
	unknown := false
	for c.Next() {
		switch name, value := c.Name(), c.Value(); string(name) {
		case `"type"`:
			itemType = value
		case `"salt"`:
			salt = value
		case `"withheld"`:
			withheld, unknown = value, true
		default:
			unknown = unknown || !isItemMember(name)
		}
	}
	element := c.Since(start)
	if itemType == nil && withheld != nil {
		hash, n, ok := tree.ParseStub(element)
		if !ok {
			return hash, 0, errorf("bad-stub", `the stub at item %d must have exactly "hash", in 64 lower-case hex digits, and "withheld", a number`, index)
		}
		return hash, n, nil
	}
	if r.version == dbom.Version {
		var saltBuffer [saltBytes]byte
		if !itemType.IsString() || len(itemType) == len(`""`) || !salt.Hex(saltBuffer[:]) {
			return hash, 0, errorf("malformed-item", "item %d needs a type, and a salt of 32 lower-case hex digits", index)
		}
		if unknown || !isItemType(string(itemType[1:len(itemType)-1])) {
			r.noteUnknownItem(element)
		}
	}
	r.shown++
	return tree.Leaf(element), 1, nil
}
