package db

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
)

func TestStatementsOutlastFailuresAndAFullCache(t *testing.T) {
	d, err := OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	for _, keep := range []bool{false, true} {
		tx, err := d.Begin(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for i := range maxPrepared + 10 {
			insert := fmt.Sprintf(`INSERT INTO cursors (name, seq) VALUES (?, %d)`, i)
			first, repeated, other := tx.Exec(insert, fmt.Sprint("a", i)), tx.Exec(insert, fmt.Sprint("a", i)), tx.Exec(insert, fmt.Sprint("b", i))
			if first != nil || repeated == nil || other != nil {
				t.Fatalf("statement %d gave %v, then %v, then %v", i, first, repeated, other)
			}
		}
		if keep {
			err = tx.Commit()
		}
		tx.Rollback()
		if err != nil {
			t.Fatal(err)
		}
	}
	var rows int
	if _, err := d.Read(t.Context()).Row(`SELECT count(*) FROM cursors`, nil, &rows); err != nil || rows != 2*(maxPrepared+10) {
		t.Errorf("got %d rows, %v", rows, err)
	}
}

func TestEqualQueriesCanBeOpenAtOnce(t *testing.T) {
	d, err := OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	tx, err := d.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Rollback()
	const query = `SELECT column1 * ? FROM (VALUES (1), (2))`
	for range 2 {
		var outer, inner int
		var got []int
		err := tx.Each(query, []any{1}, func() error {
			_, err := tx.Row(query, []any{10 * outer}, &inner)
			got = append(got, outer, inner)
			if len(got) > 4 {
				return errors.New("the rows began again")
			}
			return err
		}, &outer)
		if err != nil || fmt.Sprint(got) != "[1 20 2 40]" {
			t.Fatalf("got %v, %v", got, err)
		}
	}
}
