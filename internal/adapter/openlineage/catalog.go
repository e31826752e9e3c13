package openlineage

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

type builder struct {
	namer
	assets map[string]*catalog.Asset
	// writers holds, for each dataset, what each job that writes it last said about how.
	writers map[string]map[name]*write
}

type write struct {
	sql     string
	whole   bool
	columns *columnLineage
}

// Snapshot returns the datasets that the events name. A dataset is built from all that any run
// which wrote it has read. Of anything else about it, the latest word holds.
func (l *Log) Snapshot(settings catalog.Settings) *catalog.Snapshot {
	return snapshotOf(l.namer(settings), l.runs())
}

func snapshotOf(n namer, runs []run) *catalog.Snapshot {
	b := &builder{n, map[string]*catalog.Asset{}, map[string]map[name]*write{}}
	for _, r := range runs {
		b.addRun(r)
	}
	for entity, writers := range b.writers {
		b.addColumnLineage(b.assets[entity], writers)
	}
	return catalog.NewSnapshot(b.assets)
}

func (b *builder) asset(d dataset) *catalog.Asset {
	entity := b.urn(d.name)
	if b.assets[entity] == nil {
		b.assets[entity] = &catalog.Asset{URN: entity, Type: "dataset", Name: d.Name}
	}
	return b.assets[entity]
}

func (b *builder) addRun(r run) {
	var inputs []string
	var outputs []dataset
	var sql string
	hidden := false
	for _, e := range r {
		sql, hidden = cmp.Or(e.Job.Facets.SQL.Query, sql), hidden || e.Run.Facets.ExtractionError != nil
	}
	for _, e := range r {
		outputs = append(outputs, e.Outputs...)
		if e.Dataset != nil {
			describe(b.asset(*e.Dataset), e.Dataset.Facets)
		}
		ofModel := slices.ContainsFunc(e.Outputs, func(d dataset) bool { return d.Facets.materialized() != "" })
		for _, d := range e.Inputs {
			// An ephemeral model is no table. The SQL of its readers shows what it reads.
			if d.Facets.materialized() == "ephemeral" {
				hidden = hidden || sql == ""
				continue
			}
			input := b.asset(d)
			describe(input, d.Facets)
			inputs = append(inputs, input.URN)
			if ofModel && d.Facets.materialized() == "" { // What a model reads is a source if it is no model.
				input.Inputs = max(input.Inputs, catalog.InputsListed)
			}
		}
	}
	// Other tools fill in dates and the like for each run, so their SQL is no definition.
	if !r.isDbt() {
		sql = ""
	}
	for _, d := range outputs {
		output := b.asset(d)
		output.AddUpstream(slices.DeleteFunc(slices.Clone(inputs), func(input string) bool { return input == output.URN })...)
		switch {
		case hidden:
			output.Inputs = catalog.InputsHidden
		case inputs != nil || sql != "":
			output.Inputs = max(output.Inputs, catalog.InputsListed)
		}
		if r.ended("FAIL", "ABORT") == nil {
			describe(output, d.Facets)
			b.addWrite(output, r[0].Job.name, sql, d.Facets)
		}
	}
}

func (b *builder) addWrite(output *catalog.Asset, job name, sql string, f facets) {
	// One model has a job for each dbt command that builds it.
	if sql != "" {
		job = name{}
	}
	if b.writers[output.URN] == nil {
		b.writers[output.URN] = map[name]*write{}
	}
	before := cmp.Or(b.writers[output.URN][job], &write{})
	b.writers[output.URN][job] = &write{sql, f.replacesRows(), cmp.Or(f.ColumnLineage, before.columns)}
	output.Removed = f.Lifecycle.Change == "DROP"
	if output.Storage == catalog.StorageUnknown && f.replacesRows() {
		output.Storage = catalog.Stored
	}
}

func (f facets) materialized() string { return f.DbtModel.Config.Materialized }

