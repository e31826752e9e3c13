// Package reveal finds the value and the nonce behind a receipt's commitment.
package reveal

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gowebpki/jcs"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// ErrMismatch means that the receipt does not commit to what was given.
var ErrMismatch = errors.New("opening-mismatch")

// A Target is an item, with those of its commitments that may be opened.
type Target struct {
	receipt *receipt.Receipt
	index   int
	item    dbom.Item
	members []member
}

type member struct {
	name string
	dbom.Commitment
}

// commitments lists an item's, the plain answer first.
func commitments(item *dbom.Item) []member {
	members := []member{{"text", item.Text}, {"value", item.Value}, {"input", item.Input}, {"output", item.Output}, {"name_commitment", item.NameCommitment}}
	for _, name := range slices.Sorted(maps.Keys(item.Extra)) {
		value := strictjson.Value(item.Extra[name])
		m := member{name: name}
		if value.Has("commitment", "encoding") && value.Get("commitment").Hex(m.Sum[:]) {
			m.Encoding = value.Get("encoding").Text()
			members = append(members, m)
		}
	}
	return slices.DeleteFunc(members, member.IsZero)
}

func names(members []member) string {
	var quoted []string
	for _, m := range members {
		quoted = append(quoted, fmt.Sprintf("%.64q", m.name))
	}
	return strings.Join(quoted, ", ")
}

// Choose returns an item of a receipt, narrowed to one member unless that is "".
func Choose(r *receipt.Receipt, index int, name string) (*Target, error) {
	for i, item := range r.Items() {
		if i != index {
			continue
		}
		t := &Target{r, i, item, commitments(&item)}
		if len(t.members) == 0 {
			return nil, fmt.Errorf("item %d has no commitment, so there is nothing to open; %s", index, Choices(r))
		}
		if at := slices.IndexFunc(t.members, func(m member) bool { return m.name == name }); at >= 0 {
			t.members = t.members[at : at+1]
		} else if name != "" {
			return nil, fmt.Errorf("item %d has no commitment %.64q; it has %s", index, name, names(t.members))
		}
		return t, nil
	}
	if size := r.Header().Size; index < 0 || index >= size {
		return nil, fmt.Errorf("there is no item %d among the receipt's %d; %s", index, size, Choices(r))
	}
	return nil, fmt.Errorf("item %d is withheld or was pruned; name a file that holds the whole receipt", index)
}

// Choices says which items of a receipt can be opened.
func Choices(r *receipt.Receipt) string {
	const most = 40
	var lines []string
	for i, item := range r.Items() {
		if members := commitments(&item); len(members) > 0 {
			lines = append(lines, fmt.Sprintf("  --item %d  %.32q with %s", i, item.Type, names(members)))
		}
	}
	if len(lines) == 0 {
		return "no item that it shows has a commitment"
	}
	if len(lines) > most {
		lines = slices.Replace(lines, most-1, len(lines)-1, "  ...")
	}
	return "these can be opened:\n" + strings.Join(lines, "\n")
}

// Decide narrows the target to one member, for a search that could find any.
// Only the run's answer has a default, so that no more is revealed than meant.
func (t *Target) Decide() error {
	if len(t.members) > 1 && t.item.Type != dbom.TypeOutput {
		return fmt.Errorf("item %d has the commitments %s; choose one with --member", t.index, names(t.members))
	}
	t.members = t.members[:1]
	return nil
}

// Each returns one target for each of its members. Of a run's answer it returns only the
// first, since the recorded output can hold much more than the answer.
func (t *Target) Each() (each []*Target) {
	for i := range t.members {
		if i == 0 || t.item.Type != dbom.TypeOutput {
			each = append(each, &Target{t.receipt, t.index, t.item, t.members[i : i+1]})
		}
	}
	return each
}

// All returns a target for each value of a receipt, as [Target.Each] has them.
func All(r *receipt.Receipt) (all []*Target) {
	for i, item := range r.Items() {
		all = append(all, (&Target{r, i, item, commitments(&item)}).Each()...)
	}
	return all
}

// IsAnswer reports whether the target is a run's answer.
func (t *Target) IsAnswer() bool { return t.item.Type == dbom.TypeOutput }

