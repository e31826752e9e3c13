package db

import (
	"context"
	"errors"
	"os"
)

// quickRewrite is the size up to which rewriting a SQLite file holds up its
// writers for seconds at most.
const quickRewrite = 256 << 20

// ErrStillInJournal means that a reader kept [DB.Scrub] from finishing.
var ErrStillInJournal = errors.New("another process is reading the ledger, so the pruned bytes are still on disk; run counterfoil prune --vacuum when it is done")

// Scrub removes from SQLite's files the old copies of what was pruned. It
// rewrites the whole file if that is quick or asked for, which also clears what
// earlier writes left in unused space. PostgreSQL is left to its own vacuum.
func (d *DB) Scrub(ctx context.Context, rewrite bool) error {
	if d.path == "" {
		return nil
	}
	conn, err := d.writer.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	s := Session{ctx, conn, d.dialect}
	if info, err := os.Stat(d.path); rewrite || err == nil && info.Size() <= quickRewrite {
		// The copy that VACUUM makes must not be held in memory.
		if err := s.Exec(`PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY`); err != nil {
			return err
		}
	}
	var busy, pages, moved int
	if _, err := s.Row(`PRAGMA wal_checkpoint(TRUNCATE)`, nil, &busy, &pages, &moved); err != nil || busy == 0 {
		return err
	}
	return ErrStillInJournal
}

// Erasing runs do, and has SQLite overwrite what it deletes.
func (s Session) Erasing(do func() error) error {
	if s.dialect != sqlite {
		return do()
	}
	if err := s.Exec(`PRAGMA secure_delete = ON`); err != nil {
		return err
	}
	defer s.Exec(`PRAGMA secure_delete = OFF`) //nolint:errcheck // Leaving it on only costs time.
	return do()
}
