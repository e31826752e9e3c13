package feed

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
)

// A Report is a reading of a source that is followed: the ledger compares it with the last one.
type Report struct {
	// Source is the same for all the readings that can be compared. It holds no password.
	Source string
	// The source was read at some time from Started, if that is set, to At, which dates the changes.
	Started, At time.Time
	Reading     Reading
	// OfPart says that it is about only the entities that one run wrote.
	OfPart bool
}

type storedEntry struct {
	at   time.Time
	body []byte
}

func (c *Tx) storedEntries(r Report) (map[string]storedEntry, error) {
	stored := map[string]storedEntry{}
	var entity string
	var at int64
	var body []byte
	visit := func() error {
		stored[entity] = storedEntry{time.UnixMicro(at), body}
		return nil
	}
	const query = `SELECT entity, at, body FROM catalog_entries WHERE source = ?`
	if !r.OfPart {
		return stored, c.tx.Each(query, []any{r.Source}, visit, &entity, &at, &body)
	}
	for _, key := range keysOf(slices.Collect(maps.Keys(r.Reading))) {
		if err := c.tx.Each(query+` AND entity = ?`, []any{r.Source, key}, visit, &entity, &at, &body); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

func encodeEntry(entry *Entry) ([]byte, error) {
	return json.Marshal(entry, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// differing returns the entries that are not as they were stored, unless what is stored is newer.
func (r Report) differing(stored map[string]storedEntry) (old, next Reading, err error) {
	old, next = Reading{}, Reading{}
	for entity, entry := range r.Reading {
		if isStorable(entity) {
			own := *entry
			next[entity] = &own
		}
	}
	for entity, row := range stored {
		body, err := encodeEntry(next[entity])
		if err != nil {
			return nil, nil, err
		}
		overtaken := row.at.After(cmp.Or(r.Started, r.At)) && !change.InFuture(row.at)
		switch {
		case overtaken && !r.OfPart:
			return nil, nil, nil
		case overtaken, bytes.Equal(body, row.body):
			delete(next, entity)
			continue
		}
		old[entity] = new(Entry)
		if err := json.Unmarshal(row.body, old[entity]); err != nil {
			return nil, nil, fmt.Errorf("the ledger's row in catalog_entries for %s is damaged: %w", entity, err)
		}
	}
	return old, next, nil
}

// inherit keeps what a source has stopped telling, so that it can be compared when it is told again.
func (e *Entry) inherit(old *Entry) {
	if e.Dropped || old.Dropped {
		return
	}
	if e.Schema == nil {
		e.Schema = old.Schema
	}
	if e.Outline == nil || old.Outline == nil {
		return
	}
	if e.Outline.TellsLessThan(old.Outline) {
		e.Outline = old.Outline
	}
	// The SQL of an incremental model differs from build to build, and only its template can be compared.
	if e.Outline.Partial && old.Outline.SQL != "" && e.Outline.Template == old.Outline.Template || old.Outline.Partial && e.Outline.Template == "" {
		before := *old.Outline
		before.SQL = e.Outline.SQL
		old.Outline = &before
	}
}

// follow stores a report and its lineage, and returns how it differs from the last.
func (c *Tx) follow(r Report) ([]change.Observation, error) {
	stored, err := c.storedEntries(r)
	if err != nil {
		return nil, err
	}
	old, next, err := r.differing(stored)
	if err != nil {
		return nil, err
	}
	sighting := Sighting{Outlines: next.outlines(), Seen: r.At, OfPart: r.OfPart}
	authority := r.Reading.authority()
	for entity, entry := range old {
		if next[entity] != nil {
			next[entity].inherit(entry)
		}
	}
	var observations []change.Observation
	// The first reading of a whole catalog is only what the second is compared with.
	if r.OfPart || len(stored) > 0 {
		observations = differences(old, next, authority, r.At)
	}
	if !r.OfPart && len(stored) > 0 {
		state, err := c.State()
		if err != nil {
			return nil, err
		}
		sighting.After = state.SeenUntil
	}
	for entity, entry := range old {
		if next[entity] == nil && isGone(entry, nil, authority) {
			next[entity] = &Entry{Dropped: true, KeyAspect: entry.KeyAspect}
		}
	}
	if err := c.addSighting(sighting); err != nil {
		return nil, err
	}
	if err := c.addRebuilds(next.rebuilds()); err != nil {
		return nil, err
	}
	return observations, c.storeEntries(r, next, stored)
}

func (c *Tx) storeEntries(r Report, entries Reading, stored map[string]storedEntry) error {
	var rows []any
	for entity, entry := range entries {
		body, err := encodeEntry(entry)
		if err != nil {
			return err
		}
		if !bytes.Equal(body, stored[entity].body) {
			rows = append(rows, r.Source, entity, r.At.UnixMicro(), body)
		}
	}
	return c.tx.Insert(`INSERT INTO catalog_entries (source, entity, at, body) VALUES (*)
		ON CONFLICT (source, entity) DO UPDATE SET at = excluded.at, body = excluded.body`, rows)
}
