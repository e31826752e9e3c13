package recovery

import (
	"context"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A linker finds the successors for a request, and compares them with the old runs.
type linker struct {
	*Executor
	// named is the request's one successor, or empty to go by refs.
	named string
	// spans are by the id of their trace.
	spans map[string][]ptrace.Traces
	// latest has, by agent and refs, the last run that can be a successor, or nil.
	latest map[string]*run
}

func (x *Executor) newLinker(request Request) *linker {
	return &linker{Executor: x, named: request.Link, spans: byTrace(request.Spans), latest: map[string]*run{}}
}

func (k *linker) plan(ctx context.Context, old *run) (successor string, c *comparison, err error) {
	was, err := old.Parse()
	if err != nil {
		return "", nil, err
	}
	next, err := k.successorOf(ctx, was)
	if err != nil {
		return "", nil, err
	}
	if err := old.canSucceed(next); err != nil {
		return "", nil, err
	}
	is, err := next.Parse()
	if err != nil {
		return "", nil, err
	}
	return next.ID, k.compare(was, is, k.spans[is.Header().TraceID]), nil
}

func (k *linker) successorOf(ctx context.Context, old *receipt.Receipt) (*run, error) {
	if k.named != "" {
		return k.find(ctx, k.named)
	}
	h := old.Header()
	if len(h.Refs) == 0 {
		return nil, plan.Refusef("no-successor", "it has no ref, which the application sets as dbom.ref; name its successor with --link")
	}
	key := strings.Join(h.Refs, " ") + "\n" + h.Agent
	if _, known := k.latest[key]; !known {
		latest, err := k.latestLike(ctx, h)
		if err != nil {
			return nil, err
		}
		k.latest[key] = latest
	}
	none := plan.Refusef("no-successor", "no later run of the same agent with the same refs is whole, succeeded and is unaffected")
	if k.latest[key] == nil {
		return nil, none
	}
	next, err := k.latest[key].Parse()
	if err != nil {
		return nil, err
	}
	if !next.Header().Started.After(h.Started) {
		return nil, none
	}
	return k.latest[key], nil
}

// latestLike asks for the agent and for every ref. Otherwise a refund could be superseded
// by the same customer's next order, or by the run that shipped this one.
func (k *linker) latestLike(ctx context.Context, old dbom.Header) (latest *run, err error) {
	var records []*ledger.Record
	headers := map[string]dbom.Header{}
	for record, err := range k.Sealer.Ledger.Records(ctx, ledger.Filter{Kind: dbom.KindRun, Ref: old.Refs[0]}) {
		if err != nil {
			return nil, err
		}
		parsed, err := record.Parse()
		if err != nil {
			return nil, err
		}
		h := parsed.Header()
		lacksRef := slices.ContainsFunc(old.Refs, func(ref string) bool { return !slices.Contains(h.Refs, ref) })
		if h.Agent == old.Agent && !lacksRef {
			records = append(records, record)
			headers[record.ID] = h
		}
	}
	runs, err := k.assessAll(ctx, records)
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		candidate, h := runs[record.ID], headers[record.ID]
		if candidate.canBeSuccessor(h) == nil && (latest == nil || !h.Started.Before(headers[latest.ID].Started)) {
			latest = candidate
		}
	}
	return latest, nil
}

// byTrace splits spans, so that comparing two runs does not search those of all others.
func byTrace(requests []ptrace.Traces) map[string][]ptrace.Traces {
	split := map[string][]ptrace.Traces{}
	for _, request := range requests {
		for _, resource := range request.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for trace, part := range splitScope(resource, scope) {
					split[trace] = append(split[trace], part)
				}
			}
		}
	}
	return split
}

func splitScope(resource ptrace.ResourceSpans, scope ptrace.ScopeSpans) map[string]ptrace.Traces {
	parts := map[string]ptrace.Traces{}
	for _, span := range scope.Spans().All() {
		trace := span.TraceID().String()
		if _, started := parts[trace]; !started {
			parts[trace] = ptrace.NewTraces()
			ownResource := parts[trace].ResourceSpans().AppendEmpty()
			resource.Resource().CopyTo(ownResource.Resource())
			ownResource.SetSchemaUrl(resource.SchemaUrl())
			ownScope := ownResource.ScopeSpans().AppendEmpty()
			scope.Scope().CopyTo(ownScope.Scope())
			ownScope.SetSchemaUrl(scope.SchemaUrl())
		}
		span.CopyTo(parts[trace].ResourceSpans().At(0).ScopeSpans().At(0).Spans().AppendEmpty())
	}
	return parts
}
