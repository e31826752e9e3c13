package ddl

import (
	"slices"
	"strings"
)

// An Aspect is something besides names and types that decides the answers that readers get.
type Aspect string

// The aspects.
const (
	// Values are those in the rows that are there, and Rows is which rows those are.
	Values Aspect = "values"
	Rows   Aspect = "rows"
	// Access is who may read, and Policy which rows and values they see.
	Access Aspect = "access"
	Policy Aspect = "policy"
	// Definition is the query of a view or a model.
	Definition Aspect = "definition"
	Function   Aspect = "function"
	Expiry     Aspect = "expiry"
)

// contains reports whether a phrase occurs anywhere, also in parentheses.
func (c cursor) contains(phrase ...string) bool {
	for i := range c {
		if c[i:].starts(phrase...) {
			return true
		}
	}
	return false
}

// aspect returns what a clause that leaves names and types alone still alters, or "".
func (c cursor) aspect() Aspect {
	if c.contains("row", "level", "security") || c.contains("access|masking|aggregation|projection|join|privacy", "policy|policies") ||
		c.contains("add|drop", "masked") || c.contains("set|drop", "mask") || c.contains("row", "filter") || c.mentions("security_invoker|data_policies") {
		return Policy
	}
	if c.starts("set", "location") {
		return Rows
	}
	const expiries = "expiration_timestamp|partition_expiration_days|default_table_expiration_days|default_partition_expiration_days"
	for i := range c {
		switch {
		case c[i:].starts(expiries, "=") && !c[i+2:].starts("null", ",|)"):
			return Expiry
		case c[i:].starts("require_partition_filter", "=") && !c[i+2:].starts("false|null", ",|)"):
			return Access
		}
	}
	return ""
}

// altering adds a statement that alters answers and names no table.
func (r *reader) altering(aspect Aspect, rest cursor) string {
	r.add(Change{Operation: Other, Alters: aspect})
	return rest.runsOn()
}

// revoke reads REVOKE, and SQL Server's DENY.
func (r *reader) revoke(c cursor) string {
	objects, rest := c, c
	rest.past("to|from") // The privileges are named like statements.
	objects = objects[:max(len(c)-len(rest)-1, 0)]
	if !objects.past("on") {
		return r.altering(Access, rest)
	}
	if len(objects) > 1 && !objects.is(1, ".|,") && !objects.take("object", "::") {
		objects.object()
	}
	var tables [][]string
	for _, item := range objects.list() {
		table := r.name(&item)
		if table == nil || len(item) > 0 { // A schema, a function, or all tables.
			return r.altering(Access, rest)
		}
		tables = append(tables, table)
	}
	for _, table := range tables {
		r.add(Change{Operation: Other, Alters: Access, Table: table})
	}
	return rest.runsOn()
}

// policy reads what follows CREATE, ALTER or DROP POLICY.
func (r *reader) policy(c cursor) string {
	if !c.past("on") {
		return r.altering(Policy, c)
	}
	table := r.name(&c)
	if table == nil {
		return whyUnknown
	}
	change := Change{Operation: Other, Alters: Policy, Table: table}
	if c.take("as") && len(c) > 0 {
		c = c[1:]
	}
	if c.take("for", "insert|update|delete") || c.take("rename", "to") {
		change.Alters = ""
	}
	r.add(change)
	return c.runsOn()
}

func (r *reader) refresh(c cursor) string {
	if !c.contains("with", "no", "data") {
		return r.other(c)
	}
	change := Change{Operation: Other, Alters: Rows, Object: c.object()}
	c.take("concurrently")
	change.Table = r.name(&c)
	if change.Table == nil {
		return whyUnknown
	}
	r.add(change)
	return c.runsOn()
}

// routines are what a query can call, and the extensions that bring such things.
const routines = "function|procedure|proc|aggregate|extension"

// routine adds the removal or replacement of one of the routines.
func (r *reader) routine(c cursor) {
	c.take(routines)
	c.take("if", "exists")
	r.add(Change{Operation: Other, Alters: Function, Routine: strings.Join(r.name(&c), ".")})
}

// updated returns the columns whose values a statement about rows changes. "" stands for any.
func (r *reader) updated(c cursor) []string {
	updates := 0
	for i := range c {
		if c.is(i, "update") && !c.is(i-1, "for") {
			updates++
		}
	}
	switch {
	case c.is(0, "replace"), c.starts("insert", "or", "replace"), updates > 1:
		return []string{""}
	case updates == 0:
		return nil
	case !c.past("update") || !c.past("set"):
		return []string{""}
	}
	var columns []string
	for _, item := range c.assignments().list() {
		targets := []cursor{item[:max(item.find("="), 0)]}
		if inside, ok := targets[0].group(); ok {
			targets = inside.list()
		}
		for _, target := range targets {
			name := r.name(&target)
			// Elsewhere, the first part may be the table or the column.
			if name == nil || len(target) > 0 || len(name) > 1 && r.platform != "mysql" {
				return []string{""}
			}
			columns = append(columns, name[len(name)-1])
		}
	}
	return columns
}

// assignments cuts off the clauses that follow the list of a SET.
func (c cursor) assignments() cursor {
	depth := 0
	for i := range c {
		if depth == 0 && c.is(i, "from|where|returning") && !c.is(i-1, "distinct|.") {
			return c[:i]
		}
		depth += c.nesting(i)
	}
	return c
}

// historyTables are where migration tools note what they have run.
var historyTables = strings.Fields(`alembic_version django_migrations _prisma_migrations flyway_schema_history schema_migrations
	ar_internal_metadata __efmigrationshistory __migrationhistory databasechangelog databasechangeloglock goose_db_version
	gorp_migrations knex_migrations knex_migrations_lock sequelizemeta __drizzle_migrations atlas_schema_revisions
	__diesel_schema_migrations _sqlx_migrations doctrine_migration_versions pgmigrations mikro_orm_migrations kysely_migration`)

// Bookkeeping reports whether the change is a migration tool's upkeep of its own history table.
func (c Change) Bookkeeping() bool {
	if c.Table == nil || slices.Contains([]Operation{DropTable, RenameTable, ReplaceTable}, c.Operation) {
		return false
	}
	return slices.Contains(historyTables, strings.ToLower(c.Table[len(c.Table)-1]))
}
