package ddl

import (
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

// do reads a DO block of PL/pgSQL. Each statement in it is judged as if it ran.
func (r *reader) do(c cursor) string {
	c.take("language", "plpgsql")
	if r.inBlock || len(c) == 0 || r.platform != "postgres" && r.platform != "" {
		return whyCode
	}
	line := r.line + strings.Count(r.text[min(r.offset, c[0].Start):c[0].Start], "\n")
	body, ok := r.body(&c)
	c.take("language", "plpgsql")
	tokens := cursor(sqlscan.Tokens(body, r.platform))
	if !ok || len(c) > 0 || !tokens.is(0, "begin|declare") {
		return whyCode
	}
	block := &reader{text: body, platform: r.platform, line: line, database: r.database, schemas: r.schemas, branched: true, inBlock: true}
	for _, statement := range block.split(tokens) {
		block.read(statement)
	}
	r.changes = append(r.changes, block.changes...)
	return ""
}

// body returns the code in a literal.
func (r *reader) body(c *cursor) (string, bool) {
	quoted := r.source((*c)[:1])
	if (*c)[0].Kind != sqlscan.Literal || quoted[0] != '$' {
		return c.text()
	}
	*c = (*c)[1:]
	tag := quoted[:strings.IndexByte(quoted[1:], '$')+2]
	return strings.CutSuffix(quoted[len(tag):], tag)
}

// blockStatement reads a statement of a block, with the conditions before it. Loops and
// dynamic SQL are not followed.
func (r *reader) blockStatement(c cursor) string {
	for len(c) > 0 {
		switch {
		case c.take("declare"):
			r.declaring = true
		case c.take("begin"):
			r.declaring = false
		case r.declaring:
			return c.declaration()
		case c.take("end", "if"), c.take("else|exception|end|null|return"):
		case c.take("if|elsif|elseif|when"):
			then := c.find("then")
			if then < 0 || c[:then].mentions("case") || !c[:then].quiet() {
				return whyCode
			}
			c = c[then+1:]
		case c.is(0, "raise|select") && !c.mentions("insert|update|delete|merge"):
			if !c.quiet() {
				return whyCode
			}
			return c.runsOn()
		case c.is(0, "set") && !c.is(1, "constraints"), c.is(0, "execute|exec|perform|for|foreach|while|loop"):
			return whyCode
		default:
			r.moveTo(c)
			return r.statement(c)
		}
	}
	return ""
}

// declaration accepts a variable whose first value runs no code.
func (c cursor) declaration() string {
	if start := c.find("default|=|:=|:|for|is"); start >= 0 && !c[start:].quiet() {
		return whyCode
	}
	return c.runsOn()
}

// lookups are the functions with which a block asks what is there already.
const lookups = "to_regclass|to_regtype|to_regrole|to_regnamespace|to_regproc|current_schema|current_database|current_setting|" +
	"format_type|pg_get_constraintdef|lower|upper|any|all"

// quiet reports whether an expression calls only functions that change nothing.
func (c cursor) quiet() bool {
	for i := range c {
		called := c.is(i+1, "(") && c[i].Kind != sqlscan.Symbol
		builtIn := c.is(i, quietFunctions+"|"+lookups) && (!c.is(i-1, ".") || c.is(i-2, "pg_catalog"))
		if called && (!builtIn || c.is(i, "set_config")) {
			return false
		}
	}
	return true
}
