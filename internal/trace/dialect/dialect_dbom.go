package dialect

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// The dbom.* attributes, with which an application states what its framework
// does not record. They outrank every other dialect.
var (
	dbomRef           = attribute("dbom.ref")
	dbomEffect        = attribute("dbom.effect")
	dbomSchema        = attribute("dbom.schema")
	dbomReadsNothing  = attribute("dbom.reads_nothing")
	dbomURN           = attribute("dbom.dependency.urn")
	dbomTable         = attribute("dbom.dependency.table")
	dbomName          = attribute("dbom.dependency.name")
	dbomConversation  = attribute("dbom.conversation")
	dbomSubject       = attribute("dbom.subject")
	dbomFollows       = attribute("dbom.follows")
	dbomFollowsRef    = attribute("dbom.follows_ref")
	dbomPrompt        = attribute("dbom.prompt.name")
	dbomPromptVersion = attribute("dbom.prompt.version")
	dbomLabel         = attribute("dbom.label")
	dbomKeyID         = attribute("dbom.key_id")
	dbomInstructions  = attribute("dbom.instructions.key")
	dbomValues        = [3]dbomValue{
		StatedInput:  dbomValueKeys(dbom.LabelInput),
		StatedOutput: dbomValueKeys(dbom.LabelOutput),
		StatedText:   dbomValueKeys(dbom.LabelText),
	}
)

type dbomValue struct{ digest, commitment, encoding key }

func dbomValueKeys(role string) dbomValue {
	prefix := "dbom." + role
	return dbomValue{attribute(prefix + ".digest"), attribute(prefix + ".commitment"), attribute(prefix + ".encoding")}
}

func readDBOM(s *span, d *Draft) {
	// Most spans have none of these many attributes.
	if !s.statesDBOM && len(s.Events) == 0 {
		return
	}
	d.Refs = s.value(dbomRef).ids()
	readDBOMContext(s, d)
	d.KeyID = s.text(dbomKeyID)
	if key := s.text(dbomInstructions); key != "" && d.isKey(key, 16) {
		d.InstructionsKey = key
	}
	d.Effect = cmp.Or(d.oneOf(s.text(dbomEffect), Effects), d.Effect)
	d.ReadsNothing = d.ReadsNothing || s.value(dbomReadsNothing).isTrue()
	if schema := d.digest(s.value(dbomSchema), dbom.EncodingText); schema.Encoding != "" {
		d.SchemaDigest = hex.EncodeToString(schema.Sum[:])
	}
	for i, keys := range dbomValues {
		if !s.has(keys.commitment, keys.digest) {
			continue
		}
		encoding := cmp.Or(s.text(keys.encoding), dbom.EncodingText)
		if !IsIdentifier(encoding) {
			d.Gaps |= GapInvalidAttribute
			continue
		}
		d.Stated[i] = d.digest(s.value(keys.commitment, keys.digest), strings.Clone(encoding))
		d.Stated[i].Final = s.has(keys.commitment)
	}
	if s.has(dbomURN, dbomTable, dbomName) {
		readDBOMDependency(s.Attributes, d)
	}
	for _, event := range s.Events {
		if event.Name == "dbom.dependency" {
			readDBOMDependency(event.Attributes, d)
		}
	}
}

func readDBOMContext(s *span, d *Draft) {
	for _, id := range s.value(dbomConversation).ids() {
		d.converse(id)
	}
	for _, id := range s.value(dbomSubject).ids() {
		addID(&d.Subjects, id)
	}
	for _, stated := range s.value(dbomFollows).ids() {
		// No trace has the id zero, so the run follows one that the ledger lacks.
		trace, ok := traceID(stated)
		if !ok {
			d.Gaps |= GapInvalidAttribute
		}
		d.Follows = append(d.Follows, trace)
	}
	d.FollowsRefs = s.value(dbomFollowsRef).ids()
	d.Prompt = cmp.Or(s.text(dbomPrompt), d.Prompt)
	d.PromptVersion = cmp.Or(s.value(dbomPromptVersion).id(), d.PromptVersion)
	d.Label = s.value(dbomLabel).id()
}

// traceID reads one in hex, as a UUID or from a traceparent header.
func traceID(text string) (id [16]byte, ok bool) {
	digits := strings.TrimPrefix(strings.TrimSpace(text), "0x")
	if parts := strings.Split(digits, "-"); len(parts) == 4 {
		digits = parts[1]
	}
	raw, err := hex.DecodeString(strings.ReplaceAll(digits, "-", ""))
	if err != nil || len(raw) != len(id) {
		return id, false
	}
	return [16]byte(raw), true
}

func readDBOMDependency(attributes otlpwire.Attributes, d *Draft) {
	get := func(name string) Content { return member(attributes, "dbom.dependency."+name) }
	shared := Dependency{
		Via:      ViaRecorded,
		Role:     cmp.Or(d.oneOf(get("role").Str(), roles), RoleInput),
		State:    cmp.Or(d.oneOf(get("state").Str(), States), StateObserved),
		Complete: d.oneOf(get("column_coverage").Str(), []string{"complete", "partial"}) == "complete",
	}
	if shared.State == StateInferred && shared.Role == RoleReference {
		shared.Via = ViaResult // how the SDK passes on a URN that a result only showed
	}
	for _, column := range get("columns").texts() {
		column = Label(column)
		if column == "" {
			d.Gaps |= GapInvalidAttribute
			shared.Complete = false
			continue
		}
		shared.Columns = append(shared.Columns, column)
	}
	shared.KeysComplete = d.oneOf(get("key_coverage").Str(), []string{"complete", "partial"}) == "complete"
	for _, key := range get("keys").texts() {
		if d.isKey(key, 8) {
			shared.Keys = append(shared.Keys, key)
		} else {
			shared.KeysComplete = false
		}
	}
	before := len(d.Dependencies)
	add := func(urn, table, source string, columns []string) {
		dep := shared
		dep.URN, dep.Table, dep.Name = urn, table, source
		dep.Columns = slices.Concat(shared.Columns, columns)
		d.Dependencies = append(d.Dependencies, dep)
	}
	for _, urn := range get("urn").texts() {
		if found, ok := ParseAsset(urn); ok {
			add(found.URN, "", "", found.Columns())
		} else {
			d.Gaps |= GapInvalidAttribute
		}
	}
	for _, table := range get("table").texts() {
		add("", table, "", nil)
	}
	for _, source := range get("name").texts() {
		add("", "", source, nil)
	}
	if len(d.Dependencies) == before {
		d.Gaps |= GapUnnamedDependency
	}
}

// oneOf returns the allowed value that a stated one spells, in any case.
func (d *Draft) oneOf(stated string, allowed []string) string {
	for _, value := range allowed {
		if strings.EqualFold(stated, value) {
			return value
		}
	}
	if stated != "" {
		d.Gaps |= GapInvalidAttribute
	}
	return ""
}

// isKey reports whether text is a keyed digest of so many bytes, as a receipt spells it.
func (d *Draft) isKey(text string, size int) bool {
	if len(text) != 2*size || strings.Trim(text, "0123456789abcdef") != "" {
		d.Gaps |= GapInvalidAttribute
		return false
	}
	return true
}

// digest reads 32 bytes in hex.
func (d *Draft) digest(stated Content, encoding string) Digest {
	if !stated.Present() {
		return Digest{}
	}
	sum, err := hex.DecodeString(stated.Str())
	if err != nil || len(sum) != 32 {
		d.Gaps |= GapInvalidAttribute
		return Digest{}
	}
	return Digest{Sum: [32]byte(sum), Encoding: encoding}
}
