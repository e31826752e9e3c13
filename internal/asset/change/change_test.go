package change_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/gowebpki/jcs"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
)

const asset = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.orders,PROD)"

var noon = time.Date(2026, 3, 1, 12, 0, 0, 5_000_000, time.UTC)

func removed(field string, at time.Time) change.Change {
	return change.Change{Asset: asset, Kind: change.FieldRemoved, Field: field, OccurredAt: at}
}

func newSet(t testing.TB, changes ...change.Change) change.Set {
	set, err := change.NewSet(changes...)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestASetsIDFollowsFromWhatHappenedAndWhen(t *testing.T) {
	set := newSet(t, removed("<é>", noon), removed("b", noon))
	const want = `{"changes":[{"asset":"` + asset + `","field":"<é>","kind":"field-removed","occurred_at":"2026-03-01T12:00:00.005Z"},` +
		`{"asset":"` + asset + `","field":"b","kind":"field-removed","occurred_at":"2026-03-01T12:00:00.005Z"}],"version":"counterfoil.change.v1"}`
	if string(set.Bytes()) != want || set.ID() != change.IDPrefix+change.Digest(want) {
		t.Errorf("got %s for %s", set.ID(), set.Bytes())
	}
	elsewhere := noon.Add(time.Microsecond).In(time.FixedZone("", 3600))
	if newSet(t, removed("b", elsewhere), removed("<é>", noon), removed("b", noon)).ID() != set.ID() {
		t.Error("order, repetition or the zone changes the id")
	}
	if later := noon.Add(time.Millisecond); newSet(t, removed("<é>", later), removed("b", later)).ID() == set.ID() {
		t.Error("a later change has the same id")
	}
}

func TestTheModelIsClosed(t *testing.T) {
	for name, spoil := range map[string]func(*change.Change){
		"kind":     func(c *change.Change) { c.Kind = "schema-changed" },
		"asset":    func(c *change.Change) { c.Asset = "orders" },
		"another":  func(c *change.Change) { c.Asset = "urn:li:tag:a" },
		"no field": func(c *change.Change) { c.Field = "" },
		"UTF-8":    func(c *change.Change) { c.Field = "\xff" },
		"new name": func(c *change.Change) { c.RenamedTo = "c" },
		"end":      func(c *change.Change) { c.Ended = true },
		"time":     func(c *change.Change) { c.OccurredAt = time.Time{} },
	} {
		c := removed("b", noon)
		spoil(&c)
		if _, err := change.NewSet(removed("a", noon), c); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func FuzzParseSet(f *testing.F) {
	f.Add(newSet(f, removed("a", noon)).Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := change.ParseSet(data)
		if err != nil {
			return
		}
		canonical, _ := jcs.Transform(set.Bytes())
		if again, err := change.ParseSet(set.Bytes()); err != nil || again.ID() != set.ID() || !bytes.Equal(canonical, set.Bytes()) {
			t.Errorf("%s does not read back: %v", set.Bytes(), err)
		}
	})
}
