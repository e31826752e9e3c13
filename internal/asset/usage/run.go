package usage

import (
	"cmp"
	"encoding/hex"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// LongRun is how long after its start a run is taken to have ended. The index lists the
// runs that take longer, so that a search by start misses none.
const LongRun = time.Hour

// A Run is a receipt with its items decoded.
type Run struct {
	ID string
	dbom.Header
	// Items are those that are shown, and Indexes their places among all the items.
	Items   []dbom.Item
	Indexes []int
	// salted is the first item as it was sealed, once its times have been changed.
	salted *dbom.Item
}

// Read decodes a receipt.
func Read(r *receipt.Receipt) *Run {
	run := &Run{ID: r.ID(), Header: r.Header(), Items: make([]dbom.Item, 0, r.Shown()), Indexes: make([]int, 0, r.Shown())}
	for index, item := range r.Items() {
		run.Items = append(run.Items, item)
		run.Indexes = append(run.Indexes, index)
	}
	return run
}

// StartBy moves each time of the run back to a limit, if it claims to have started later.
// Its ends stay, since how fast its clock was is not known.
func (r *Run) StartBy(limit time.Time) {
	if !r.Started.After(limit) {
		return
	}
	r.keepSalted()
	r.Started = limit
	for i := range r.Items {
		if r.Items[i].Started.After(limit) {
			r.Items[i].Started = limit
		}
	}
}

// Spanning returns a copy of the run in which every call lasts from one time to another.
func (r *Run) Spanning(started, ended time.Time) *Run {
	spread := *r
	spread.keepSalted()
	spread.Started, spread.Ended, spread.Items = started, ended, slices.Clone(r.Items)
	for i := range spread.Items {
		spread.Items[i].Started = time.Time{}
	}
	return &spread
}

func (r *Run) keepSalted() {
	if r.salted == nil && len(r.Items) > 0 {
		r.salted = new(r.Items[0])
	}
}

// TimesOf returns when the call of an item was made, or else the times of the run.
func (r *Run) TimesOf(item *dbom.Item) (started, ended time.Time) {
	if item.Started.IsZero() || item.Ended.Before(item.Started) {
		return r.Started, r.Ended
	}
	return item.Started, item.Ended
}

// Withheld reports whether some items are not shown.
func (r *Run) Withheld() bool { return len(r.Items) < r.Size }

// EarlyProfile reports whether the run was compiled by rules that recorded neither its
// links nor the calls that have no span.
func (r *Run) EarlyProfile() bool { return r.Profile < 2 }

// InvalidTimes reports whether the run's times cannot be believed.
func (r *Run) InvalidTimes() bool { return slices.Contains(r.Gaps, "invalid-times") }

// LostSpans reports whether spans are missing, which may have stated the run's links.
func (r *Run) LostSpans() bool {
	return slices.ContainsFunc(r.Gaps, func(gap string) bool {
		return gap == "missing-parent" || gap == "unreadable-spans" || gap == "late-spans"
	})
}

// Irreversible returns the sorted names of the irreversible tools that the run called.
func (r *Run) Irreversible() (tools []string) {
	for i := range r.Items {
		if item := &r.Items[i]; item.Type == dbom.TypeTool && item.Effect == "irreversible" && item.Decision != "refused" {
			tools = append(tools, item.Name)
		}
	}
	slices.Sort(tools)
	return slices.Compact(tools)
}

// OpaqueTools returns the tools that show no dependency, in a run that has such a gap.
func (r *Run) OpaqueTools() (tools []string) {
	if !slices.Contains(r.Gaps, "opaque-tool") {
		return nil
	}
	showing := map[string]bool{}
	for i := range r.Items {
		if item := &r.Items[i]; item.Type == dbom.TypeDependency && item.Via != "service" {
			showing[item.SpanID], showing[item.Parent] = true, true
		}
	}
	for i := range r.Items {
		if item := &r.Items[i]; item.Type == dbom.TypeTool && !showing[item.SpanID] {
			tools = append(tools, item.Name)
		}
	}
	return tools
}

// KeyedBy reports whether the run's digests were made under a key. A salt is derived from
// the same key, so one item proves it.
func (r *Run) KeyedBy(key *dbom.CommitmentKey) bool {
	var trace [16]byte
	var span [8]byte
	if len(r.Items) == 0 || !decodeID(trace[:], r.TraceID) || !decodeID(span[:], r.SpanID) {
		return false
	}
	item := *cmp.Or(r.salted, &r.Items[0])
	return key.Salt(trace, span, &item) == nil && item.Salt == r.Items[0].Salt
}

func decodeID(id []byte, text string) bool {
	decoded, err := hex.DecodeString(text)
	return err == nil && len(decoded) == len(id) && copy(id, decoded) > 0
}
