package dialect

import (
	"cmp"
	"encoding/hex"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// The GlassBox runtime, whose spans otherwise follow the GenAI conventions.
var (
	glassboxRun          = attribute("glassbox.run.id")
	glassboxRunStatus    = attribute("glassbox.run.status")
	glassboxOutput       = attribute("glassbox.output.digest")
	glassboxEffect       = attribute("glassbox.action.effect")
	glassboxActionStatus = attribute("glassbox.action.status")
	glassboxActionInput  = attribute("glassbox.action.input_digest")
	glassboxActionOutput = attribute("glassbox.action.output_digest")
	glassboxAgent        = attribute("gen_ai.agent.id")
)

// GlassBox digests have no salt, so they are committed again like any value.
const glassboxEncoding = "glassbox.runtime.value.v1"

func readGlassBox(s *span, d *Draft) {
	if !s.has(glassboxRun, glassboxRunStatus, glassboxActionStatus) {
		return
	}
	switch s.text(glassboxRunStatus, glassboxActionStatus) {
	case "SUCCEEDED", "ABSTAINED", "":
	case "FAILED", "BLOCKED", "CANCELLED": //nolint:misspell // GlassBox spells it so.
		d.Status = StatusError
	default:
		d.Status = StatusUnknown
	}
	if s.has(glassboxRunStatus) {
		d.claim(KindAgent)
		fill(&d.Name, s.text(genaiAgent, glassboxAgent))
	}
	switch effect := s.text(glassboxEffect); effect {
	case "READ_ONLY":
		d.Effect = "read"
	case "UNKNOWN_EFFECT":
	default:
		d.Effect = d.oneOf(effect, Effects)
	}
	d.Stated[StatedInput] = d.digest(s.value(glassboxActionInput), glassboxEncoding)
	d.Stated[StatedOutput] = d.digest(s.value(glassboxActionOutput, glassboxOutput), glassboxEncoding)
	for _, event := range s.Events {
		if event.Name == "glassbox.evidence.observed" {
			readGlassBoxEvidence(event.Attributes, d)
		}
	}
}

func readGlassBoxEvidence(event otlpwire.Attributes, d *Draft) {
	text := func(name string) string { return member(event, name).Str() }
	found, ok := ParseAsset(text("glassbox.datahub.schema_field_urn"))
	if !ok {
		found, ok = ParseAsset(text("glassbox.datahub.urn"))
	}
	state := text("glassbox.evidence.state")
	if !ok || state == "UNKNOWN" {
		d.Gaps |= GapUnnamedDependency
		if !ok {
			return
		}
		state = StateInferred
	}
	dep := Dependency{
		URN: found.URN, Columns: found.Columns(), Via: ViaRecorded,
		State:  cmp.Or(d.oneOf(state, States), StateInferred),
		Role:   d.oneOf(strings.ReplaceAll(text("glassbox.evidence.role"), "_", "-"), roles),
		Digest: d.digest(member(event, "glassbox.evidence.representation_digest"), glassboxEncoding),
	}
	if source, err := hex.DecodeString(text("glassbox.evidence.source_span_id")); err == nil && len(source) == len(dep.Span) {
		dep.Span = [8]byte(source)
	}
	d.Dependencies = append(d.Dependencies, dep)
}
