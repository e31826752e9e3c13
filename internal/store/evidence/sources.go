package evidence

import "github.com/counterfoil-dev/counterfoil/internal/store/db"

// A Source is how a witness or a timestamp authority last answered.
type Source struct {
	// URL has no password or query.
	URL string `json:"url"`
	// Size is that of the last checkpoint that it signed.
	Size int64 `json:"size"`
	// Failure says why it did not sign when it was last asked.
	Failure string `json:"failure,omitempty"`
	// Conflict says how a witness has seen another history. It lasts until that witness cosigns again.
	Conflict string `json:"conflict,omitempty"`
}

// ReadSource returns a source's state, which is empty if it has never been asked.
func ReadSource(s db.Session, url string) (Source, error) {
	source := Source{URL: url}
	_, err := s.Row(`SELECT size, failure, conflict FROM evidence_sources WHERE url = ?`, []any{url}, &source.Size, &source.Failure, &source.Conflict)
	return source, err
}

// Store keeps the state.
func (s Source) Store(tx db.Session) error {
	return tx.Exec(`INSERT INTO evidence_sources (url, size, failure, conflict) VALUES (?, ?, ?, ?) ON CONFLICT (url)
		DO UPDATE SET size = excluded.size, failure = excluded.failure, conflict = excluded.conflict`,
		s.URL, s.Size, db.Text(s.Failure), db.Text(s.Conflict))
}
