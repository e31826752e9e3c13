package compiler

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// The dbom.* attributes, with which an application states what its framework
// does not record. They outrank every other dialect.
var (
	dbomRef          = attribute("dbom.ref")
	dbomEffect       = attribute("dbom.effect")
	dbomSchema       = attribute("dbom.schema")
	dbomReadsNothing = attribute("dbom.reads_nothing")
	dbomURN          = attribute("dbom.dependency.urn")
	dbomTable        = attribute("dbom.dependency.table")
	dbomName         = attribute("dbom.dependency.name")
	dbomValues       = [3]dbomValue{
		statedInput:  dbomValueKeys(dbom.LabelInput),
		statedOutput: dbomValueKeys(dbom.LabelOutput),
		statedText:   dbomValueKeys(dbom.LabelText),
	}
)

type dbomValue struct{ digest, commitment, encoding key }

func dbomValueKeys(role string) dbomValue {
	prefix := "dbom." + role
	return dbomValue{attribute(prefix + ".digest"), attribute(prefix + ".commitment"), attribute(prefix + ".encoding")}
}

func readDBOM(s *span, d *draft) {
	d.refs = s.value(dbomRef).texts()
	if ref := s.value(dbomRef); ref.Type == otlpwire.Int {
		d.refs = []string{strconv.FormatInt(ref.Int(), 10)}
	}
	d.effect = cmp.Or(d.oneOf(s.text(dbomEffect), effects), d.effect)
	d.readsNothing = s.value(dbomReadsNothing).isTrue()
	if schema := d.digest(s.value(dbomSchema), dbom.EncodingText); schema.encoding != "" {
		d.schemaDigest = hex.EncodeToString(schema.sum[:])
	}
	for i, keys := range dbomValues {
		if !s.has(keys.commitment, keys.digest) {
			continue
		}
		encoding := cmp.Or(s.text(keys.encoding), dbom.EncodingText)
		if !isIdentifier(encoding) {
			d.gaps |= gapInvalidAttribute
			continue
		}
		d.stated[i] = d.digest(s.value(keys.commitment, keys.digest), strings.Clone(encoding))
		d.stated[i].final = s.has(keys.commitment)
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

func readDBOMDependency(attributes otlpwire.Attributes, d *draft) {
	get := func(name string) content { return member(attributes, "dbom.dependency."+name) }
	shared := dependency{
		via:      viaRecorded,
		role:     cmp.Or(d.oneOf(get("role").text(), roles), roleInput),
		state:    cmp.Or(d.oneOf(get("state").text(), states), stateObserved),
		complete: d.oneOf(get("column_coverage").text(), []string{"complete", "partial"}) == "complete",
	}
	if shared.state == stateInferred && shared.role == roleReference {
		shared.via = viaResult // how the SDK passes on a URN that a result only showed
	}
	for _, column := range get("columns").texts() {
		column = label(column)
		if column == "" {
			d.gaps |= gapInvalidAttribute
			shared.complete = false
			continue
		}
		shared.columns = append(shared.columns, column)
	}
	before := len(d.dependencies)
	add := func(urn, table, source string, columns []string) {
		dep := draftDependency{dependency: shared, sourceName: source}
		dep.urn = urn
		dep.table = table
		dep.columns = slices.Concat(shared.columns, columns)
		d.dependencies = append(d.dependencies, dep)
	}
	for _, urn := range get("urn").texts() {
		if found, ok := parseAsset(urn); ok {
			add(found.urn, "", "", found.columns())
		} else {
			d.gaps |= gapInvalidAttribute
		}
	}
	for _, table := range get("table").texts() {
		add("", table, "", nil)
	}
	for _, source := range get("name").texts() {
		add("", "", source, nil)
	}
	if len(d.dependencies) == before {
		d.gaps |= gapUnnamedDependency
	}
}

// oneOf returns the allowed value that a stated one spells, in any case.
func (d *draft) oneOf(stated string, allowed []string) string {
	for _, value := range allowed {
		if strings.EqualFold(stated, value) {
			return value
		}
	}
	if stated != "" {
		d.gaps |= gapInvalidAttribute
	}
	return ""
}

// digest reads 32 bytes in hex.
func (d *draft) digest(stated content, encoding string) statedDigest {
	if !stated.present() {
		return statedDigest{}
	}
	sum, err := hex.DecodeString(stated.text())
	if err != nil || len(sum) != 32 {
		d.gaps |= gapInvalidAttribute
		return statedDigest{}
	}
	return statedDigest{sum: [32]byte(sum), encoding: encoding}
}
