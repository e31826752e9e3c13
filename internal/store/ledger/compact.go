package ledger

import (
	"context"
	"errors"
	"strconv"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/packed"
)

// compactedSetting is the first position that [Ledger.Compact] has not looked at.
const compactedSetting = "compacted before"

// compactRows bounds how long one transaction of [Ledger.Compact] holds up other writers.
const compactRows = 512

// Compact packs the bodies that the first release stored as plain JSON, and returns how
// many. It goes on from where it last stopped, and tells progress the positions that it
// has read. The space that it frees is reused, or given back by [db.DB.Shrink].
func (l *Ledger) Compact(ctx context.Context, progress func(positions int)) (converted int, err error) {
	size, err := l.Size(ctx)
	if err != nil {
		return 0, err
	}
	var setting string
	if _, err := l.Read(ctx).Row(`SELECT value FROM settings WHERE name = ?`, []any{compactedSetting}, &setting); err != nil {
		return 0, err
	}
	from, _ := strconv.ParseInt(setting, 10, 64) // Any other text calls for a fresh start.
	if from < 0 || from > size {
		from = 0
	}
	progress(int(from))
	for from < size {
		rows, next, err := l.plainRows(ctx, from, min(from+compactRows, size))
		if err != nil {
			return converted, err
		}
		progress(int(next - from))
		n, err := l.replaceBodies(ctx, rows, next)
		if err != nil {
			return converted, err
		}
		converted += n
		from = next
	}
	return converted, nil
}

// A plainRow is a body as it is stored, and as it is to be.
type plainRow struct {
	seq           int64
	plain, packed []byte
}

// plainRows packs the plain bodies at the first of some positions, and says where it stopped.
func (l *Ledger) plainRows(ctx context.Context, from, before int64) (rows []plainRow, next int64, err error) {
	var seq int64
	var body []byte
	left := pageBytes
	err = l.Read(ctx).Each(`SELECT seq, body FROM receipts WHERE seq >= ? AND seq < ? ORDER BY seq`, []any{from, before}, func() error {
		// What is not JSON is packed already, or is damaged and stays as it is for doctor.
		if len(body) == 0 || body[0] != '{' {
			return nil
		}
		rows = append(rows, plainRow{seq, body, packed.Pack(body)})
		left -= len(body)
		if left < 0 {
			return errPageFull
		}
		return nil
	}, &seq, &body)
	if errors.Is(err, errPageFull) {
		return rows, seq + 1, nil
	}
	return rows, before, err
}

// replaceBodies erases the plain copies, which a later pruning would not know of.
func (l *Ledger) replaceBodies(ctx context.Context, rows []plainRow, next int64) (replaced int, err error) {
	err = l.Write(ctx, func(tx db.Session) error {
		return tx.Erasing(func() error {
			for _, row := range rows {
				// A receipt that has been pruned since it was read must not get its items back.
				changed, err := tx.Count(`UPDATE receipts SET body = ? WHERE seq = ? AND body = ?`, row.packed, row.seq, row.plain)
				if err != nil {
					return err
				}
				replaced += int(changed)
			}
			return tx.Exec(`INSERT INTO settings (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value`,
				compactedSetting, strconv.FormatInt(next, 10))
		})
	})
	return replaced, err
}
