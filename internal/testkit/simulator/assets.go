package simulator

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	schema  = "shop.public."
	tickets = "tickets"
	sources = 12
)

// Every asset has these columns, and an id that is never wrong by itself.
var columns = []string{"a", "b", "c"}

// An asset is a source table, a view or a table that a job builds.
type asset struct {
	name   string
	parent *asset
	// from gives the parent's column behind each of this asset's, and filter is
	// one that decides which rows it has.
	from   map[string]string
	filter string
	isView bool
	// hidesSQL leaves the catalog with only the lineage of tables, and hidesBuilds
	// leaves the events without this table's builds.
	hidesSQL, hidesBuilds bool
	// stored is the taint of each column when the table was last built.
	stored map[string]taint
}

type build struct {
	table *asset
	at    time.Duration
}

// read returns the taint of a column's values.
func (a *asset) read(column string, at time.Duration) taint {
	switch {
	case a.parent == nil:
		return wrongColumn.when(a.name == badColumnTable && column == badColumn && columnWindow.has(at)) |
			failedCheck.when(a.name == badCheckTable && checkWindow.has(at))
	case a.isView:
		return a.compute(column, at)
	}
	return a.stored[column]
}

func (a *asset) compute(column string, at time.Duration) taint {
	t := a.parent.read(a.from[column], at)
	if a.filter != "" {
		t |= a.parent.read(a.filter, at)
	}
	return t
}

func (a *asset) build(at time.Duration) {
	for _, column := range columns {
		a.stored[column] = a.compute(column, at)
	}
}

// makeAssets gives each source a view, a table, a table built from that table,
// and one more of each on top of any of those.
func (w *World) makeAssets() {
	for i := range sources {
		source := &asset{name: fmt.Sprint("source_", i)}
		w.assets = append(w.assets, source)
		view, table := w.derive(source, true), w.derive(source, false)
		second := w.derive(table, false)
		w.derive(pick(w, view, table, second), true)
		w.derive(pick(w, view, table, second), false).hidesBuilds = w.chance(0.5)
	}
}

func (w *World) derive(parent *asset, isView bool) *asset {
	a := &asset{parent: parent, isView: isView, from: map[string]string{}, stored: map[string]taint{}}
	a.name = fmt.Sprint("derived_", len(w.assets))
	for i, j := range w.random.Perm(len(columns)) {
		a.from[columns[i]] = columns[j]
	}
	if w.chance(0.3) {
		a.filter = pick(w, columns...)
	}
	w.assets = append(w.assets, a)
	if isView {
		return a
	}
	a.hidesSQL = w.chance(0.5)
	// Jobs do not wait for each other, so a table can be built from one that is still bad.
	period := pick(w, day, day, 3*day)
	for at := w.between(0, period) + 500*time.Millisecond; at < (days+2)*day; at += period {
		w.builds = append(w.builds, build{a, at})
	}
	return a
}

func (a *asset) sql() string {
	selected := []string{"id"}
	for _, column := range columns {
		selected = append(selected, a.from[column]+" AS "+column)
	}
	sql := "SELECT " + strings.Join(selected, ", ") + " FROM " + schema + a.parent.name
	if a.filter != "" {
		sql += " WHERE " + a.filter + " > 0"
	}
	return sql
}

func urn(name string) string {
	return "urn:li:dataset:(urn:li:dataPlatform:postgres," + schema + name + ",PROD)"
}

type object = map[string]any

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // Worlds hold only strings, numbers, lists and objects.
	}
	return data
}

// Catalog returns a DataHub metadata file that describes the assets.
func (w *World) Catalog() []byte {
	var proposals []object
	describe := func(name, aspect string, value object) {
		proposals = append(proposals, object{
			"entityType": "dataset", "entityUrn": urn(name), "changeType": "UPSERT", "aspectName": aspect, "aspect": object{"json": value},
		})
	}
	var fields []object
	for _, column := range append([]string{"id"}, columns...) {
		fields = append(fields, object{"fieldPath": column, "nativeDataType": "integer", "type": object{"type": object{"com.linkedin.schema.NumberType": object{}}}})
	}
	for _, a := range append([]*asset{{name: tickets}}, w.assets...) {
		describe(a.name, "schemaMetadata", object{"schemaName": a.name, "platform": "urn:li:dataPlatform:postgres", "fields": fields})
		if a.parent == nil {
			continue
		}
		describe(a.name, "upstreamLineage", object{"upstreams": []object{{"dataset": urn(a.parent.name), "type": "TRANSFORMED"}}})
		if !a.hidesSQL {
			describe(a.name, "viewProperties", object{"materialized": !a.isView, "viewLanguage": "SQL", "viewLogic": a.sql()})
		}
	}
	return encode(proposals)
}

// Events returns DataHub's change events, in order of time, for the builds of
// tables and for a check of each source every six hours.
func (w *World) Events() []byte {
	type event struct {
		at   int64
		body object
	}
	var events []event
	report := func(at time.Duration, entityType, entity, aspect string, value object) {
		millis := epoch.Add(at).UnixMilli()
		value["timestampMillis"] = millis
		events = append(events, event{millis, object{
			"entityType": entityType, "entityUrn": entity, "changeType": "UPSERT", "aspectName": aspect,
			"aspect": object{"value": value}, "created": object{"time": millis},
		}})
	}
	for _, b := range w.builds {
		if !b.table.hidesBuilds {
			report(b.at, "dataset", urn(b.table.name), "operation", object{"operationType": "CREATE", "lastUpdatedTimestamp": epoch.Add(b.at).UnixMilli()})
		}
	}
	for _, a := range w.assets {
		for at := time.Duration(0); a.parent == nil && at <= days*day; at += 6 * time.Hour {
			check, result := "urn:li:assertion:"+a.name, "SUCCESS"
			if a.read("b", at) != 0 {
				result = "FAILURE"
			}
			report(at, "assertion", check, "assertionRunEvent", object{
				"runId": at.String(), "assertionUrn": check, "asserteeUrn": urn(a.name), "status": "COMPLETE", "result": object{"type": result},
			})
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return int(a.at - b.at) })
	bodies := make([]object, len(events))
	for i, e := range events {
		bodies[i] = e.body
	}
	return encode(bodies)
}
