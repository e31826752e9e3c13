package review

import (
	"context"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/recovery"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// catalogTimeout keeps a slow catalog from holding a review back.
const catalogTimeout = 10 * time.Second

// Evidence is what an approver is shown besides the steps. At most one of Schema, Rights
// and Recovery is set.
type Evidence struct {
	Schema   *schemagate.Inspection
	Rights   *rights.Report
	Recovery *Selection
	// Gathering is set, in place of Recovery, while a large one's decisions are being read.
	Gathering bool
	// Assets are those that the plan acts on and a catalog describes.
	Assets []Asset
	// Questions ask which past decisions the plan would affect, if it has yet to run. Their
	// answers take long.
	Questions []query.WhatIfRequest

	hits []gate.Hit
}

// An Asset is what a catalog says about one.
type Asset struct {
	URN string
	// ColumnLabels are those of any of its columns.
	Owners, Labels, ColumnLabels []string
	// Consumers is nil if they were not counted.
	Consumers          *int
	Dashboards, Models []string
	// Paths lead to some of its consumers.
	Paths [][]string
}

// Evidence gathers what an approver of a plan is shown. It changes nothing.
func (s *Service) Evidence(ctx context.Context, r *plan.Record) (*Evidence, error) {
	e := new(Evidence)
	undecided := r.Run == nil && r.State != plan.Rejected && r.State != plan.Superseded
	switch r.Plan.Kind {
	case recovery.Kind:
		return e, s.addRecovery(ctx, e, r)
	case schemagate.Kind:
		return e, s.addSchema(ctx, e, r, undecided)
	case rights.Kind:
		return e, s.addRights(ctx, e, r, undecided)
	}
	e.Assets = s.describe(ctx, r.Plan.Steps[0].Subject)
	return e, s.addMessages(ctx, e, r)
}

// addMessages gives each hit in the plan's verdict the message that its rule has now.
func (s *Service) addMessages(ctx context.Context, e *Evidence, r *plan.Record) error {
	g := s.SchemaGate()
	if g == nil {
		return nil
	}
	soonAfter := ledger.Filter{Kind: dbom.KindVerdict, From: r.Created.Add(-time.Second), Until: r.Created.Add(10 * time.Second)}
	for record, err := range s.plans.Ledger.Records(ctx, soonAfter) {
		if err != nil {
			return err
		}
		verdict, err := record.Parse()
		if err != nil || statement.ReadVerdict(verdict.Header()).Plan != r.ID {
			continue
		}
		if replay, err := g.Policy.Replay(verdict); err == nil { // Without it, rules are shown by name.
			e.hits = replay.Decision.Hits
		}
		break
	}
	return nil
}

// Message returns what a rule says about a target, or about any if that is "". It is empty
// if that takes facts which no receipt holds.
func (e *Evidence) Message(rule, target string) string {
	for _, hit := range e.hits {
		if hit.Rule == rule && !hit.Undecided && (target == "" || hit.Target == target) {
			return hit.Message
		}
	}
	return ""
}

// SchemaGate returns nil if its settings are wrong.
func (s *Service) SchemaGate() *schemagate.Gate {
	g, _ := s.plans.Executors[schemagate.Kind].(*schemagate.Gate)
	return g
}

func (s *Service) addSchema(ctx context.Context, e *Evidence, r *plan.Record, undecided bool) (err error) {
	g := s.SchemaGate()
	if g == nil {
		return nil
	}
	if e.Schema, err = g.Inspect(ctx, r); err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	for _, table := range e.Schema.Tables {
		asset := assetOf(table)
		asset.Paths = g.Paths(asking, table)
		e.Assets = append(e.Assets, asset)
	}
	if !undecided {
		return nil
	}
	for _, changes := range e.Schema.Supposed {
		e.Questions = append(e.Questions, query.WhatIfRequest{Planned: changes})
	}
	return nil
}

func (s *Service) addRights(ctx context.Context, e *Evidence, r *plan.Record, undecided bool) error {
	in, err := rights.Inspect(r.File)
	if err != nil {
		return nil //nolint:nilerr // Its steps say that they cannot be shown, and why.
	}
	if e.Rights, err = rights.NewReport(ctx, s.plans, r); err != nil {
		return err
	}
	var assets []string
	for _, a := range e.Rights.Assets {
		assets = append(assets, a.URN)
	}
	e.Assets = s.describe(ctx, assets...)
	if err := s.addMessages(ctx, e, r); err != nil {
		return err
	}
	if !undecided || in.Question == nil {
		return nil
	}
	e.Questions = []query.WhatIfRequest{{Planned: in.Question.Changes, Downstream: in.Question.Downstream}}
	return nil
}

// describe leaves out what the catalog lacks or does not give in time.
func (s *Service) describe(ctx context.Context, urns ...string) (assets []Asset) {
	var targets []gate.Target
	for _, each := range urns {
		if urn.Valid(each) {
			targets = append(targets, gate.Target{URN: each})
		}
	}
	_ = (&gate.Gate{Catalog: s.read.Catalog, Timeout: catalogTimeout}).Describe(ctx, targets) // The facts then stay unknown.
	for _, target := range targets {
		if exists, _ := gate.Get[bool](target.Facts, "asset.exists"); exists {
			assets = append(assets, assetOf(target))
		}
	}
	return assets
}

func assetOf(t gate.Target) Asset {
	list := func(fact string) []string {
		names, _ := gate.Get[[]string](t.Facts, fact)
		return names
	}
	a := Asset{
		URN: t.URN, Labels: list("asset.labels"), ColumnLabels: list("asset.column_labels"),
		Dashboards: list("lineage.dashboards"), Models: list("lineage.production_models"),
	}
	for _, owner := range list("asset.owners") {
		a.Owners = append(a.Owners, gate.Name(owner))
	}
	if total, known := gate.Get[int](t.Facts, "lineage.total"); known {
		a.Consumers = &total
	}
	return a
}
