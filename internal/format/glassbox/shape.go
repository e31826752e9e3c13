package glassbox

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

// A shape returns "" for a value that fits, and otherwise the path to the fault
// and the rule. The shapes are written out because JSON Schema libraries link
// the network stack.
type shape = func(strictjson.Value) string

// An object has exactly these members.
type object map[string]shape

func (o object) check(v strictjson.Value) string {
	count := 0
	for quoted, value := range v.Members() {
		member := quoted.Text()
		if o[member] == nil {
			return fmt.Sprintf(" has the unknown member %.64q", member)
		}
		if problem := o[member](value); problem != "" {
			return "." + member + problem
		}
		count++
	}
	if count == len(o) {
		return ""
	}
	return " must be an object with " + strings.Join(slices.Sorted(maps.Keys(o)), ", ")
}

func unless(fits bool, want string) string {
	if fits {
		return ""
	}
	return " must be " + want
}

func listOf(each shape) shape {
	return func(v strictjson.Value) string {
		i := 0
		for element := range v.Elements() {
			if problem := each(element); problem != "" {
				return fmt.Sprintf("[%d]%s", i, problem)
			}
			i++
		}
		return unless(v.IsArray(), "an array")
	}
}

func isNull(v strictjson.Value) bool { return string(v) == "null" }

func nullOr(other shape) shape {
	return func(v strictjson.Value) string {
		if isNull(v) {
			return ""
		}
		return other(v)
	}
}

func oneOf(words ...string) shape {
	want := strings.Join(words, " or ")
	return func(v strictjson.Value) string { return unless(slices.Contains(words, v.Text()), want) }
}

func hexDigits(size int) shape {
	want := fmt.Sprintf("%d lower-case hex digits", 2*size)
	return func(v strictjson.Value) string { return unless(v.Hex(make([]byte, size)), want) }
}

func base64URL(size int) shape {
	want := fmt.Sprintf("%d bytes in canonical unpadded base64url", size)
	return func(v strictjson.Value) string { return unless(len(decodeBase64(v)) == size, want) }
}

func text(v strictjson.Value) string { return unless(v.IsString(), "a string") }
func name(v strictjson.Value) string { return unless(v.Text() != "", "a string that is not empty") }

func boolean(v strictjson.Value) string {
	return unless(string(v) == "true" || string(v) == "false", "true or false")
}

func fraction(v strictjson.Value) string {
	f, err := strconv.ParseFloat(string(v), 64)
	return unless(err == nil && f >= 0 && f <= 1, "a number from 0 to 1")
}

func timestamp(v strictjson.Value) string {
	_, ok := parseTime(v)
	return unless(ok, "an RFC 3339 time")
}

