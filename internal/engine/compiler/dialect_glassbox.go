package compiler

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

func readGlassBox(s *span, d *draft) {
	if !s.has(glassboxRun, glassboxRunStatus, glassboxActionStatus) {
		return
	}
	switch s.text(glassboxRunStatus, glassboxActionStatus) {
	case "SUCCEEDED", "ABSTAINED", "":
	case "FAILED", "BLOCKED", "CANCELLED": //nolint:misspell // GlassBox spells it so.
		d.status = statusError
	default:
		d.status = statusUnknown
	}
	if s.has(glassboxRunStatus) {
		d.claim(kindAgent)
		fill(&d.name, s.text(genaiAgent, glassboxAgent))
	}
	switch effect := s.text(glassboxEffect); effect {
	case "READ_ONLY":
		d.effect = "read"
	case "UNKNOWN_EFFECT":
	default:
		d.effect = d.oneOf(effect, effects)
	}
	d.stated[statedInput] = d.digest(s.value(glassboxActionInput), glassboxEncoding)
	d.stated[statedOutput] = d.digest(s.value(glassboxActionOutput, glassboxOutput), glassboxEncoding)
	for _, event := range s.Events {
		if event.Name == "glassbox.evidence.observed" {
			readGlassBoxEvidence(event.Attributes, d)
		}
	}
}

func readGlassBoxEvidence(event otlpwire.Attributes, d *draft) {
	text := func(name string) string { return member(event, name).text() }
	found, ok := parseAsset(text("glassbox.datahub.schema_field_urn"))
	if !ok {
		found, ok = parseAsset(text("glassbox.datahub.urn"))
	}
	state := text("glassbox.evidence.state")
	if !ok || state == "UNKNOWN" {
		d.gaps |= gapUnnamedDependency
		if !ok {
			return
		}
		state = stateInferred
	}
	dep := draftDependency{
		dependency: dependency{
			urn: found.urn, columns: found.columns(), via: viaRecorded,
			state: cmp.Or(d.oneOf(state, states), stateInferred),
			role:  d.oneOf(strings.ReplaceAll(text("glassbox.evidence.role"), "_", "-"), roles),
		},
		digest: d.digest(member(event, "glassbox.evidence.representation_digest"), glassboxEncoding),
	}
	if source, err := hex.DecodeString(text("glassbox.evidence.source_span_id")); err == nil && len(source) == len(dep.span) {
		dep.span = [8]byte(source)
	}
	d.dependencies = append(d.dependencies, dep)
}
