package compiler

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// factVersion is the version of the stored form of a fact. Ledgers hold facts
// across upgrades, so every version must stay readable.
const (
	legacyVersion = 1
	factVersion   = 2
)

// AppendBinary appends the fact in a form that [DecodeFacts] reads, now and in
// later versions. It never fails.
func (f *Fact) AppendBinary(dst []byte) ([]byte, error) {
	version := byte(factVersion)
	if f.legacy {
		version = legacyVersion
	}
	c := codec{buf: append(dst, version), legacy: f.legacy}
	c.fact(f)
	return c.buf, nil
}

// appendIdentity appends what makes a span what it is, which leaves out what
// an export can change.
func (f *Fact) appendIdentity(dst []byte) []byte {
	same := *f
	same.origin, same.remote, same.ai, same.outgoing = 0, false, false, false
	dst, _ = same.AppendBinary(dst)
	return dst
}

// exportDetail orders copies of a span that have the same identity.
func (f *Fact) exportDetail() uint64 {
	order := uint64(f.origin)
	for i, flag := range [...]bool{f.outgoing, f.ai, f.remote} {
		if flag {
			order |= 1 << (32 + i)
		}
	}
	return order
}

// DecodeFacts appends to facts those that [Fact.AppendBinary] wrote one after
// another into data.
func DecodeFacts(facts []Fact, data []byte) ([]Fact, error) {
	c := codec{reading: true, in: string(data)}
	for c.in != "" {
		version := c.take(1)[0]
		if version != factVersion && version != legacyVersion {
			return facts, fmt.Errorf("a stored fact has version %d, which needs a newer Counterfoil", version)
		}
		c.legacy = version == legacyVersion
		f := Fact{detail: noDetail, legacy: c.legacy}
		c.fact(&f)
		if c.err != nil {
			return facts, c.err
		}
		facts = append(facts, f)
	}
	return facts, nil
}

var errDamagedFact = errors.New("a stored fact is damaged")

// A codec writes or reads, so that one list of fields serves for both.
type codec struct {
	reading bool
	// legacy selects the first version, which lacks the fields that came later.
	legacy bool
	buf    []byte
	in     string
	err    error
}

func (c *codec) fact(f *Fact) {
	c.fixed(f.trace[:])
	c.fixed(f.span[:])
	c.fixed(f.parent[:])
	c.fixed(f.spanName[:])
	number(c, &f.start)
	number(c, &f.end)
	number(c, &f.origin)
	number(c, &f.gaps)
	number(c, &f.kind)
	number(c, &f.status)
	detailed := f.detail != noDetail
	c.flags(&f.remote, &detailed, &f.ai, &f.outgoing)
	if detailed {
		if c.reading {
			f.detail = newDetail()
		}
		c.detail(f.detail)
		if !c.legacy {
			c.laterDetail(f)
		}
	}
	if c.reading && (f.kind == dialect.KindUnreadable) != f.span.IsEmpty() {
		c.err = errDamagedFact
	}
}

func (c *codec) detail(d *detail) {
	c.name(&d.name)
	c.flags(&d.guessed, &d.embedding, &d.readsNothing, &d.statesAnswer, &d.judges, &d.givesText, &d.asksModel)
	c.texts(&d.agent, &d.version, &d.service, &d.environment, &d.responseModel, &d.provider,
		&d.effect, &d.schema, &d.platform, &d.database)
	number(c, &d.inputTokens)
	number(c, &d.outputTokens)
	number(c, &d.cutAt)
	c.fixed(d.call[:])
	c.commitment(&d.input)
	c.commitment(&d.output)
	c.commitment(&d.text)
	for i := range sized(c, &d.offered) {
		c.fixed(d.offered[i].tool[:])
		c.fixed(d.offered[i].digest[:])
	}
	for i := range sized(c, &d.queries) {
		c.query(&d.queries[i])
	}
	for i := range sized(c, &d.dependencies) {
		dep := &d.dependencies[i]
		c.texts(&dep.urn, &dep.table, &dep.via, &dep.role, &dep.state)
		c.name(&dep.source)
		c.list(&dep.columns)
		c.flags(&dep.complete)
		c.commitment(&dep.value)
		c.fixed(dep.span[:])
	}
	for i := range sized(c, &d.evaluations) {
		c.name(&d.evaluations[i].name)
		c.texts(&d.evaluations[i].score, &d.evaluations[i].label)
	}
	c.list(&d.refs)
}

