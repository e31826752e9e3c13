//go:build integration

package impact_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// python runs a script that uses DataHub's own package.
func (w *world) python(input []byte, args ...string) string {
	w.t.Helper()
	interpreter := os.Getenv("COUNTERFOIL_TEST_DATAHUB_PYTHON")
	if interpreter == "" {
		w.t.Fatal("COUNTERFOIL_TEST_DATAHUB_PYTHON is not set; run the tests through scripts/nightly")
	}
	var log strings.Builder
	command := exec.CommandContext(w.t.Context(), interpreter, args...)
	command.Env, command.Stdin, command.Stderr = []string{"DATAHUB_TELEMETRY_ENABLED=false", "HOME=" + w.t.TempDir()}, strings.NewReader(string(input)), &log
	output, err := command.Output()
	if err != nil {
		w.t.Fatalf("%v\n%s", err, &log)
	}
	return string(output)
}

func (w *world) editSchema(edit func(fields []any) []any) {
	schema, _ := w.hub.Aspect(orders, "schemaMetadata")
	schema["fields"] = edit(schema["fields"].([]any))
	w.hub.Put(orders, "schemaMetadata", string(rt.Must(json.Marshal(schema))))
}

// awaitFeed waits until polling has found the end of DataHub's events.
func (w *world) awaitFeed(id string) {
	servetest.Eventually(w.t, "a feed works", func() bool { return w.status(id).Changes.SeenUntil != nil })
}

// settled waits for so many campaigns with nothing pending, and returns the newest.
func (w *world) settled(n int) impact.Campaign {
	w.t.Helper()
	servetest.Eventually(w.t, fmt.Sprint(n, " campaigns owe nothing"), func() bool {
		all := w.campaigns()
		return len(all) == n && !slices.ContainsFunc(all, func(c impact.Campaign) bool { return c.Pending != nil })
	})
	return w.campaigns()[0]
}

func TestFromTraceToQuarantine(t *testing.T) {
	testenv.Nightly(t)
	w := newWorld(t, "")
	wide := []string{"customer_id"}
	w.editSchema(func(fields []any) []any {
		for len(wide) < 50 {
			wide = append(wide, fmt.Sprint("extra_", len(wide)))
			fields = append(fields, map[string]any{"fieldPath": wide[len(wide)-1], "nativeDataType": "text", "type": fields[0].(map[string]any)["type"]})
		}
		return fields
	})
	w.hub.ExpireEvents()
	server := servetest.StartIn(t, w.Home)
	server.SendFiles(t, rt.Must(filepath.Glob(testenv.Path("testdata", "traces", "adk-js-parallel", "*.pb")))...)
	server.Settle(t)
	receipts := server.Receipts(t, 1)
	id := receipts[len(receipts)-1].ID()
	servetest.Eventually(t, "the run is published", func() bool { return slices.Contains(w.hub.URNs("document"), datahub.DocumentURN(id)) })
	w.awaitFeed(id)
	alter := func(args ...string) {
		w.python(nil, append([]string{"testdata/alter.py", w.hub.URL, orders}, args...)...)
	}

	alter("drop", "coupon_code")
	if c := w.settled(1); c.Affected() || w.mark(id) != "" {
		t.Errorf("an unused column gave %+v", c)
	}
	w.expectOutside(0)

	alter("retype", "net_total")
	c := w.settled(2)
	t.Logf("from DataHub's write to the last read-back: %v", time.Since(c.OccurredAt()))
	w.expect(id, "stale", "stale!")
	w.expectOutside(1, "ACTIVE")
	if answer := server.Get(t, "/v1/status?id="+id); !strings.Contains(answer.Body, `"state":"stale","quarantined":true`) {
		t.Errorf("the API says %+v", answer)
	}

	alter(append([]string{"drop"}, wide...)...)
	if c := w.settled(3); len(c.Changes) != 50 || c.Quarantined != 1 {
		t.Errorf("50 columns gave %+v", c)
	}
	w.expectOutside(2, "ACTIVE")

	var written []map[string]any
	for entity, aspect := range map[string]string{impact.IncidentURN(orders): "incidentInfo", datahub.DocumentURN(id): "documentInfo"} {
		value, _ := w.hub.Aspect(entity, aspect)
		written = append(written, map[string]any{"urn": entity, aspect: map[string]any{"value": value}})
	}
	if verdicts := w.python(rt.Must(json.Marshal(written)), "../../testkit/datahubtest/testdata/official.py", "validate"); strings.Count(verdicts, "Info valid") != 2 {
		t.Errorf("DataHub's classes say %s", verdicts)
	}
}

func TestTwoWorkersOnPostgreSQL(t *testing.T) {
	w := newWorld(t, dbtest.Postgres(t))
	w.hub.Set(datahubtest.Switches{DuplicateEvents: true})
	var ids []string
	for range 20 {
		ids = append(ids, w.add(w.run(-1, orders, "id", "customer_id")))
	}
	first, second := servetest.StartIn(t, w.Home), servetest.StartIn(t, w.Home)
	w.awaitFeed(ids[0])
	w.editSchema(func(fields []any) []any { return fields[1:] })
	w.settled(1)
	w.expectOutside(1, "ACTIVE")

	w.editSchema(func(fields []any) []any { return fields[1:] })
	first.Kill()
	w.settled(2)
	second.Stop(t)
	for _, c := range w.campaigns() {
		if c.Parts != 1 || c.Quarantined != len(ids) {
			t.Errorf("got %+v", c)
		}
	}
	for _, id := range ids {
		w.expect(id, "stale", "stale!")
	}
	if messages, _, _ := w.hook.received(); messages != 2 || len(w.incidents()) != 1 {
		t.Errorf("%d message ids and incidents %q", messages, w.incidents())
	}
}
