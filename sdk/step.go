package sdk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

// eventsPerSpan is half of OpenTelemetry's default limit, which leaves room for
// the application's own events.
const eventsPerSpan = 64

// A Step is an agent or a call under way. It is safe for concurrent use, and
// every method of a nil Step does nothing.
type Step struct {
	recorder *Recorder
	tracer   trace.Tracer
	ctx      context.Context
	span     trace.Span
	// recorded is false if the span will never be exported.
	recorded bool
	isAgent  bool
	agent    Agent
	// outer is the step around this one, or nil.
	outer *Step
	// run is the outermost agent around the step, which can be the step itself, or nil.
	run  *Step
	call *call
	// provider is set for the outermost agent of a run, if a [TracerProvider] records it.
	provider *TracerProvider

	mu    sync.Mutex
	ended bool
	// evidence is what the application stated, and found what was read from SQL.
	evidence, found []dependency
	seen            map[string]bool
	evaluations     []Evaluation
	// documents is nil until the application has listed them.
	documents []Document
}

type stepKey struct{}

// Current returns the innermost step of a context, or nil. It lets the code that
// touches data state its evidence without being handed the step.
func Current(ctx context.Context) *Step {
	step, _ := ctx.Value(stepKey{}).(*Step)
	return step
}

// openRun returns the outermost agent of a context, unless that has ended.
func openRun(ctx context.Context) *Step {
	step := Current(ctx)
	if step == nil || step.run == nil {
		return nil
	}
	step.run.mu.Lock()
	defer step.run.mu.Unlock()
	if step.run.ended {
		return nil
	}
	return step.run
}

// TraceID returns the id of the step's trace, in hex, for a later run's [Agent.Follows].
func (s *Step) TraceID() string {
	if s == nil {
		return ""
	}
	return s.span.SpanContext().TraceID().String()
}

// Usage is what a provider reports about a model call.
type Usage struct {
	// ResponseModel is the model that answered. ResponseID lets a call that another
	// instrumentation also reports be counted once.
	ResponseModel, ResponseID string
	InputTokens, OutputTokens int64
}

// Usage records the provider's report on a model call.
func (s *Step) Usage(usage Usage) {
	attributes := texts("gen_ai.response.model", usage.ResponseModel, "gen_ai.response.id", usage.ResponseID)
	if usage.InputTokens > 0 {
		attributes = append(attributes, attribute.Int64("gen_ai.usage.input_tokens", usage.InputTokens))
	}
	if usage.OutputTokens > 0 {
		attributes = append(attributes, attribute.Int64("gen_ai.usage.output_tokens", usage.OutputTokens))
	}
	s.update(func() { s.span.SetAttributes(attributes...) })
}

// An Evaluation is the result of a check. All of it is copied into the receipt.
type Evaluation struct {
	Name string
	// Score is nil for a check that has none.
	Score *float64
	// Label is a short class, such as "pass".
	Label string
}

// Evaluation records the result of a check on the step.
func (s *Step) Evaluation(evaluation Evaluation) {
	if evaluation.Score != nil {
		evaluation.Score = new(*evaluation.Score)
	}
	s.update(func() { s.evaluations = append(s.evaluations, evaluation) })
}

func (e Evaluation) event() event {
	attributes := texts("gen_ai.evaluation.name", e.Name, "gen_ai.evaluation.score.label", e.Label)
	if e.Score != nil {
		attributes = append(attributes, attribute.Float64("gen_ai.evaluation.score.value", *e.Score))
	}
	return event{name: "gen_ai.evaluation.result", attributes: attributes}
}

// update runs change under the lock, if the step can still take it.
func (s *Step) update(change func()) {
	if s == nil || !s.recorded {
		return
	}
	s.mu.Lock()
	ended := s.ended
	if !ended {
		change()
	}
	s.mu.Unlock()
	if ended {
		s.recorder.warn(s.ctx, &s.recorder.afterEnd, "something was recorded on a step that has ended, and is not in its receipt; record it before End")
	}
}

// End commits the step's output and ends its span. If err is not nil the step
// has failed, and an empty output is left out. Only the error's type is recorded,
// or what its ErrorType method returns.
//
// It returns [ErrNotRecorded] if the step was not sampled. With a [TracerProvider], the
// End of a run also waits up to 30 seconds for the exporter, and returns that error if any
// of the run's spans was not exported. Check it before you act on the run's decision.
//
// Only the first End counts, so a deferred one with an error covers panics and
// early returns.
func (s *Step) End(output string, err error) error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	again := s.ended
	s.ended = true
	s.mu.Unlock()
	if again {
		return nil
	}
	if !s.recorded {
		finish(s.span, err)
		return errNotSampled
	}
	if err == nil || output != "" {
		s.commit(output, dbom.LabelOutput)
		if s.isAgent {
			s.commit(output, dbom.LabelText)
		}
	}
	s.addDocuments()
	s.addEvents(s.allEvidence(output), err)
	finish(s.span, err)
	if s.provider == nil {
		return nil
	}
	return s.provider.deliver(s.ctx, s.span.SpanContext().TraceID())
}

func finish(span trace.Span, err error) {
	if err != nil {
		span.SetAttributes(attribute.String("error.type", errorType(err)))
		span.SetStatus(codes.Error, "")
	}
	span.End()
}

func errorType(err error) string {
	var typed interface{ ErrorType() string }
	if errors.As(err, &typed) {
		return typed.ErrorType()
	}
	return fmt.Sprintf("%T", err)
}

type event struct {
	name       string
	attributes []attribute.KeyValue
	keyed      bool
}

// An eventGroup holds the events that can share a span, which names one database.
type eventGroup struct {
	database Database
	events   []event
	// keyed is set if an event has keyed digests.
	keyed bool
}

// addEvents puts what it can on the step's own span, and the rest on children.
func (s *Step) addEvents(evidence []dependency, err error) {
	own := &eventGroup{}
	if i := slices.IndexFunc(evidence, func(e dependency) bool { return e.Table != "" }); i >= 0 {
		own.database = evidence[i].Database
	}
	var others []*eventGroup
	open := map[Database]*eventGroup{}
	place := func(e event, database Database, fitsOwn bool) {
		to := own
		if !fitsOwn || len(own.events) == eventsPerSpan {
			to = open[database]
			if to == nil || len(to.events) == eventsPerSpan {
				to = &eventGroup{database: database}
				open[database] = to
				others = append(others, to)
			}
		}
		to.events = append(to.events, e)
		to.keyed = to.keyed || e.keyed
	}
	for _, e := range s.evaluations {
		place(e.event(), Database{}, true)
	}
	for _, e := range evidence {
		// When two spans report one call, the caller's evidence wins. What the
		// caller only inferred must not replace what the callee observed.
		place(e.event(), e.Database, e.State != StateInferred && (e.Table == "" || e.Database == own.database))
	}
	s.write(own, s.span)
	for _, other := range others {
		_, span := s.tracer.Start(s.ctx, "dbom.evidence")
		s.write(other, span)
		finish(span, err)
	}
}

func (s *Step) write(g *eventGroup, span trace.Span) {
	span.SetAttributes(g.database.attributes()...)
	if g.keyed {
		span.SetAttributes(s.recorder.keyID())
	}
	for _, e := range g.events {
		span.AddEvent(e.name, trace.WithAttributes(e.attributes...))
	}
}