// laterDetail codes what the second version added.
func (c *codec) laterDetail(f *Fact) {
	d := f.detail
	for i := range d.dependencies {
		c.list(&d.dependencies[i].keys)
		c.texts(&d.dependencies[i].keyCoverage)
	}
	hasContext := d.context != noContext
	c.flags(&d.novel, &d.unread, &d.replies, &d.finished, &d.wantsTool, &hasContext, &d.argumentsCut)
	c.texts(&d.peer, &d.instructions)
	number(c, &d.cachedTokens)
	number(c, &d.turns)
	c.tags(&d.history)
	c.tags(&d.values)
	c.requests(f, &d.requests)
	c.requests(f, &d.recalled)
	if !hasContext {
		return
	}
	if c.reading {
		d.context = new(context)
	}
	for _, list := range []*[]string{&d.conversations, &d.links, &d.follows, &d.followsRefs, &d.documents} {
		c.list(list)
	}
	c.name(&d.prompt)
	c.texts(&d.promptVersion, &d.label, &d.decision, &d.decidedBy, &d.documentCoverage, &d.documentsBy)
	hasSubjects := len(d.subjects) > 0
	c.flags(&d.paused, &d.isMessage, &hasSubjects)
	if hasSubjects {
		c.list(&d.subjects)
	}
}

func (c *codec) requests(f *Fact, list *[]request) {
	for i := range sized(c, list) {
		r := &(*list)[i]
		if c.reading {
			r.Fact = f.requestFact()
		}
		c.flags(&r.hosted)
		number(c, &r.gaps)
		c.detail(r.detail)
	}
}

func (c *codec) tags(list *[]tag) {
	for i := range sized(c, list) {
		c.fixed((*list)[i][:])
	}
}

func (c *codec) query(q *query) {
	c.fixed(q.text[:])
	number(c, &q.length)
	c.flags(&q.Cut, &q.Unreadable, &q.Writes)
	for i := range sized(c, &q.Tables) {
		table := &q.Tables[i]
		c.texts(&table.Name)
		c.flags(&table.Read, &table.Written, &table.Partial, &table.AtEnd)
	}
	for i := range sized(c, &q.Columns) {
		c.column(&q.Columns[i], len(q.Tables))
	}
	if c.legacy {
		return
	}
	c.flags(&q.NeedsCatalog, &q.Session.Local, &q.MaybeSQL, &q.searches)
	c.list(&q.Functions)
	c.texts(&q.Session.Database)
	c.list(&q.Session.Schemas)
	for i := range q.Tables {
		c.list(&q.Tables[i].Candidates)
	}
}

func (c *codec) column(column *sqlscan.Column, tables int) {
	indexes := func(list *[]int) {
		for i := range sized(c, list) {
			number(c, &(*list)[i])
			if (*list)[i] < 0 || (*list)[i] >= tables {
				c.err = errDamagedFact
			}
		}
	}
	c.texts(&column.Name)
	c.flags(&column.Optional)
	indexes(&column.Tables)
	for i := range sized(c, &column.Outer) {
		indexes(&column.Outer[i])
	}
}

func (c *codec) name(n *name) {
	c.texts(&n.text)
	c.commitment(&n.committed)
}

func (c *codec) commitment(m *dbom.Commitment) {
	c.texts(&m.Encoding)
	if !m.IsZero() {
		c.fixed(m.Sum[:])
	}
}

func (c *codec) take(n int) string {
	if n < 0 || n > len(c.in) {
		c.in, c.err = "", errDamagedFact
		return ""
	}
	taken := c.in[:n]
	c.in = c.in[n:]
	return taken
}

func (c *codec) fixed(b []byte) {
	if c.reading {
		copy(b, c.take(len(b)))
	} else {
		c.buf = append(c.buf, b...)
	}
}

func number[T ~int | ~int64 | ~uint8 | ~uint32](c *codec, n *T) {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, uint64(*n))
		return
	}
	value, width := binary.Uvarint([]byte(c.in[:min(len(c.in), binary.MaxVarintLen64)]))
	*n = T(value)
	if width <= 0 {
		width = -1
	}
	c.take(width)
}

func (c *codec) flags(flags ...*bool) {
	var bits uint8
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	number(c, &bits)
	if c.reading {
		for i, flag := range flags {
			*flag = bits&(1<<i) != 0
		}
	}
}

func (c *codec) texts(texts ...*string) {
	for _, text := range texts {
		n := len(*text)
		number(c, &n)
		if c.reading {
			*text = c.take(n)
		} else {
			c.buf = append(c.buf, *text...)
		}
	}
}

func (c *codec) list(list *[]string) {
	for i := range sized(c, list) {
		c.texts(&(*list)[i])
	}
}

// sized codes the length of a list, and makes room for it when reading.
func sized[T any](c *codec, list *[]T) int {
	n := len(*list)
	number(c, &n)
	if !c.reading || n == 0 {
		return n
	}
	if n < 0 || n > len(c.in) {
		c.take(-1)
		return 0
	}
	*list = make([]T, n)
	return n
}