// NotInTraces explains why a search of traces found nothing.
func (t *Target) NotInTraces() error {
	return fmt.Errorf("%w: the traces do not hold the value of %s in item %d (trace %s, span %s). That takes the original spans and the home that compiled them. "+
		"If the span carried only a commitment or a digest, as with the SDK, give the value with --value",
		ErrMismatch, names(t.members), t.index, t.receipt.Header().TraceID, t.item.SpanID)
}

// Nonces gives the nonces that a value with this digest may have been committed under.
type Nonces func(digest [sha256.Size]byte) [][sha256.Size]byte

// Derived returns the nonces that a key gives for the target's span.
func (t *Target) Derived(key *dbom.CommitmentKey) Nonces {
	h := t.receipt.Header()
	var trace [16]byte
	strictjson.DecodeHex(trace[:], h.TraceID)
	spans := []string{t.item.SpanID, h.SpanID}
	if t.item.Type == dbom.TypeOutput || t.item.Type == dbom.TypeDependency {
		// These copy commitments from other spans.
		for _, item := range t.receipt.Items() {
			if slices.ContainsFunc(commitments(&item), func(m member) bool {
				return slices.ContainsFunc(t.members, func(ours member) bool { return ours.Commitment == m.Commitment })
			}) {
				spans = append(spans, item.SpanID)
			}
		}
	}
	return func(digest [sha256.Size]byte) (nonces [][sha256.Size]byte) {
		for _, id := range spans {
			var span [8]byte
			strictjson.DecodeHex(span[:], id)
			for _, label := range []string{dbom.LabelText, dbom.LabelOutput, dbom.LabelInput} {
				nonces = append(nonces, key.Nonce(trace, span, digest, label))
			}
		}
		return nonces
	}
}

// Kept returns the one nonce that an application kept, in hex.
func Kept(text string) (Nonces, error) {
	nonce, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(nonce) != sha256.Size {
		return nil, errors.New("a nonce has 64 hex digits")
	}
	return func([sha256.Size]byte) [][sha256.Size]byte { return [][sha256.Size]byte{[sha256.Size]byte(nonce)} }, nil
}

// WithValue opens the member that commits to a file's bytes. If they match only
// once an editor's changes are undone, undone says which.
func (t *Target) WithValue(data []byte, nonces Nonces) (opening *receipt.Opening, undone []string, err error) {
	for _, candidate := range spellings(data) {
		for _, m := range t.members {
			for _, value := range encodings(candidate.value, m.Encoding) {
				digest := sha256.Sum256(value)
				for _, nonce := range nonces(digest) {
					if dbom.Commit(nonce, digest, m.Encoding) == m.Commitment {
						opening, err = t.receipt.Open(t.index, m.name, nonce, value)
						return opening, candidate.undone, err
					}
				}
			}
		}
	}
	return nil, nil, fmt.Errorf("%w: item %d does not commit to this value in %s, whatever its byte-order mark or line ends. "+
		"Either the value differs, or the nonce: that takes the home that compiled the run, or --nonce if the application drew its own",
		ErrMismatch, t.index, names(t.members))
}

// encodings adds the bytes that a foreign scheme hashes for a value in JSON.
func encodings(value []byte, encoding string) [][]byte {
	const glassBox = "glassbox.runtime.value.v1"
	if encoding != glassBox && encoding != dbom.EncodingOTLPJSON {
		return [][]byte{value}
	}
	canonical, err := jcs.Transform(value)
	if err != nil {
		return [][]byte{value}
	}
	if encoding == glassBox {
		canonical = append([]byte(glassBox+"\x00"), canonical...)
	}
	return [][]byte{value, canonical}
}

type spelling struct {
	value  []byte
	undone []string
}

// spellings returns the bytes as they are, then with each combination of the
// changes that editors and shells make undone.
func spellings(data []byte) []spelling {
	all := []spelling{{value: data}}
	for _, change := range []struct {
		name string
		undo func([]byte) []byte
	}{
		{"a byte-order mark or UTF-16", textfile.Decode},
		{"a final newline", func(b []byte) []byte {
			if cut, ok := bytes.CutSuffix(b, []byte("\n")); ok {
				return bytes.TrimSuffix(cut, []byte("\r"))
			}
			return b
		}},
		{"CRLF line ends", func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("\r\n"), []byte("\n")) }},
		{"white space around it", bytes.TrimSpace},
	} {
		for _, s := range all {
			if value := change.undo(s.value); !bytes.Equal(value, s.value) {
				all = append(all, spelling{value, append(slices.Clone(s.undone), change.name)})
			}
		}
	}
	return all
}