var timeSyntax = lazy.Regexp(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

func parseTime(v strictjson.Value) (time.Time, bool) {
	spelling := strings.ToUpper(v.Text())
	t, err := time.Parse(time.RFC3339Nano, spelling)
	return t, err == nil && timeSyntax.MatchString(spelling)
}

var extensionName = lazy.Regexp(`^[a-z][a-z0-9]*([._-][a-z0-9]+)+$`)

func extensions(v strictjson.Value) string {
	for member := range v.Members() {
		if !extensionName.MatchString(member.Text()) {
			return fmt.Sprintf(" has the member %.64q, which lacks a namespace", member.Text())
		}
	}
	return unless(v.IsObject(), "an object")
}

var (
	optional  = nullOr(text)
	digest    = object{"algorithm": oneOf("sha256"), "value": hexDigits(32)}.check
	component = object{"id": name, "version": optional, "datahub_urn": optional, "source_digest": nullOr(digest)}.check
	observers = []string{"OTEL_SPAN", "TOOL_RESULT", "SDK_EVENT"}
)

var evidenceMembers = object{
	"evidence_id": name, "entity_type": name, "datahub_urn": optional, "schema_field_urn": optional,
	"state":          oneOf("OBSERVED", "DECLARED", "INFERRED", "UNKNOWN"),
	"role":           oneOf("INPUT", "REFERENCE", "CONSTRAINT", "POLICY", "MEMORY", "OUTPUT_TARGET"),
	"source_span_id": nullOr(hexDigits(8)), "representation_digest": nullOr(digest), "observed_at": nullOr(timestamp),
	"redaction": object{"status": oneOf("NOT_CAPTURED", "REDACTED", "DIGEST_ONLY", "CLEAR"), "policy_id": name, "reason": optional}.check,
	"provenance": object{
		"capture_method": oneOf(append([]string{"OWNER_DECLARATION", "QUERY_PARSE", "LINEAGE_TRAVERSAL", "CONFIGURATION", "UNAVAILABLE"}, observers...)...),
		"rule_id":        optional, "confidence": nullOr(fraction),
	}.check,
}

func evidence(v strictjson.Value) string {
	if problem := evidenceMembers.check(v); problem != "" {
		return problem
	}
	switch provenance := v.Get("provenance"); v.Get("state").Text() {
	case "OBSERVED":
		seen := !isNull(v.Get("source_span_id")) && !isNull(v.Get("observed_at")) && slices.Contains(observers, provenance.Get("capture_method").Text())
		return unless(seen, "backed by a span, a time and a method of observation, since it is OBSERVED")
	case "INFERRED":
		return unless(provenance.Get("rule_id").Text() != "" && !isNull(provenance.Get("confidence")), "backed by a rule and a confidence, since it is INFERRED")
	}
	return ""
}

func receiptID(v strictjson.Value) string {
	digits, ok := strings.CutPrefix(v.Text(), idPrefix)
	return unless(ok && strictjson.DecodeHex(make([]byte, 32), digits), idPrefix+" and 64 lower-case hex digits")
}

var receiptShape = object{
	"spec_version": oneOf("0.1.0"),
	"receipt_id":   receiptID,
	"run": object{
		"run_id": name, "status": oneOf("SUCCEEDED", "FAILED", "ABSTAINED", "CANCELLED"),
		"started_at": timestamp, "ended_at": nullOr(timestamp), "trace_id": nullOr(hexDigits(16)),
		"parent_run_id": optional, "environment": oneOf("DEV", "STAGING", "PROD"),
	}.check,
	"agent":    component,
	"workflow": object{"id": name, "version": optional}.check,
	"models":   listOf(component),
	"skills":   listOf(component),
	"tools": listOf(object{
		"id": name, "version": optional, "datahub_urn": optional, "source_digest": nullOr(digest), "schema_digest": nullOr(digest),
	}.check),
	"evidence": listOf(evidence),
	"queries":  listOf(object{"query_id": name, "language": name, "statement_digest": digest, "redacted": boolean}.check),
	"actions": listOf(object{
		"action_id": name, "tool_id": name,
		"effect":          oneOf("READ_ONLY", "REVERSIBLE", "IRREVERSIBLE", "UNKNOWN_EFFECT"),
		"status":          oneOf("PLANNED", "ATTEMPTED", "SUCCEEDED", "FAILED", "BLOCKED"),
		"idempotency_key": optional, "input_digest": digest, "output_digest": nullOr(digest), "approval_id": optional,
	}.check),
	"approvals": listOf(object{
		"approval_id": name, "issuer": name, "action_digest": digest, "policy_version": name,
		"issued_at": timestamp, "expires_at": nullOr(timestamp), "revoked": boolean,
	}.check),
	"evaluations": listOf(object{
		"evaluation_id": name, "method": oneOf("DETERMINISTIC", "MODEL_BASED", "HUMAN"), "version": name,
		"result": oneOf("PASS", "FAIL", "ABSTAIN", "ERROR"), "score": nullOr(fraction),
	}.check),
	"output": object{"kind": name, "mime_type": name, "digest": digest, "redacted": boolean, "redaction_reason": optional}.check,
	"replay": object{
		"eligibility": oneOf("ELIGIBLE", "REQUIRES_APPROVAL", "DRY_RUN_ONLY", "UNREPLAYABLE", "NOT_EVALUATED"),
		"reason":      name, "prior_receipt_digest": nullOr(digest),
	}.check,
	"integrity": object{
		"canonicalization": oneOf("RFC8785"), "payload_digest": digest, "merkle_root": digest,
		"signatures": listOf(object{"algorithm": oneOf("Ed25519"), "key_id": name, "public_key": base64URL(32), "value": base64URL(64)}.check),
	}.check,
	"extensions": extensions,
}.check
