package packed

// The vocabulary is the receipt format's own, and holds nothing of any user. Stored
// bodies name its entries by position, so none may ever change or move.

// Phrases lie between values. Most start with the quote that ends one.
var phrases = [...]string{
	// Punctuation.
	`"`, `","`, `":"`, `":`, `":["`, `":{"`, `"},{"`, `"],"`, `"},"`, `"}]}`,
	// Headers and signatures.
	`{"header":{"agent":"`, `{"header":{"`, `","dbom":1,"ended":"`, `","environment":"`, `","gaps":[],"issuer":"ed25519:`,
	`","gaps":["`, `"],"issuer":"ed25519:`, `","kind":"run","profile":2,"root":"`, `","kind":"run","profile":2,"refs":["`,
	`","kind":"run","profile":1,"root":"`, `","kind":"`, `"],"root":"`, `","root":"`, `","service":"`, `","size":`, `","trace_id":"`,
	`","status":"ok","trace_id":"`, `"},"id":"dbom:sha256:`, `","items":[{"`, `","items":[{"ended":"`, `","items":[{"call_id":"`,
	`","items":[{"hash":"`, `","withheld":`, `"hash":"`, `"}],"signatures":[{"key":"ed25519:`,
	`","encoding":"text"}}],"signatures":[{"key":"ed25519:`, `"signatures":[{"key":"ed25519:`, `","sig":"`,
	// The start of an item.
	`"},{"ended":"`, `"},{"call_id":"`, `"},{"salt":"`, `"},{"keys":["`, `"},{"effect":"unknown","ended":"`, `"},{"cached_tokens":`,
	`"},{"access":"write","`, `"},{"column_coverage":"none","`, `"},{"column_coverage":"none","ended":"`,
	`"},{"column_coverage":"none","database":"`, `"},{"column_coverage":"complete","columns":["`,
	`"},{"column_coverage":"partial","columns":["`,
	// Members of items.
	`","salt":"`, `"],"salt":"`, `"salt":"`, `","span_id":"`, `"span_id":"`, `","started":"`, `"started":"`, `","ended":"`,
	`"],"ended":"`, `"ended":"`, `","name":"`, `"name":"`, `","parent":"`, `"],"parent":"`, `"parent":"`, `","provider":"`,
	`"provider":"`, `","response_model":"`, `","schema":"`, `","version":"`, `","instructions":"`, `"instructions":"`, `"call_id":"`,
	`","input_tokens":`, `","output_tokens":`, `"output_tokens":`, `","effect":"unknown","ended":"`, `","effect":"read","ended":"`,
	`","effect":"`, `","keys":["`, `","key_coverage":"complete","keys":["`, `","key_coverage":"partial","keys":["`, `","database":"`,
	`"],"database":"`, `","platform":"`, `","platform":"postgresql`, `","role":"input","salt":"`, `"],"role":"input","salt":"`,
	`","role":"reference","salt":"`, `","table":"`,
	// Commitments.
	`","input":{"commitment":"`, `","output":{"commitment":"`, `"output":{"commitment":"`, `","text":{"commitment":"`,
	`":{"commitment":"`, `","type":"output","value":{"commitment":"`, `","encoding":"`, `","encoding":"text`,
	`","encoding":"otlp-json`, `","encoding":"text"},"input_tokens":`, `","encoding":"text"},"output_tokens":`,
	`","encoding":"text"},"name":"`, `","encoding":"text"},"parent":"`, `","encoding":"text"},"salt":"`,
	`","encoding":"text"},"type":"output","value":{"commitment":"`, `"},"input_tokens":`, `"},"output_tokens":`, `"},"name":"`,
	`"},"parent":"`,
	// The end of an item.
	`","status":"`, `","status":"ok`, `","status":"error`, `","status":"unknown`, `","type":"`, `","status":"ok","type":"agent`,
	`","status":"ok","type":"model`, `","status":"ok","type":"tool`, `","status":"ok","type":"retrieval`, `","state":"`,
	`","state":"observed`, `","state":"inferred`, `","state":"observed","status":"ok`,
	`","state":"observed","status":"ok","table":"`, `","type":"dependency","urn":"urn:li:dataset:(urn:li:dataPlatform:`,
	`","type":"dependency`, `","type":"dependency","via":"db-span`, `","type":"dependency","via":"tool-sql`, `","via":"`,
	`","via":"db-span`, `","via":"tool-sql`, `","type":"link","via":"`,
	// Findings.
	`"},{"change":"`, `"},{"chain":["dbom:sha256:`, `"},{"reason":"`, `","field":"`, `","item":`, `"path":["`, `"reason":"`,
	`","reason":"`, `"],"reason":"`, `","receipt":"dbom:sha256:`, `","type":"finding`, `","type":"finding","used":"`,
}

