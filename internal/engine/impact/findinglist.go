package impact

import (
	"crypto/sha256"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

// A FindingList holds findings in 56 bytes each, and 32 more for each run of a chain. It
// keeps once what findings have in common. The zero value is empty.
type FindingList struct {
	rows []findingRow
	// ids are the receipts that the rows name besides their own.
	ids    []Digest
	labels []string

	patterns []*Finding
	byKey    map[string][]int32
}

// A Digest is a receipt's id as bytes.
type Digest [sha256.Size]byte

// DigestOf reports false if id is not the whole id of a receipt.
func DigestOf(id string) (digest Digest, ok bool) {
	digits, ok := strings.CutPrefix(id, hashid.Receipt)
	return digest, ok && strictjson.DecodeHex(digest[:], digits)
}

func (d Digest) id() string { return hashid.OfReceipt(d[:]) }

type findingRow struct {
	receipt Digest
	// seconds and nanos are when the run started.
	seconds                          int64
	nanos, skipped, pattern, firstID int32
}

// someID stands in a pattern for an id that each of its rows has for itself.
const someID = "*"

func otherIDs(f *Finding) []*string {
	ids := []*string{&f.AcceptedIn, &f.ReleasedBy}
	for i := range f.Chain {
		ids = append(ids, &f.Chain[i])
	}
	return ids
}

// Len returns the number of findings.
func (l *FindingList) Len() int { return len(l.rows) }

// Add appends a finding.
func (l *FindingList) Add(f Finding) {
	row := findingRow{seconds: f.Started.Unix(), nanos: int32(f.Started.Nanosecond()), skipped: int32(f.Skipped), firstID: int32(len(l.ids))}
	if f.Label != "" {
		l.labels = append(l.labels, make([]string, len(l.rows)+1-len(l.labels))...)
		l.labels[len(l.rows)] = f.Label
	}
	f.Started, f.Skipped, f.Label, f.Chain = time.Time{}, 0, "", slices.Clone(f.Chain)
	if digest, ok := DigestOf(f.Receipt); ok {
		row.receipt, f.Receipt = digest, someID
	}
	for _, id := range otherIDs(&f) {
		if digest, ok := DigestOf(*id); ok || *id == someID {
			l.ids, *id = append(l.ids, digest), someID
		}
	}
	row.pattern = l.intern(&f)
	l.rows = append(l.rows, row)
}

func (l *FindingList) intern(pattern *Finding) int32 {
	// The key has only what varies most, since the comparison is of everything.
	parts := slices.Concat([]string{string(pattern.Reason), pattern.Agent, pattern.Used, pattern.Field, pattern.SealedIn}, pattern.Irreversible, pattern.Gaps)
	if pattern.Item != nil {
		parts = append(parts, strconv.Itoa(*pattern.Item))
	}
	for _, link := range pattern.Links {
		parts = append(parts, string(link))
	}
	key := strings.Join(parts, " ")
	for _, number := range l.byKey[key] {
		if reflect.DeepEqual(l.patterns[number], pattern) {
			return number
		}
	}
	if l.byKey == nil {
		l.byKey = map[string][]int32{}
	}
	number := int32(len(l.patterns))
	l.patterns, l.byKey[key] = append(l.patterns, pattern), append(l.byKey[key], number)
	return number
}

// At returns the finding at an index. Its lists must not be changed.
func (l *FindingList) At(i int) Finding {
	row, f := &l.rows[i], *l.Pattern(i)
	f.Started, f.Skipped, f.Label, f.Chain = l.Started(i), int(row.skipped), l.Label(i), slices.Clone(f.Chain)
	if f.Receipt == someID {
		f.Receipt = row.receipt.id()
	}
	ids := l.ids[row.firstID:]
	for _, id := range otherIDs(&f) {
		if *id == someID {
			*id, ids = ids[0].id(), ids[1:]
		}
	}
	return f
}

// All yields the findings in order.
func (l *FindingList) All() iter.Seq[Finding] {
	return func(yield func(Finding) bool) {
		for i := range l.rows {
			if !yield(l.At(i)) {
				return
			}
		}
	}
}

// Pattern returns what the finding at an index shares with others. That lacks its start and
// its label, and shows of each id only whether there is one. It must not be changed.
func (l *FindingList) Pattern(i int) *Finding { return l.patterns[l.rows[i].pattern] }

// PatternNumber returns the index in [FindingList.Patterns] of a finding's pattern.
func (l *FindingList) PatternNumber(i int) int { return int(l.rows[i].pattern) }

// Patterns returns each that some finding has.
func (l *FindingList) Patterns() []*Finding { return l.patterns }

// Digest returns the receipt that the finding at an index is about.
func (l *FindingList) Digest(i int) *Digest { return &l.rows[i].receipt }

// Started returns when that run started.
func (l *FindingList) Started(i int) time.Time {
	return time.Unix(l.rows[i].seconds, int64(l.rows[i].nanos)).UTC()
}

// Label returns that run's label.
func (l *FindingList) Label(i int) string {
	if i >= len(l.labels) {
		return ""
	}
	return l.labels[i]
}

// yieldUrgentFirst yields the findings at the indexes that a function gives for each number
// below n, those about runs with irreversible effects first.
func (l *FindingList) yieldUrgentFirst(n int, index func(int) int, yield func(Finding) error) error {
	for _, urgent := range []bool{true, false} {
		for i := range n {
			if l.Pattern(index(i)).urgent() != urgent {
				continue
			}
			if err := yield(l.At(index(i))); err != nil {
				return err
			}
		}
	}
	return nil
}
