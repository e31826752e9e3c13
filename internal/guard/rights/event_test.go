package rights_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func event(t testing.TB, pairs ...string) *rights.Event {
	t.Helper()
	e, err := rights.ReadEvent(strings.NewReader(edited(t, "event.yaml", pairs...)))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestEventDigestDoesNotDependOnSetOrderOrSpelling(t *testing.T) {
	t.Parallel()
	want := event(t).Digest()
	for _, pair := range [][]string{
		{"[training, retrieval, analytics]", "[analytics, Training, retrieval, training]"},
		{"[training, retrieval, analytics]", "retrieval, analytics,training"},
		{"[PROD]", "[production]"},
		{"2026-01-01T00:00:00Z", `"2025-12-31 19:00:00-0500"`},
		{"version: 1", `version: "1"` + "\napprover: null"},
		{"event_id", "\ufeff---\r\nevent_id"},
	} {
		equal(t, pair[1], event(t, pair...).Digest(), want)
	}
	tabbed := rt.Must(json.MarshalIndent(event(t), "", "\t"))
	asJSON := rt.Must(rights.ReadEvent(bytes.NewReader(bytes.ReplaceAll(tabbed, []byte("/"), []byte(`\/`)))))
	equal(t, "as JSON", asJSON.Digest(), want)
	if event(t, "no longer", "still").Digest() == want {
		t.Error("another reason gives the same digest")
	}
}

func TestFaultyEventsAreExplained(t *testing.T) {
	t.Parallel()
	changed := func(pairs ...string) string { return edited(t, "event.yaml", pairs...) }
	for want, text := range map[string]string{
		"it is empty":                           " \n",
		"it is not valid JSON":                  `{"event_id": "a"`,
		"the event must be an object":           "[1]",
		"one event a file":                      changed() + "---\nevent_id: b\n",
		"at most 1 MiB":                         strings.Repeat("#", 2<<20),
		"event_id is missing; version is":       "{}",
		"already defined":                       changed() + "version: 2\n",
		"must be a time with a time zone":       changed("00:00:00Z", "00:00:00"),
		"version must be a whole number":        changed("version: 1", "version: 0"),
		"source_urn is not a DataHub URN":       changed("source_urn: urn:li:", "source_urn: "),
		`new.permitted_purposes has "analytic"`: changed("[analytics]", "[analytic]"),
		"new.permitted_purposes is missing":     changed("  permitted_purposes: [analytics]\n", ""),
		"prior.permitted_purposes is empty":     changed("[training, retrieval, analytics]", "[]"),
		`new.state is "ended"`:                  changed("restricted", "ended"),
		`prior."enviroments" is not a known`:    changed("environments", "enviroments"), //nolint:misspell // That is the fault.
		"is the source itself":                  changed("approved_feed", "partner_feed"),
		"requester must be one piece of text":   changed("data-partnerships", "[a, b]"),
	} {
		if _, err := rights.ReadEvent(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestRevokedLicenseLosesAllThatThePriorPermitted(t *testing.T) {
	t.Parallel()
	equal(t, "restricted", event(t).Lost(), "[retrieval training]")
	equal(t, "revoked", event(t, "restricted", "revoked").Lost(), "[analytics retrieval training]")
}

// Whatever is accepted can be held in a plan, and reads back as the same event.
func FuzzReadEvent(f *testing.F) {
	f.Add([]byte(edited(f, "event.yaml")))
	f.Add(plan.Canonical(event(f)))
	f.Add([]byte("prior: &a {<<: *a, permitted_purposes: [*a]}\nnew: *a\n---\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := rights.ReadEvent(bytes.NewReader(data))
		if err != nil {
			return
		}
		again, err := rights.ReadEvent(bytes.NewReader(plan.Canonical(e)))
		if err != nil || again.Digest() != e.Digest() {
			t.Fatalf("%s does not read back: %v", plan.Canonical(e), err)
		}
	})
}
