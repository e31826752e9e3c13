package ledgertest

import (
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/ordered"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// Captured gives the runs of the captured traces again and again, in a random order. All
// that differs from one real run to the next is new each time: ids, salts, commitments,
// the keys of links, and times. Names and the digests of schemas and prompts recur.
type Captured struct {
	runs   []capturedRun
	source *rand.ChaCha8
	now    time.Time
}

type capturedRun struct {
	doc         *dbom.Document
	fingerprint []byte
}

// NewCaptured compiles the captured traces, and keeps the runs that have at least so many items.
func NewCaptured(t testing.TB, minItems int) *Captured {
	t.Helper()
	h, compile := New(t, ""), []string{"compile"}
	for _, folder := range corpus.Captured(t) {
		compile = append(compile, folder.Bodies...)
	}
	h.OK(t, compile...)
	c := &Captured{source: rand.NewChaCha8([32]byte{}), now: Noon}
	rt.Must(0, ledger.EachParsed(h.Ledger.Records(t.Context(), ledger.Filter{}), func(seq int64, r *receipt.Receipt) error {
		if r.Shown() < minItems {
			return nil
		}
		run := capturedRun{doc: &dbom.Document{Header: r.Header()}}
		for _, item := range r.Items() {
			run.doc.Items = append(run.doc.Items, item)
		}
		_, err := h.Ledger.Read(t.Context()).Row(`SELECT fingerprint FROM receipts WHERE seq = ?`, []any{seq}, &run.fingerprint)
		c.runs = append(c.runs, run)
		return err
	}))
	return c
}

// Entries seals the next n runs for a home.
func (c *Captured) Entries(h *Home, n int) (entries []*ledger.Entry) {
	keys := h.Keys()
	sealing := ordered.New(func(run capturedRun) *ledger.Entry {
		entry := rt.Must(ledger.NewEntry(verify.Receipt(rt.Must(receipt.Seal(run.doc, keys.Issuer)).Bytes(), keys.Admission)))
		entry.Fingerprint = run.fingerprint
		return entry
	}, func(entry *ledger.Entry) error {
		entries = append(entries, entry)
		return nil
	})
	for range n {
		rt.Must(0, sealing.Add(c.next(), 0))
	}
	rt.Must(0, sealing.Flush())
	return entries
}

func (c *Captured) next() capturedRun {
	random := rand.New(c.source)
	model := c.runs[random.IntN(len(c.runs))]
	c.now = c.now.Add(time.Duration(random.IntN(1000)) * time.Millisecond)
	r := renewal{c, map[string]string{}, c.now.Sub(model.doc.Header.Started).Truncate(time.Millisecond)}

	h := model.doc.Header
	h.Issuer, h.Root, h.Size = "", "", 0
	h.TraceID, h.SpanID, h.Refs = r.id(h.TraceID), r.id(h.SpanID), r.ids(h.Refs)
	h.Started, h.Ended = r.time(h.Started), r.time(h.Ended)
	doc := &dbom.Document{Header: h}
	for _, item := range model.doc.Items {
		doc.Items = append(doc.Items, r.item(item))
	}
	return capturedRun{doc, c.bytes(len(model.fingerprint))}
}

func (c *Captured) bytes(n int) []byte {
	fresh := make([]byte, n)
	rt.Must(c.source.Read(fresh))
	return fresh
}

// A renewal gives one run new values, so that those that were equal still are.
type renewal struct {
	*Captured
	renewed map[string]string
	later   time.Duration
}

func (r renewal) item(item dbom.Item) dbom.Item {
	for _, id := range []*string{&item.Salt, &item.SpanID, &item.Parent, &item.CallID} {
		*id = r.id(*id)
	}
	for _, commitment := range []*dbom.Commitment{&item.Input, &item.Output, &item.Value, &item.Text, &item.NameCommitment} {
		if !commitment.IsZero() {
			copy(commitment.Sum[:], rt.Must(hex.DecodeString(r.id(hex.EncodeToString(commitment.Sum[:])))))
		}
	}
	if item.Type != dbom.TypeDependency {
		item.Keys = r.ids(item.Keys)
	}
	item.Started, item.Ended = r.time(item.Started), r.time(item.Ended)
	return item
}

// id takes hex, or several parts of hex with dashes between them.
func (r renewal) id(old string) string {
	parts := strings.Split(old, "-")
	for i, part := range parts {
		if _, ok := r.renewed[part]; !ok {
			r.renewed[part] = hex.EncodeToString(r.bytes(len(part) / 2))
		}
		parts[i] = r.renewed[part]
	}
	return strings.Join(parts, "-")
}

func (r renewal) ids(old []string) (fresh []string) {
	for _, id := range old {
		fresh = append(fresh, r.id(id))
	}
	slices.Sort(fresh)
	return fresh
}

func (r renewal) time(old time.Time) time.Time {
	if old.IsZero() {
		return old
	}
	return old.Add(r.later)
}
