// Package glassbox verifies receipts in GlassBox's DBOM 0.1.0 format, so that
// those issued before a move to Counterfoil can still be checked. Where it is
// stricter than GlassBox is listed in docs/reference/verify.md.
package glassbox

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

const (
	idPrefix      = "gbx:receipt:sha256:"
	maxSignatures = 64
)

// A Receipt is JSON that is meant to be a GlassBox receipt.
type Receipt struct {
	json strictjson.Value
}

// Recognize returns nil unless data is strict JSON that is meant to be a
// GlassBox receipt.
func Recognize(data []byte) *Receipt {
	v, _ := strictjson.CanonicalWithFractions(data)
	if v.Get("spec_version") == nil || v.Get("header") != nil {
		return nil
	}
	return &Receipt{v}
}

func reason(code, format string, args ...any) *verify.Reason {
	return &verify.Reason{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// Verify judges the receipt. Keys must be active at the given time: GlassBox
// has no log, so the time that a receipt claims cannot speak for a retired key.
// Under a nil policy nothing is valid.
func (r *Receipt) Verify(policy *Policy, now time.Time) verify.Result {
	result := verify.Result{Verdict: verify.Invalid}
	if id := r.json.Get("receipt_id"); receiptID(id) == "" {
		result.ID = id.Text()
	}
	if fault := r.checkIntact(); fault != nil {
		result.Reasons = []verify.Reason{*fault}
		return result
	}
	result.Verdict = verify.Untrusted
	if policy == nil {
		result.Reasons = []verify.Reason{*reason("wrong-policy", "this is a GlassBox receipt, and needs a GlassBox trust policy")}
		return result
	}
	for signature := range r.json.Get("integrity").Get("signatures").Elements() {
		if refusal := policy.refuse(signature, now); refusal != nil {
			result.Notes = append(result.Notes, *refusal)
		} else {
			result.Signers = append(result.Signers, signature.Get("key_id").Text())
		}
	}
	if int64(len(result.Signers)) < policy.minimum {
		short := reason("too-few-signatures", "the policy asks for %d trusted signatures, and it has %d", policy.minimum, len(result.Signers))
		result.Reasons = append([]verify.Reason{*short}, result.Notes...)
		result.Notes = nil
		return result
	}
	result.Verdict = verify.Valid
	result.NotChecked = []verify.Reason{
		*reason("log-not-checked", "whether other receipts were deleted: GlassBox keeps no log"),
		*reason("later-receipts-not-checked", "whether a later receipt supersedes it"),
	}
	return result
}

func (p *Policy) refuse(signature strictjson.Value, now time.Time) *verify.Reason {
	id := signature.Get("key_id").Text()
	key, _ := parseKey(signature.Get("public_key")) // checked with the signature
	switch s, listed := p.signers[id]; {
	case !listed || s.key != key:
		return reason("unknown-issuer", "the policy does not list the key that signed as %.64q", id)
	case s.status == "REVOKED":
		return reason("key-revoked", "the key %.64q is revoked", id)
	case s.status == "RETIRED":
		return reason("key-retired", "the key %.64q is retired, and nothing shows that it signed before that", id)
	case now.Before(s.notBefore) || !s.notAfter.IsZero() && !now.Before(s.notAfter):
		return reason("outside-key-window", "the policy does not accept the key %.64q today", id)
	}
	return nil
}

func (r *Receipt) checkIntact() *verify.Reason {
	if problem := receiptShape(r.json); problem != "" {
		return reason("malformed-receipt", "as GlassBox 0.1.0, receipt%s", problem)
	}
	integrity := r.json.Get("integrity")
	payload := r.payloadDigest()
	if digits := hex.EncodeToString(payload[:]); digits != integrity.Get("payload_digest").Get("value").Text() || idPrefix+digits != r.json.Get("receipt_id").Text() {
		return reason("id-mismatch", "the id or the payload digest is not the hash of the content, so something was changed")
	}
	if root := r.merkleRoot(); hex.EncodeToString(root[:]) != integrity.Get("merkle_root").Get("value").Text() {
		return reason("root-mismatch", "the Merkle root is not that of the content")
	}
	if fault := checkSignatures(integrity.Get("signatures"), payload); fault != nil {
		return fault
	}
	return r.checkConsistent()
}

func (r *Receipt) payloadDigest() [sha256.Size]byte {
	payload := make([]byte, 0, len(r.json))
	separator := byte('{')
	for name, value := range r.json.Members() {
		if string(name) != `"receipt_id"` && string(name) != `"integrity"` {
			payload = append(append(append(append(payload, separator), name...), ':'), value...)
			separator = ','
		}
	}
	return sha256.Sum256(append(payload, '}'))
}

func (r *Receipt) leaves() (level [][sha256.Size]byte) {
	leaf := func(section string, index int, item strictjson.Value) {
		level = append(level, sha256.Sum256(fmt.Appendf(nil, "glassbox.dbom.leaf.v1\x00%s\x00%d\x00%s", section, index, item)))
	}
	for _, section := range []string{"evidence", "actions", "evaluations"} {
		for i, item := range slices.Collect(r.json.Get(section).Elements()) {
			leaf(section, i, item)
		}
	}
	leaf("output", 0, r.json.Get("output"))
	return level
}

func (r *Receipt) merkleRoot() [sha256.Size]byte {
	level := r.leaves()
	for len(level) > 1 {
		var above [][sha256.Size]byte
		for pair := range slices.Chunk(level, 2) {
			above = append(above, sha256.Sum256(slices.Concat([]byte("glassbox.dbom.node.v1\x00"), pair[0][:], pair[len(pair)-1][:])))
		}
		level = above
	}
	return level[0]
}

func checkSignatures(list strictjson.Value, payload [sha256.Size]byte) *verify.Reason {
	message := append([]byte("glassbox.dbom.signature.v1\x00"), payload[:]...)
	ids, keys := map[string]bool{}, map[trust.Key]bool{}
	for signature := range list.Elements() {
		id := signature.Get("key_id").Text()
		switch key, err := parseKey(signature.Get("public_key")); {
		case len(ids) == maxSignatures:
			return reason("too-large", "there are more signatures than the limit of %d", maxSignatures)
		case err != nil:
			return reason("bad-key", "signatures[%d]: %v", len(ids), err)
		case ids[id] || keys[key]:
			return reason("repeated-signer", "signatures[%d] repeats a key or a key id", len(ids))
		case !key.Verify(message, decodeBase64(signature.Get("value"))):
			return reason("bad-signature", "signatures[%d] was not made by its key over this content", len(ids))
		default:
			ids[id], keys[key] = true, true
		}
	}
	if len(ids) == 0 {
		return reason("unsigned", "nobody has signed it")
	}
	return nil
}

func (r *Receipt) checkConsistent() *verify.Reason {
	started, _ := parseTime(r.json.Get("run").Get("started_at"))
	if ended, ok := parseTime(r.json.Get("run").Get("ended_at")); ok && ended.Before(started) {
		return reason("inconsistent-receipt", "the run ends before it starts")
	}
	tools := map[string]bool{}
	for tool := range r.json.Get("tools").Elements() {
		tools[tool.Get("id").Text()] = true
	}
	for i, action := range slices.Collect(r.json.Get("actions").Elements()) {
		if !tools[action.Get("tool_id").Text()] {
			return reason("inconsistent-receipt", "actions[%d] names a tool that the receipt does not list", i)
		}
	}
	return nil
}

// Summary restates the receipt in our terms, for display only.
func (r *Receipt) Summary() *dbom.Document {
	run := r.json.Get("run")
	word := func(v strictjson.Value) string { return strings.ReplaceAll(strings.ToLower(v.Text()), "_", " ") }
	doc := &dbom.Document{Header: dbom.Header{
		Kind: dbom.KindRun, Agent: r.json.Get("agent").Get("id").Text(), TraceID: run.Get("trace_id").Text(),
		Status: word(run.Get("status")), Environment: run.Get("environment").Text(),
	}}
	doc.Header.Started, _ = parseTime(run.Get("started_at"))
	doc.Header.Ended, _ = parseTime(run.Get("ended_at"))
	for model := range r.json.Get("models").Elements() {
		doc.Items = append(doc.Items, dbom.Item{Type: dbom.TypeModel, Name: model.Get("id").Text()})
	}
	for action := range r.json.Get("actions").Elements() {
		item := dbom.Item{Type: dbom.TypeTool, Name: action.Get("tool_id").Text(), Effect: word(action.Get("effect"))}
		if status := word(action.Get("status")); status != "succeeded" {
			item.Status = status
		}
		doc.Items = append(doc.Items, item)
	}
	for e := range r.json.Get("evidence").Elements() {
		doc.Items = append(doc.Items, dbom.Item{Type: dbom.TypeDependency, URN: e.Get("datahub_urn").Text(), Name: e.Get("entity_type").Text(), State: word(e.Get("state"))})
	}
	doc.Header.Size = len(r.leaves())
	return doc
}
