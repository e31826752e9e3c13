package db

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// minRoom is the free space below which a disk counts as full.
const minRoom = 1 << 20

// CheckWrites commits a write that leaves nothing behind, and returns why it cannot.
func (d *DB) CheckWrites(ctx context.Context) error {
	// A name of its own keeps one probe from waiting for another.
	name := "probe " + rand.Text()
	err := d.Write(ctx, func(tx Session) error {
		if err := tx.Exec(`INSERT INTO settings (name, value) VALUES (?, '')`, name); err != nil {
			return err
		}
		return tx.Exec(`DELETE FROM settings WHERE name = ?`, name)
	})
	if err != nil || d.path == "" {
		return err
	}
	// A small write still fits into the journal of a ledger that cannot grow.
	if err := checkRoom(filepath.Dir(d.path)); err != nil {
		return fmt.Errorf("the ledger cannot grow: %w", err)
	}
	return nil
}

func checkRoom(dir string) error {
	file, err := os.CreateTemp(dir, ".probe-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	// Some file systems store zeros in no space.
	filler := make([]byte, minRoom)
	rand.Read(filler)
	_, err = file.Write(filler)
	return errors.Join(err, file.Close())
}
