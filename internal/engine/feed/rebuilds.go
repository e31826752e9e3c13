package feed

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Build is what the ledger knows of a table's builds after some time.
type Build struct {
	// Rebuild is the first whole one, if one was Found.
	catalog.Rebuild
	Found bool
	// Reported says that some build of the table is stored, whole or not and of whatever time.
	Reported bool
}

// RebuildAfter looks for the first whole rebuild of a table that started no earlier than t. It
// may have been reported for one of the table's siblings.
func RebuildAfter(ctx context.Context, l *ledger.Ledger, asset string, t time.Time, siblings ...string) (b Build, err error) {
	var started, at int64
	s, keys := l.Read(ctx), db.Keys(append([]string{asset}, siblings...), func(entity string) any { return strings.ToLower(entity) })
	ofTable := `FROM rebuilds WHERE asset IN ` + db.Placeholders(len(keys))
	b.Found, err = s.Row(`SELECT started, at `+ofTable+` AND at >= ? AND started >= ? AND partial = 0 ORDER BY at LIMIT 1`,
		slices.Concat(keys, []any{t.UnixMicro(), t.UnixMicro()}), &started, &at)
	if err != nil {
		return Build{}, err
	}
	if b.Found {
		b.Rebuild = catalog.Rebuild{Asset: asset, Started: time.UnixMicro(started).UTC(), At: time.UnixMicro(at).UTC()}
		b.Reported = true
		return b, nil
	}
	b.Reported, err = s.Row(`SELECT at `+ofTable+` LIMIT 1`, keys, &at)
	return b, err
}

// Progress holds counters that grow whenever lineage or a rebuild is stored. Both start at 0.
type Progress struct{ Lineage, Rebuilds int64 }

// ProgressOf reads the counters.
func ProgressOf(ctx context.Context, l *ledger.Ledger) (Progress, error) {
	return readProgress(l.Read(ctx))
}

func readProgress(s db.Session) (p Progress, err error) {
	_, err = s.Row(`SELECT (SELECT coalesce(max(seq) + 1, 0) FROM lineage_versions), (SELECT coalesce(max(seq) + 1, 0) FROM rebuilds)`,
		nil, &p.Lineage, &p.Rebuilds)
	return p, err
}

// addRebuilds stores each once. The start of a run can be reported after its end, and then corrects it.
func (c *Tx) addRebuilds(rebuilds []catalog.Rebuild) error {
	if len(rebuilds) == 0 {
		return nil
	}
	progress, err := readProgress(c.tx)
	if err != nil {
		return err
	}
	for _, r := range rebuilds {
		err := c.tx.Insert(`INSERT INTO rebuilds (asset, at, started, partial, seq) VALUES (*) ON CONFLICT (asset, at) DO UPDATE
			SET started = excluded.started, partial = excluded.partial, seq = excluded.seq WHERE excluded.started < rebuilds.started`,
			[]any{strings.ToLower(r.Asset), r.At.UnixMicro(), r.Started.UnixMicro(), db.Flag(r.Partial), progress.Rebuilds})
		if err != nil {
			return err
		}
	}
	return nil
}
