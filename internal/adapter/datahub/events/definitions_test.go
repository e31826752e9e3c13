package events_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
)

func TestEditsToDefinitionsAreChanges(t *testing.T) {
	const (
		runbook = "urn:li:document:runbook"
		metric  = "urn:li:metric:(urn:li:dataPlatform:dbt,shop,revenue)"
		stamp   = `{"time":1,"actor":"urn:li:corpuser:a"}`
	)
	document := func(state, title, text string) string {
		return fmt.Sprintf(`{"status":{"state":%q},"title":%q,"contents":{"text":%q},"created":%s,"lastModified":%[4]s}`, state, title, text, stamp)
	}
	expression := func(sql string) string {
		return `{"name":"revenue","expression":{"dialects":[{"expression":"` + sql + `"}]}}`
	}
	view := func(sql string) string {
		return `{"materialized":false,"viewLanguage":"SQL","viewLogic":"` + sql + `"}`
	}
	for name, c := range map[string]struct{ entity, aspect, before, after, want string }{
		"text":        {runbook, "documentInfo", document("PUBLISHED", "a", "30 days"), document("PUBLISHED", "a", "7 days"), "definition-changed"},
		"unpublished": {runbook, "documentInfo", document("PUBLISHED", "a", "x"), document("UNPUBLISHED", "a", "x"), "asset-removed"},
		"rewrapped":   {runbook, "documentInfo", document("PUBLISHED", "a", "30 days"), document("PUBLISHED", "b", "30\ndays"), ""},
		"expression":  {metric, "metricInfo", expression("sum(total)"), expression("sum(net)"), "definition-changed"},
		"view":        {orders, "viewProperties", view("select 1 as a"), view("select 2 as a"), "definition-changed"},
		"archived":    {orders, "status", `{"removed":false}`, `{"removed":false,"lifecycleStage":"urn:li:lifecycleStageType:ARCHIVED"}`, "asset-removed"},
	} {
		t.Run(name, func(t *testing.T) {
			server := datahubtest.New(t)
			put(server, c.entity, c.aspect, c.before)
			put(server, c.entity, c.aspect, c.after)
			sets := apply(t, newStore(t), server.Events()...)
			if c.want == "" {
				wantSets(t, sets)
			} else {
				wantSets(t, sets, c.want)
			}
		})
	}
}

func TestAFailedAssertionIsAboutItsColumn(t *testing.T) {
	server := datahubtest.New(t)
	put(server, assertion, "assertionInfo", fmt.Sprintf(
		`{"type":"DATASET","datasetAssertion":{"dataset":%q,"scope":"DATASET_COLUMN","fields":["urn:li:schemaField:(%[1]s,email)"],"operator":"NOT_NULL"}}`, orders))
	put(server, assertion, "assertionRunEvent", run(time.Now(), "FAILURE"))
	sets := apply(t, newStore(t), server.Events()...)
	if len(sets) != 1 || len(sets[0].Changes) != 1 || sets[0].Changes[0].Field != "email" {
		t.Errorf("got %+v", sets)
	}
}

func TestOnlyAnOperationThatCreatesATableRebuildsIt(t *testing.T) {
	server, store := datahubtest.New(t), newStore(t)
	since := time.Now().Add(-time.Hour)
	for i, kind := range []string{"ALTER", "INSERT", "CREATE"} {
		at := since.Add(time.Duration(i+1) * time.Minute).UnixMilli()
		put(server, orders, "operation", fmt.Sprintf(`{"timestampMillis":%d,"lastUpdatedTimestamp":%[1]d,"operationType":%q}`, at, kind))
		apply(t, store, server.Events()...)
		rebuild, err := feed.RebuildAfter(t.Context(), store.Ledger, orders, since)
		must(t, err)
		if rebuild.Found != (kind == "CREATE") {
			t.Errorf("after %s: %+v", kind, rebuild)
		}
	}
}