// Words are the names and values that are too rare for a phrase.
var words = [...]string{
	"access", "accepted", "accepted_in", "accepts", "actor", "after", "agent", "allow", "allowed", "amends", "anchor", "answer",
	"approval", "approvals", "approve", "approver", "approvers", "asset", "at-risk", "attested", "authenticated", "before",
	"cached_tokens", "call", "call_id", "campaign", "campaigns", "cause", "chain", "change", "change_set", "changed", "changes",
	"closed_by", "column_coverage", "column_keys", "columns", "commitment", "comparison", "complete", "config", "constraint",
	"conversation", "counts", "critical", "data-source", "database", "dbom", "decided_by", "decision", "declared", "deny",
	"dependency", "downstream", "earlier-turns", "effect", "encoding", "ended", "environment", "error", "evaluation", "expires",
	"facts", "failed", "field", "finding", "follows", "follows-ref", "function", "gaps", "given", "hash", "hazards", "history",
	"hits", "id", "inferred", "input", "input_tokens", "instructions", "irreversible", "issuer", "item", "items", "key",
	"key_coverage", "keys", "kind", "label", "lineage", "link", "links", "log_size", "memory", "model", "model-message", "name",
	"name_commitment", "none", "observed", "occurred_at", "operation", "origin", "otlp-json", "outcome", "output", "output-target",
	"output_tokens", "params", "parent", "parents", "part", "partial", "path", "pause", "person", "plan", "platform", "policy",
	"previous", "profile", "prompt", "provider", "pruned", "quarantine", "reach", "read", "read-write", "reason", "recall",
	"recalled", "receipt", "recorded", "reference", "refs", "refused", "reject", "remove", "request", "requester",
	"requester_authenticated", "response_model", "result", "retrieval", "reversible", "role", "root", "rule", "rules", "run", "runs",
	"salt", "same", "schema", "scope", "score", "service", "severity", "shadow", "siblings", "since", "size", "skipped", "source",
	"sources", "span-link", "stale", "started", "started_by", "state", "status", "step", "subject", "successor", "successor_item",
	"superseded", "supersedes", "table", "target", "text", "tool", "tool-argument", "tool-result", "traced", "type", "unaffected",
	"unknown", "until", "urn", "used", "value", "verdict", "version", "via", "withheld", "write", "ambiguous-table",
	"catalog-unavailable", "content-not-captured", "dropped-attributes", "invalid-attribute", "invalid-times", "late-spans",
	"missing-parent", "no-agent-span", "opaque-query", "opaque-retrieval", "opaque-service", "opaque-tool", "sampled",
	"truncated-content", "truncated-sql", "unattributed-call", "unknown-schema-url", "unknown-span", "unnamed-dependency",
	"unreadable-spans", "unreadable-sql", "unrecorded-call", "field-removed", "field-renamed", "field-retyped", "rests-on-affected",
	"used-field-changed", "campaign:sha256:", "change:sha256:", "dbom:sha256:", "ed25519:", "plan:sha256:", "policy:sha256:",
}