func (f facets) isView() bool {
	return f.materialized() == "view" || strings.EqualFold(f.Type.Name, "view")
}

// replacesRows reports a write that leaves none of the older rows.
func (f facets) replacesRows() bool {
	return slices.Contains([]string{"view", "table", "seed", "materialized_view", "dynamic_table"}, f.materialized()) ||
		slices.Contains([]string{"CREATE", "OVERWRITE", "TRUNCATE"}, f.Lifecycle.Change)
}

func describe(a *catalog.Asset, f facets) {
	a.Description = cmp.Or(f.Documentation.Description, a.Description)
	switch {
	case f.isView():
		a.Storage = catalog.View
	case f.materialized() != "", strings.EqualFold(f.Type.Name, "table"):
		a.Storage = catalog.Stored
	}
	if f.Ownership.Owners != nil {
		a.Owners = nil
	}
	for _, owner := range f.Ownership.Owners {
		a.Owners = append(a.Owners, catalog.Owner{URN: urn.New("corpuser", owner.Name), Type: "TECHNICAL_OWNER"})
	}
	// With no catalog.json, dbt sends only the columns that its project mentions, and no types.
	typed := slices.ContainsFunc(f.Schema.Fields, func(f field) bool { return f.Type != "" })
	if typed {
		fields := flatten("", f.Schema.Fields)
		a.Schema = catalog.NewSchema(fields, time.Time{})
	}
}

func flatten(prefix string, fields []field) (flat []catalog.Field) {
	for _, f := range fields {
		own := catalog.NewField(prefix+f.Name, f.Type, true)
		own.Description = f.Description
		flat = append(append(flat, own), flatten(own.Path+".", f.Fields)...)
	}
	return flat
}

func (b *builder) addColumnLineage(a *catalog.Asset, writers map[name]*write) {
	a.ColumnLineageComplete = true
	for _, job := range slices.SortedFunc(maps.Keys(writers), func(a, b name) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}) {
		w := writers[job]
		if w.sql != "" {
			a.Definition = &catalog.Definition{SQL: w.sql, Partial: !w.whole || len(writers) > 1}
		}
		a.ColumnLineageComplete = a.ColumnLineageComplete && w.columns.isComplete(a.Schema)
		if w.columns == nil {
			continue
		}
		rows := w.columns.Dataset
		for _, column := range slices.Sorted(maps.Keys(w.columns.Fields)) {
			inputs := w.columns.Fields[column].Inputs
			a.ColumnLineage = append(a.ColumnLineage, catalog.ColumnLineage{
				Upstreams: b.fields(inputs), Downstreams: []string{urn.SchemaField(a.URN, column)},
			})
			rows = slices.Concat(rows, slices.DeleteFunc(slices.Clone(inputs), func(f inputField) bool { return !f.decidesRows() }))
		}
		if len(rows) > 0 {
			a.ColumnLineage = append(a.ColumnLineage, catalog.ColumnLineage{Upstreams: b.fields(rows)})
		}
	}
}

func (b *builder) fields(inputs []inputField) (urns []string) {
	for _, input := range inputs {
		urns = append(urns, urn.SchemaField(b.urn(input.name), input.Field))
	}
	return urns
}

func (f inputField) decidesRows() bool {
	for _, t := range f.Transformations {
		if t.Type == "INDIRECT" && t.Subtype != "CONDITIONAL" && t.Subtype != "WINDOW" {
			return true
		}
	}
	return false
}

// isComplete asks for every column, and for a sign that the producer reports filters and joins, as many do not.
func (c *columnLineage) isComplete(schema *catalog.Schema) bool {
	if c == nil || schema == nil {
		return false
	}
	indirect := len(c.Dataset) > 0
	for _, column := range schema.Columns {
		traced, listed := c.Fields[column]
		if !listed {
			return false
		}
		indirect = indirect || slices.ContainsFunc(traced.Inputs, inputField.decidesRows)
	}
	return indirect
}
