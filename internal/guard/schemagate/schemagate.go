// Package schemagate judges a migration before it runs. A change that is held
// becomes a review, which ends in one of three ways: the block is upheld, it is
// overridden with a reason, or a migration in two phases is run in its place.
package schemagate

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/sql/migrate"
)

// MaxBytes bounds the SQL of one proposal.
const MaxBytes = 16 << 20

// A Gate judges proposals, and executes the plans that it makes for them.
type Gate struct {
	*gate.Gate
	// Resolver is nil if there is no catalog.
	Resolver *catalog.Resolver
	Plans    *plan.Service
	// Marker is nil if nothing is to be written back.
	Marker Marker
	Impact impact.Settings
	// Database returns the one that the operator has bound to a dataset.
	Database func(dataset string) (migrate.Database, error)
}

// A Proposal is SQL that someone wants to run.
type Proposal struct {
	SQL string
	// Platform is DataHub's name for the database system, or empty.
	Platform  string
	Requester string
	// Authenticated is who was shown to be asking. Requester is only a claim.
	Authenticated string
	// Batch is shared by files that run one after another, and may be nil.
	Batch *Batch
}

// Why a proposal cannot be judged.
var (
	ErrNoCatalog = errors.New("there is no catalog to look tables up in; give --catalog FILE or --datahub URL")
	ErrTooLarge  = fmt.Errorf("it is larger than %d MiB; keep bulk data out of migrations", MaxBytes>>20)
)

var platformName = lazy.Regexp(`^[a-z0-9_.-]{0,64}$`)

func (p *Proposal) normalize() error {
	p.Platform = strings.ToLower(strings.TrimPrefix(strings.TrimSpace(p.Platform), "urn:li:dataPlatform:"))
	if usual, renamed := map[string]string{"postgresql": "postgres", "pg": "postgres", "sqlserver": "mssql", "tsql": "mssql"}[p.Platform]; renamed {
		p.Platform = usual
	}
	switch {
	case !platformName.MatchString(p.Platform):
		return errors.New("the platform must be one of DataHub's, such as postgres, mysql, snowflake, bigquery or mssql")
	case strings.TrimSpace(p.SQL) == "":
		return errors.New("it is empty, and so there is nothing to judge")
	case len(p.SQL) > MaxBytes:
		return ErrTooLarge
	}
	return nil
}

// proposalDigest names a proposal by its platform and the keyed commitment to its SQL.
func proposalDigest(platform, commitment string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(platform+" "+commitment)))
}

// Judge gives a verdict, records it, and opens a review if the change needs one.
// What DataHub is to be told is left for [Gate.Queues].
func (g *Gate) Judge(ctx context.Context, p Proposal) (*Report, error) {
	if err := p.normalize(); err != nil {
		return nil, err
	}
	if g.Resolver == nil {
		return nil, ErrNoCatalog
	}
	return g.conclude(ctx, g.assessSQL(ctx, p), p)
}

// conclude records the verdict on a proposal, and brings its review up to date.
func (g *Gate) conclude(ctx context.Context, a *assessment, p Proposal) (*Report, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	keys, err := g.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	var held plan.File
	shared := a.params(p.Platform, held.Hold(keys.Commitment, p.SQL))
	report := a.report(shared.proposal())
	report.Shadow = g.Shadow

	// A verdict given during an outage of the catalog opens no review.
	enforced := !g.Shadow && a.outage == nil
	r := new(review)
	if enforced && a.decision.Verdict != gate.Deny {
		if r, err = g.open(ctx, a, p, shared, report); err != nil {
			return nil, err
		}
	}
	report.Passes = g.Shadow || a.outage == nil && (!a.decision.Verdict.Blocks() || report.State == Overridden)
	report.Receipt, err = g.Record(ctx, a.request, a.decision, gate.Details{Content: []byte(p.SQL), Plan: report.Plan, Score: report.Score, Authenticated: p.Authenticated})
	if err != nil || !enforced {
		return report, err
	}
	return report, addProposalPlans(ctx, g.Ledger, r.ties(shared.proposal(), report.Receipt), g.pending(a, r, shared.proposal(), report.Receipt))
}
