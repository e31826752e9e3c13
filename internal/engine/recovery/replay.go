package recovery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/sandbox"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func (x *Executor) evaluateReplay(ctx context.Context, f *plan.File, step plan.Step, held *run, p *replayParams) error {
	old, err := held.Parse()
	if err != nil {
		return err
	}
	if !slices.Equal(hazardsOf(old), step.Hazards) {
		return plan.Refusef("plan-changed", "what is known of the run's effects has changed")
	}
	spec, err := x.spec(ctx, f, old, p)
	if err != nil {
		return err
	}
	return errors.Join(spec.Validate(), sandbox.Check(spec.Image))
}

// spec returns what to run, having checked that it is what was planned.
func (x *Executor) spec(ctx context.Context, f *plan.File, old *receipt.Receipt, p *replayParams) (spec sandbox.Spec, err error) {
	s, err := p.setup(f)
	if err != nil {
		return spec, err
	}
	id := sha256.Sum256([]byte(f.Plan.ID() + old.ID()))
	spec = sandbox.Spec{Inputs: s.Dir, Limits: p.Limits.sandbox(), StateDir: x.StateDir, ID: fmt.Sprintf("replay-%x", id[:8]), Debug: x.Debug}
	spec.Image, err = sandbox.Resolve(ctx, s.Source)
	switch {
	case errors.Is(err, sandbox.ErrImageChanged):
		return spec, plan.Refusef("image-changed", "%v", err)
	case err != nil:
		return spec, err
	case spec.Image.Digest != p.Image:
		return spec, plan.Refusef("image-changed", "the image is now %s and not %s", spec.Image.Digest, p.Image)
	}
	for _, text := range p.Endpoints {
		endpoint, err := sandbox.ParseEndpoint(text)
		if err != nil {
			return spec, err
		}
		spec.Endpoints = append(spec.Endpoints, endpoint)
	}
	for _, variable := range s.Env {
		if !strings.Contains(variable, "=") {
			value, set := os.LookupEnv(variable)
			if !set {
				return spec, fmt.Errorf("the replay takes %s from your environment, and it is not set", variable)
			}
			variable += "=" + value
		}
		spec.Env = append(spec.Env, variable)
	}
	return spec, x.checkInputs(s, old)
}

func (x *Executor) checkInputs(s setup, old *receipt.Receipt) error {
	inputs, err := readInputs(s.Dir, newOriginal(old, x.Key))
	if isRefusal(err) || err == nil && !slices.Equal(inputs, s.Inputs) {
		return plan.Refusef("input-changed", "the files in %s have changed", s.Dir)
	}
	return err
}

func (x *Executor) replay(ctx context.Context, f *plan.File, step plan.Step, p *replayParams, again bool) (*plan.Result, error) {
	if again && len(step.Hazards) > 0 && len(p.Endpoints) > 0 {
		return nil, plan.Refusef("interrupted", "an earlier attempt was cut short and may have had its effects; check them, then make a new plan")
	}
	held, err := x.find(ctx, step.Subject)
	if err != nil {
		return nil, err
	}
	old, err := held.Parse()
	if err != nil {
		return nil, err
	}
	spec, err := x.spec(ctx, f, old, p)
	if err != nil {
		return nil, err
	}
	// The spans keep their content, in memory only, until the runs are compared.
	var spans []ptrace.Traces
	started := time.Now()
	report, err := sandbox.Run(ctx, spec, func(request []byte) error {
		traces, err := tracefile.DecodeProto(request)
		spans = append(spans, traces)
		return err
	})
	if errors.Is(err, sandbox.ErrImageChanged) {
		return nil, plan.Refusef("image-changed", "%v", err)
	}
	if err != nil {
		return nil, err
	}
	entries, next, err := x.successor(ctx, held, old.Header().Agent, spans, started)
	if report.Ended != sandbox.Exited || report.ExitCode != 0 {
		err = plan.Refusef("replay-failed", "the agent ended as %s with status %d; apply --show-output shows what it prints", report.Ended, report.ExitCode)
	}
	// The inputs could have changed before they were copied. The setup has been read once.
	s, _ := p.setup(f)
	err = cmp.Or(err, x.checkInputs(s, old))
	result := &plan.Result{Status: plan.Failed}
	if refusal, ok := errors.AsType[*plan.Refusal](err); ok {
		result.Refusal = refusal
	} else if err != nil {
		return nil, err
	} else {
		result = supersede(step.Subject, next.ID(), x.compare(old, next, spans))
	}
	// Whatever ran gets its receipts, whether or not it can succeed anything.
	result.Entries = entries
	result.Items = append(result.Items, attestation(report))
	return result, nil
}

// successor compiles a replay's spans, and picks the run that replaces the old.
func (x *Executor) successor(ctx context.Context, old *run, agent string, spans []ptrace.Traces, started time.Time) ([]*ledger.Entry, *receipt.Receipt, error) {
	var facts []compiler.Fact
	for _, traces := range spans {
		reduced, _ := x.Sealer.Compiler.Reduce(traces)
		facts = append(facts, reduced...)
	}
	entries, refusals, err := x.Sealer.Prepare(ctx, facts)
	switch {
	case errors.Is(err, ingest.ErrTraceKnown):
		return nil, nil, plan.Refusef("replay-failed", "the agent used the id of an earlier trace; it must start a new one")
	case err != nil:
		return nil, nil, err
	case len(refusals) > 0:
		return entries, nil, plan.Refusef("replay-failed", "a run was refused: %s", refusals[0])
	}
	var candidates []*receipt.Receipt
	for _, entry := range entries {
		if len(entries) == 1 || entry.Receipt().Header().Agent == agent {
			candidates = append(candidates, entry.Receipt())
		}
	}
	if len(candidates) != 1 {
		return entries, nil, plan.Refusef("replay-failed",
			"the agent reported %d runs and not one; it must export OTLP to OTEL_EXPORTER_OTLP_ENDPOINT and flush before it exits", len(entries))
	}
	// A run that claimed a later time would escape the changes in between.
	const skew = 2 * time.Second
	if h := candidates[0].Header(); h.Started.Before(started.Add(-skew)) || h.Ended.After(time.Now().Add(skew)) {
		return nil, nil, plan.Refusef("replay-failed", "the agent's spans claim a time at which it was not running")
	}
	// It is not in the ledger yet, so it is assessed as if it came last.
	next, err := x.assess(ctx, &ledger.Record{Seq: math.MaxInt64, ID: candidates[0].ID(), Recorded: time.Now(), Body: candidates[0].Bytes()})
	if err != nil {
		return entries, candidates[0], err
	}
	return entries, candidates[0], old.canSucceed(next)
}

// attestation is what the host saw. Nothing in it comes from the container.
func attestation(report sandbox.Report) dbom.Item {
	connections := map[string]int{}
	for port, n := range report.Connections {
		connections[fmt.Sprint(port)] = n
	}
	return dbom.Item{Type: "isolation", Name: report.Runtime, Extra: statement.Members(map[string]any{
		"exit": report.Ended, "exit_code": report.ExitCode, "observed": report.Isolation, "connections": connections,
	})}
}
