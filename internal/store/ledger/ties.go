package ledger

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
)

// tieTerms says under which kinds of term the two sides of a link are indexed. With none,
// the key is the run's own trace or id.
var tieTerms = map[usage.Link]struct{ gives, takes termKind }{
	usage.Conversation:  {termConversation, termConversation},
	usage.History:       {termCall, termHistory},
	usage.SharedHistory: {termHistory, termHistory},
	usage.SpanLink:      {0, termFollows},
	usage.Follows:       {0, termFollows},
	usage.FollowsRef:    {termRef, termFollowsRef},
	usage.Cites:         {0, termCites},
	usage.SameTrace:     {0, 0},
	usage.Written:       {termWrites, termReads},
}

// A TieSearch asks for the runs on one side of a link.
type TieSearch struct {
	Link usage.Link
	Keys []string
	// Takers asks for the runs that take the keys, in place of those that give them.
	Takers bool
	// EndedSince, in microseconds, lets it leave out runs that ended earlier.
	EndedSince int64
	// Among, if set, keeps the runs in a list.
	Among *List
	// Limit, unless it is zero, stops it once it has found more runs.
	Limit int
}

// Tied returns the positions of the runs that a search asks for, by key. They may also
// be those of other kinds of receipt.
func (l *Ledger) Tied(ctx context.Context, s TieSearch) (map[string][]int64, error) {
	kind := tieTerm(s.Link, s.Takers)
	q := &search{from: `terms t`, seq: `t.seq`}
	column, encode := `t.term`, func(key string) any { return newTerm(kind, key).text }
	switch {
	case kind != 0:
		q.and(`t.kind = ?`, int(kind))
	case s.Link == usage.Cites:
		q.from, column, encode = `receipts t`, `t.id`, func(key string) any { return rawID(key) }
	default:
		q.from, column, encode = `receipts t`, `t.trace_id`, func(key string) any { return db.Unhex(key) }
		q.and(`t.kind = 'run'`) // A trace has a verdict for each call that a gate judged.
	}
	if s.EndedSince != 0 {
		q.and(`((SELECT r.started FROM receipts r WHERE r.seq = t.seq) >= ? OR `+isLong+`)`, s.EndedSince-usage.LongRun.Microseconds())
	}
	if d := s.Among; d != nil {
		q.and(`(SELECT 1 FROM `+d.Table+` d WHERE `+d.Where+` AND d.`+d.Seq+` = t.seq LIMIT 1) IS NOT NULL`, d.Args...)
	}
	q.and(column + ` IN (*)`)
	limit := math.MaxInt32
	if s.Limit > 0 {
		limit = s.Limit + 1
	}
	keys, stored := map[string][]string{}, db.Keys(s.Keys, encode)
	for i, each := range stored {
		text := fmt.Sprintf("%s", each)
		keys[text] = append(keys[text], s.Keys[i])
	}
	found, n := map[string][]int64{}, 0
	var key []byte
	var seq int64
	query := `SELECT ` + column + `, t.seq FROM ` + q.from + ` WHERE ` + strings.Join(q.where, ` AND `) + ` LIMIT ?`
	err := db.In(query, stored, func(query string, batch []any) error {
		if n >= limit {
			return nil
		}
		return l.Read(ctx).Each(query, slices.Concat(q.args, batch, []any{limit - n}), func() error {
			for _, asked := range keys[string(key)] {
				found[asked] = append(found[asked], seq)
			}
			n++
			return nil
		}, &key, &seq)
	})
	return found, err
}

// Linked reports whether the index has any run on one side of a link.
func (l *Ledger) Linked(ctx context.Context, link usage.Link, takers bool) (bool, error) {
	kind := tieTerm(link, takers)
	if kind == 0 {
		return true, nil
	}
	var seq int64
	return l.Read(ctx).Row(`SELECT seq FROM terms WHERE kind = ? ORDER BY kind, term, seq LIMIT 1`, []any{int(kind)}, &seq)
}

func tieTerm(link usage.Link, takers bool) termKind {
	if takers {
		return tieTerms[link].takes
	}
	return tieTerms[link].gives
}

// Turn counts the runs of a conversation that started by a time, each once however often
// it was amended.
func (l *Ledger) Turn(ctx context.Context, conversation string, started time.Time) (int64, error) {
	var ids []string
	var id []byte
	err := l.Read(ctx).Each(`SELECT r.id FROM terms t CROSS JOIN receipts r WHERE t.kind = ? AND t.term = ? AND r.seq = t.seq AND r.started + 0 <= ?`,
		[]any{int(termConversation), newTerm(termConversation, conversation).text, started.UnixMicro()}, func() error { ids = append(ids, hashid.OfReceipt(id)); return nil }, &id)
	if err != nil {
		return 0, err
	}
	amended, err := l.AmendedBy(ctx, ids...)
	return int64(len(ids) - len(amended)), err
}
