package receipt

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

// An Opening proves the value behind one commitment, and reveals no other.
type Opening struct {
	// Receipt is the receipt's id, Item an index as [Receipt.Items] yields it,
	// and Member the name in that item's JSON, such as "input" or "text".
	Receipt string
	Item    int
	Member  string
	Nonce   [sha256.Size]byte
	Value   []byte
}

// Open returns the opening of a commitment in the receipt. It fails as
// [Receipt.CheckOpening] does if nonce and value are not the committed ones.
func (r *Receipt) Open(item int, member string, nonce [sha256.Size]byte, value []byte) (*Opening, error) {
	o := &Opening{r.id, item, member, nonce, value}
	if err := r.CheckOpening(o); err != nil {
		return nil, err
	}
	return o, nil
}

// CheckOpening returns an [*Error] unless the receipt commits to o's value.
func (r *Receipt) CheckOpening(o *Opening) error {
	if o.Receipt != r.id {
		return errorf("opening-without-receipt", "the opening is for another receipt")
	}
	for e := range r.entries() {
		if int64(o.Item) < e.index || int64(o.Item) >= e.index+e.n {
			continue
		}
		if e.withheld {
			return errorf("opening-item-withheld", "item %d is withheld in this copy of the receipt", o.Item)
		}
		var stated dbom.Commitment
		for name, value := range e.json.Members() {
			if name.Text() != o.Member || !decode(&stated, value) {
				continue
			}
			if stated != dbom.Commit(o.Nonce, sha256.Sum256(o.Value), stated.Encoding) {
				return errorf("opening-mismatch", "this value and nonce are not what %.64q of item %d commits to", o.Member, o.Item)
			}
			return nil
		}
	}
	return errorf("opening-no-commitment", "the receipt has no commitment %.64q in an item %d", o.Member, o.Item)
}

// Marshal returns the opening as canonical JSON: one line, with no newline.
func (o *Opening) Marshal() ([]byte, error) {
	if !isID(o.Receipt) || o.Item < 0 || o.Item >= MaxItems {
		return nil, errorf("malformed-opening", "an opening needs a receipt's id and an item's index")
	}
	member, err := jsontext.AppendQuote(nil, o.Member)
	if err != nil {
		return nil, errorf("malformed-opening", "the member's name is not UTF-8")
	}
	return fmt.Appendf(nil, `{"dbom_opening":1,"item":%d,"member":%s,"nonce":"%x","receipt":"%s","value":"%s"}`,
		o.Item, member, o.Nonce, o.Receipt, base64.StdEncoding.EncodeToString(o.Value)), nil
}

// ParseOpening reads an opening in any layout. Its error is an [*Error].
func ParseOpening(data []byte) (*Opening, error) {
	v, malformed := strictjson.Canonical(textfile.Decode(data))
	if malformed != nil {
		return nil, errorf("malformed-opening", "%s", malformed.Detail)
	}
	if !v.Has("dbom_opening", "item", "member", "nonce", "receipt", "value") || string(v.Get("dbom_opening")) != "1" {
		return nil, errorf("malformed-opening", `an opening has exactly "dbom_opening":1, "receipt", "item", "member", "nonce" and "value"`)
	}
	item, isInteger := v.Get("item").Int()
	o := &Opening{Receipt: v.Get("receipt").Text(), Item: int(item), Member: v.Get("member").Text()}
	if !isID(o.Receipt) || !isInteger || item < 0 || item >= MaxItems || !v.Get("member").IsString() || !v.Get("nonce").Hex(o.Nonce[:]) {
		return nil, errorf("malformed-opening", "an opening needs a receipt's whole id, an item's index, a member's name and a nonce of 64 lower-case hex digits")
	}
	encoded := v.Get("value").Text()
	var err error
	o.Value, err = base64.StdEncoding.Strict().DecodeString(encoded)
	if err != nil || !v.Get("value").IsString() || strings.ContainsAny(encoded, "\r\n") {
		return nil, errorf("malformed-opening", "the opening's value is not padded base64")
	}
	return o, nil
}
