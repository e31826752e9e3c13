package ledger

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Projection is tables that follow from the log alone, and so can be rebuilt.
type Projection struct {
	Name string
	// Version rises whenever the same log would give other rows.
	Version int
	// Rebuild replaces the rows. No receipt is appended meanwhile.
	Rebuild func(tx db.Session, log iter.Seq2[*Record, error]) error
}

func (p Projection) setting() string { return "version of " + p.Name }

// current takes a ledger that has no version for version 1.
func (p Projection) current(s db.Session) (bool, error) {
	stored := "1"
	if _, err := s.Row(`SELECT value FROM settings WHERE name = ?`, []any{p.setting()}, &stored); err != nil {
		return false, err
	}
	version, _ := strconv.Atoi(stored) // Any other text calls for a rebuild.
	if version > p.Version {
		return false, fmt.Errorf("the ledger's %s has version %d and this Counterfoil knows up to %d; upgrade Counterfoil", p.Name, version, p.Version)
	}
	return version == p.Version, nil
}

// Upgrade rebuilds a projection if an earlier version wrote it.
func (l *Ledger) Upgrade(ctx context.Context, p Projection) error {
	if current, err := p.current(l.Read(ctx)); current || err != nil {
		return err
	}
	unlock, err := l.Lock(ctx, "migrate")
	if err != nil {
		return err
	}
	defer unlock()
	if current, err := p.current(l.Read(ctx)); current || err != nil {
		return err
	}
	return l.Rebuild(ctx, p)
}

// Rebuild derives a projection from the log again, all or nothing.
func (l *Ledger) Rebuild(ctx context.Context, p Projection) error {
	return l.Write(ctx, func(tx db.Session) error {
		if _, err := readHead(tx, l.ForUpdate()); err != nil {
			return err
		}
		if err := p.Rebuild(tx, records(tx, Filter{})); err != nil {
			return fmt.Errorf("cannot rebuild the ledger's %s: %w", p.Name, err)
		}
		return tx.Exec(`INSERT INTO settings (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value`, p.setting(), strconv.Itoa(p.Version))
	})
}

// Index is the projection by which receipts are searched. Raise its version with
// any change to [termsOf].
var Index = Projection{Name: "index", Version: 3, Rebuild: rebuildIndex}

func rebuildIndex(tx db.Session, log iter.Seq2[*Record, error]) error {
	if err := tx.Exec(`DELETE FROM terms`); err != nil {
		return err
	}
	const batchRows = 1 << 15
	index, rows := postings{}, 0
	err := EachParsed(log, func(seq int64, r *receipt.Receipt) error {
		terms := indexedTerms(r)
		// A term that is a part of the receipt's text would keep all of that in memory.
		for i := range terms {
			terms[i].text = strings.Clone(terms[i].text)
		}
		index.add(terms, seq)
		rows += len(terms)
		if rows < batchRows {
			return nil
		}
		full := index
		index, rows = postings{}, 0
		return full.store(tx)
	})
	if err != nil {
		return err
	}
	return index.store(tx)
}

// Nodes is the projection that holds the upper hashes of the log's tree.
var Nodes = Projection{Name: "tree", Version: 1, Rebuild: rebuildNodes}

func rebuildNodes(tx db.Session, log iter.Seq2[*Record, error]) error {
	if err := tx.Exec(`DELETE FROM log_nodes`); err != nil {
		return err
	}
	tree := ranges.NewEmptyRange(0)
	for record, err := range log {
		if err != nil {
			return err
		}
		if err := grow(tx, tree, record.ID); err != nil {
			return err
		}
	}
	return nil
}
