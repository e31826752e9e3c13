package audit

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/vault"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A progress is how far the routine audit has come. It is kept in the very ledger that is in
// doubt, so it bears a tag under the commitment key. An older copy has a good tag too,
// but its Due has passed, and every turn since then is owed.
type progress struct {
	// Serial rises with each save.
	Serial int64
	// Head is the last checkpoint that was audited. It stays while the log has Forked from it.
	Head   trust.Pin
	Forked bool
	// IndexVersion is that of the index which the round's sums describe.
	IndexVersion int

	// Due is when the next turn is owed, and Turns are owed already.
	Due   time.Time
	Turns int64
	// Audits counts those that were begun. The last is Running, or else it Finished then.
	Audits   int64
	Running  bool
	Finished time.Time
	// Failures counts the attempts in a row that could not compare a feature's tables.
	Failures int

	// Checked is the position from which receipts are new, and Noted that from which
	// records of pruning are.
	Checked, Noted int64
	place
	// RoundSize is the number of receipts in the open round, or 0, and LastRoundSize in the one before.
	RoundSize, LastRoundSize int64
	// SumsID names the key of the stored sums.
	SumsID string
	// Marks say, by a feature's name, how far its tables have been compared. The processes
	// that share a ledger need not all have the same features.
	Marks map[string]mark

	// Found is what this round has found, and Earlier what the last did.
	Found, Earlier tally

	key *dbom.CommitmentKey
	// tag is that of the row, unless there is none or it was edited.
	tag            string
	exists, edited bool
}

// A place is so many whole rounds, and so many receipts of the next.
type place struct{ Rounds, Read int64 }

// A mark is the progress at which a feature's tables were last compared.
type mark struct {
	Audits, Checked int64
	place
}

func (p *progress) mark() mark { return mark{p.Audits, p.Checked, p.place} }

type tally struct {
	Count int64
	First string
}

func (t *tally) add(n int64, found *Findings) {
	t.Count += n
	if n > 0 && t.First == "" {
		t.First = db.Text(found.First[0].String())
	}
}

var editedProgress = Problem{"bad-progress", "the saved position of the audit has been edited"}

func commitmentKey(l *ledger.Ledger) (*dbom.CommitmentKey, error) {
	if l.CommitmentKey == nil {
		return nil, errors.New("the audit's position needs keys/commitment.key")
	}
	return l.CommitmentKey()
}

func (p *progress) tagOf(body string) string {
	tag := p.key.Tag("audit progress", body)
	return hex.EncodeToString(tag[:])
}

// readProgress returns an empty one if none is stored, or if it was edited. Without a key
// it takes the row on trust.
func readProgress(ctx context.Context, l *ledger.Ledger, key *dbom.CommitmentKey) (*progress, error) {
	p := &progress{key: key}
	var body string
	found, err := l.Read(ctx).Row(`SELECT tag, body FROM audit_progress WHERE id = 1`, nil, &p.tag, &body)
	if !found || err != nil {
		return p, err
	}
	p.exists = true
	if key != nil && !hmac.Equal([]byte(p.tag), []byte(p.tagOf(body))) || json.Unmarshal([]byte(body), p) != nil {
		p = p.blank()
		p.tag, p.edited = "", true
	}
	return p, nil
}

// blank returns a progress that knows nothing, and can be saved in place of p.
func (p *progress) blank() *progress {
	return &progress{Serial: p.Serial, key: p.key, tag: p.tag, exists: p.exists}
}

func (p *progress) sumsBox() vault.Box { return vault.New(p.key, "audit sums", p.SumsID) }

// readSums returns nil if they were edited.
func (p *progress) readSums(ctx context.Context, l *ledger.Ledger) (*indexCheck, error) {
	var sealed []byte
	if _, err := l.Read(ctx).Row(`SELECT sums FROM audit_progress WHERE id = 1`, nil, &sealed); err != nil {
		return nil, err
	}
	plain, damaged := p.sumsBox().Open(sealed)
	if damaged != nil {
		return nil, nil //nolint:nilerr // Damage is a problem to report.
	}
	sums := new(indexCheck)
	return sums, json.Unmarshal(plain, sums)
}

// errOvertaken means that the row has changed since it was read.
var errOvertaken = errors.New("another process has saved the audit's position")

// save stores the progress, with the sums of its round if one is open.
func (p *progress) save(ctx context.Context, l *ledger.Ledger, sums *indexCheck) error {
	p.Serial++
	p.SumsID = rand.Text()
	var sealed []byte
	if sums != nil {
		plain, err := json.Marshal(sums)
		if err != nil {
			return err
		}
		sealed = p.sumsBox().Seal(plain)
	}
	body, err := json.Marshal(p)
	if err != nil {
		return err
	}
	tag := p.tagOf(string(body))
	statement, args := `INSERT INTO audit_progress (tag, body, sums, id) VALUES (?, ?, ?, 1) ON CONFLICT DO NOTHING`, []any{tag, string(body), sealed}
	if p.exists {
		statement = `UPDATE audit_progress SET tag = ?, body = ?, sums = ? WHERE id = 1`
	}
	if p.tag != "" {
		statement, args = statement+` AND CAST(tag AS TEXT) = ?`, append(args, p.tag)
	}
	return l.Write(ctx, func(tx db.Session) error {
		changed, err := tx.Count(statement, args...)
		if err != nil {
			return err
		}
		if changed == 0 {
			return errOvertaken
		}
		p.tag, p.exists = tag, true
		return nil
	})
}

// A Summary is what the routine audit has to say, so that every replica and doctor can tell of it.
type Summary struct {
	// Finished is zero if the first audit has found problems, and is still running.
	Finished time.Time
	// Problems stand until a whole round has found none, or until [Keep].
	Problems int
	// First describes the first problem.
	First string
}

// Last returns the summary, or nil if there is nothing to tell yet.
func Last(ctx context.Context, l *ledger.Ledger) (*Summary, error) {
	key, _ := commitmentKey(l) // A copy of the home without its keys can be looked at too.
	p, err := readProgress(ctx, l, key)
	if err != nil {
		return nil, err
	}
	if p.edited {
		return &Summary{Problems: 1, First: editedProgress.String()}, nil
	}
	standing := p.Found
	if standing.Count == 0 {
		standing = p.Earlier
	}
	if p.Finished.IsZero() && standing.Count == 0 {
		return nil, nil
	}
	return &Summary{Finished: p.Finished, Problems: int(standing.Count), First: standing.First}, nil
}

// Keep has the routine audit, if there has been one, go on from a report of [Run] in place of
// all that it had read and found.
func Keep(ctx context.Context, l *ledger.Ledger, r *Report) error {
	key, err := commitmentKey(l)
	if err != nil {
		return err
	}
	for {
		old, err := readProgress(ctx, l, key)
		if err != nil || !old.exists {
			return err
		}
		p := old.blank()
		p.Head, p.Checked, p.Noted, p.IndexVersion = r.head, r.Receipts, r.Receipts, ledger.Index.Version
		p.Due, p.Finished, p.Marks = old.Due, time.Now(), map[string]mark{}
		for _, name := range r.compared {
			p.Marks[name] = p.mark()
		}
		p.Earlier.add(r.Problems.Count, &r.Problems)
		if err := p.save(ctx, l, nil); !errors.Is(err, errOvertaken) {
			return err
		}
	}
}
