package recovery

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// What can be said of a value in a successor.
const (
	same    = "same"
	changed = "changed"
	unknown = "unknown"
	// A call that only one of the two runs made is added or removed.
	added   = "added"
	removed = "removed"
)

// A comparison holds no value.
type comparison struct {
	Answer string           `json:"answer"`
	Calls  []callComparison `json:"calls,omitempty"`
}

// A callComparison pairs the nth call of a tool with its nth in the successor.
// The first model call is one too, since its input is what the agent was asked.
type callComparison struct {
	Of   string `json:"of"`
	Name string `json:"name,omitempty"`
	// Item and SuccessorItem are indexes in the two receipts.
	Item          *int   `json:"item,omitzero"`
	SuccessorItem *int   `json:"successor_item,omitzero"`
	Given         string `json:"given"`
	Result        string `json:"result"`
}

func (c *comparison) items() []dbom.Item {
	items := make([]dbom.Item, len(c.Calls))
	for i, call := range c.Calls {
		items[i] = dbom.Item{Type: "comparison", Name: call.Name}
		call.Name = ""
		items[i].Extra = statement.Members(call)
	}
	return items
}

// An indexed is an item with its place in its receipt.
type indexed struct {
	dbom.Item
	index int
}

func itemsOf(r *receipt.Receipt, itemType string) (items []indexed) {
	for i, item := range r.Items() {
		if item.Type == itemType {
			items = append(items, indexed{item, i})
		}
	}
	return items
}

// An original is the run whose commitments new values are held against.
type original struct {
	*receipt.Receipt
	key   *dbom.CommitmentKey
	trace [16]byte
	// ours is set if our key made it. Under another, every value would differ.
	ours bool
}

func newOriginal(r *receipt.Receipt, key *dbom.CommitmentKey) *original {
	o := &original{Receipt: r, key: key}
	var span [8]byte
	strictjson.DecodeHex(o.trace[:], r.Header().TraceID)
	strictjson.DecodeHex(span[:], r.Header().SpanID)
	for _, item := range r.Items() {
		salt := item.Salt
		o.ours = key.Salt(o.trace, span, &item) == nil && item.Salt == salt
		break
	}
	return o
}

// commitsTo commits to a digest under the original's ids, and compares.
func (o *original) commitsTo(item *dbom.Item, was dbom.Commitment, label string, digest [sha256.Size]byte) bool {
	var span [8]byte
	return !was.IsZero() && strictjson.DecodeHex(span[:], item.SpanID) &&
		dbom.Commit(o.key.Nonce(o.trace, span, digest, label), digest, was.Encoding) == was
}

type comparer struct {
	*Executor
	old   *original
	spans []ptrace.Traces
	// cut is set if either run has a truncated value, which can differ by that alone.
	cut bool
}

// compare says what changed, as far as the successor's spans show its values.
func (x *Executor) compare(old, next *receipt.Receipt, spans []ptrace.Traces) *comparison {
	c := comparer{x, newOriginal(old, x.Key), spans, slices.Contains(slices.Concat(old.Header().Gaps, next.Header().Gaps), "truncated-content")}
	result := &comparison{Answer: unknown}
	if was, is := itemsOf(old, dbom.TypeOutput), itemsOf(next, dbom.TypeOutput); len(was) > 0 && len(is) > 0 {
		// The recorded output also holds ids and times, so the plain answer comes first.
		result.Answer = c.value(&was[0].Item, was[0].Text, is[0].Text, dbom.LabelText)
		if was[0].Text.IsZero() && is[0].Text.IsZero() {
			result.Answer = c.value(&was[0].Item, was[0].Value, is[0].Value, dbom.LabelOutput)
		}
	}
	if was, is := itemsOf(old, dbom.TypeModel), itemsOf(next, dbom.TypeModel); len(was) > 0 && len(is) > 0 {
		result.Calls = append(result.Calls, c.call(&was[0], &is[0]))
	}
	unpaired := itemsOf(next, dbom.TypeTool)
	for _, was := range itemsOf(old, dbom.TypeTool) {
		i := slices.IndexFunc(unpaired, func(is indexed) bool { return is.Name == was.Name && is.Name != "" })
		if i < 0 {
			result.Calls = append(result.Calls, callComparison{Of: was.Type, Name: was.Name, Item: &was.index, Given: removed, Result: removed})
			continue
		}
		is := unpaired[i]
		result.Calls = append(result.Calls, c.call(&was, &is))
		unpaired = slices.Delete(unpaired, i, i+1)
	}
	state := added
	if old.Shown() < old.Header().Size {
		state = unknown
	}
	for _, is := range unpaired {
		result.Calls = append(result.Calls, callComparison{Of: is.Type, Name: is.Name, SuccessorItem: &is.index, Given: state, Result: state})
	}
	return result
}

func (c *comparer) call(was, is *indexed) callComparison {
	call := callComparison{
		Of: was.Type, Name: cmp.Or(is.Name, was.Name), Item: &was.index, SuccessorItem: &is.index,
		Given:  c.value(&was.Item, was.Input, is.Input, dbom.LabelInput),
		Result: c.value(&was.Item, was.Output, is.Output, dbom.LabelOutput),
	}
	if was.Status != is.Status && was.Status != dbom.StatusUnknown && is.Status != dbom.StatusUnknown {
		call.Result = changed
	}
	return call
}

func (c *comparer) value(item *dbom.Item, was, is dbom.Commitment, label string) string {
	if !c.old.ours || was.IsZero() || was.Encoding != is.Encoding {
		return unknown
	}
	for _, spans := range c.spans {
		_, value, found := c.Sealer.Compiler.Open(spans, is)
		switch {
		case !found:
		case c.cut:
			return unknown
		case c.old.commitsTo(item, was, label, sha256.Sum256(value)):
			return same
		default:
			return changed
		}
	}
	return unknown
}
