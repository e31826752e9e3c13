package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

const (
	ownSchemas = `n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'`
	ownTables  = `c.relkind IN ('r', 'p', 'v', 'm', 'f') AND ` + ownSchemas

	postgresTables = `SELECT 'c' || c.oid, n.nspname, c.relname, c.relkind::text, coalesce(obj_description(c.oid, 'pg_class'), ''),
			coalesce(CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END, '')
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE ` + ownTables

	postgresColumns = `SELECT 'c' || c.oid, a.attname, format_type(a.atttypid, a.atttypmod), NOT a.attnotnull, coalesce(d.description, ''),
			coalesce(pg_get_expr(g.adbin, g.adrelid), '')
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
		LEFT JOIN pg_description d ON d.classoid = 'pg_class'::regclass AND d.objoid = c.oid AND d.objsubid = a.attnum
		LEFT JOIN pg_attrdef g ON a.attgenerated <> '' AND g.adrelid = c.oid AND g.adnum = a.attnum
		WHERE a.attnum > 0 AND NOT a.attisdropped AND ` + ownTables + ` ORDER BY c.oid, a.attnum`

	// A body in the standard's form is kept parsed, with an empty prosrc.
	postgresFunctions = `SELECT 'f' || p.oid, n.nspname, p.proname, l.lanname, p.provolatile = 'i',
			coalesce(CASE WHEN p.prosrc = '' THEN pg_get_functiondef(p.oid) ELSE p.prosrc END, '')
		FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
		WHERE p.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype) AND ` + ownSchemas + `
		ORDER BY p.proargtypes::text`

	// What views, row policies and functions read or call, also through an operator.
	// A partition and its parent each hold rows of the other.
	postgresEdges = `SELECT coalesce('c' || r.ev_class, 'c' || y.polrelid, 'f' || d.objid),
			coalesce('f' || o.oprcode::oid, CASE WHEN d.refclassid = 'pg_class'::regclass THEN 'c' ELSE 'f' END || d.refobjid)
		FROM pg_depend d
		LEFT JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid AND r.ev_type = '1'
		LEFT JOIN pg_policy y ON d.classid = 'pg_policy'::regclass AND y.oid = d.objid
		LEFT JOIN pg_operator o ON d.refclassid = 'pg_operator'::regclass AND o.oid = d.refobjid
		WHERE (r.oid IS NOT NULL OR y.oid IS NOT NULL OR d.classid = 'pg_proc'::regclass)
			AND d.refclassid IN ('pg_class'::regclass, 'pg_proc'::regclass, 'pg_operator'::regclass)
		UNION SELECT 'c' || inhparent, 'c' || inhrelid FROM pg_inherits
		UNION SELECT 'c' || inhrelid, 'c' || inhparent FROM pg_inherits`
)

type postgres struct {
	*builder
	tx       *sql.Tx
	settings catalog.Settings
	database string
	// byID holds tables as c and functions as f, followed by their OID.
	byID map[string]*catalog.Asset
}

func readPostgres(ctx context.Context, u *url.URL, settings catalog.Settings) (*catalog.Snapshot, error) {
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		// The driver's error quotes the URL.
		return nil, errors.New("the URL's port or options are not valid, or a file that they name cannot be read")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // Prepared statements do not pass every pooler.
	p := &postgres{builder: newBuilder(), settings: settings, byID: map[string]*catalog.Asset{}}
	err = readOnly(ctx, stdlib.OpenDB(*config), sql.LevelRepeatableRead, func(tx *sql.Tx) error {
		p.tx = tx
		for _, read := range []func(context.Context) error{p.start, p.tables, p.columns, p.functions, p.edges} {
			if err := read(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return p.snapshot(), nil
}

// start makes definitions come out with whole names, and alike whatever the role's settings.
func (p *postgres) start(ctx context.Context) error {
	for _, setting := range []string{
		"search_path = pg_catalog", "TimeZone = 'UTC'", "DateStyle = 'ISO'", "IntervalStyle = 'postgres'", "quote_all_identifiers = off",
	} {
		if _, err := p.tx.ExecContext(ctx, "SET LOCAL "+setting); err != nil {
			return err
		}
	}
	return p.tx.QueryRowContext(ctx, "SELECT current_database()").Scan(&p.database)
}

func (p *postgres) tables(ctx context.Context) error {
	var id, schema, name, kind, comment, definition string
	return eachRow(ctx, p.tx, postgresTables, []any{&id, &schema, &name, &kind, &comment, &definition}, func() {
		asset := p.dataset(p.settings.Dataset("postgres", p.database, schema, name), name)
		asset.Description, p.byID[id] = comment, asset
		switch kind {
		case "v":
			asset.Storage = catalog.View
			define(asset, definition)
		case "m":
			asset.Storage = catalog.Stored
			define(asset, definition)
		case "r", "p":
			asset.Storage = catalog.Stored
		}
	})
}

func (p *postgres) columns(ctx context.Context) error {
	var id, name, nativeType, comment, expression string
	var nullable bool
	return eachRow(ctx, p.tx, postgresColumns, []any{&id, &name, &nativeType, &nullable, &comment, &expression}, func() {
		field := catalog.NewField(name, nativeType, nullable)
		field.Description = comment
		if expression != "" {
			field.GeneratedFrom = catalog.NamesIn(expression, "postgres")
		}
		p.addField(p.byID[id], field)
	})
}

func (p *postgres) functions(ctx context.Context) error {
	var id, schema, name, language, body string
	var immutable bool
	bodies := map[*catalog.Asset][]string{}
	err := eachRow(ctx, p.tx, postgresFunctions, []any{&id, &schema, &name, &language, &immutable, &body}, func() {
		entity := p.settings.Function("postgres", p.database, schema, name)
		if p.assets[entity] == nil {
			p.assets[entity] = &catalog.Asset{
				URN: entity, Type: "dataJob", Name: name, Subtypes: []string{catalog.FunctionSubtype},
				Inputs: catalog.InputsListed, Definition: &catalog.Definition{},
			}
		}
		function := p.assets[entity]
		p.byID[id] = function
		function.Definition.Template += body + "\n;\n"
		switch {
		case language == "sql" || language == "plpgsql":
			bodies[function] = append(bodies[function], body)
		case !immutable || language != "c" && language != "internal":
			function.Inputs = catalog.InputsHidden
		}
	})
	byName := map[string][]string{}
	for entity, asset := range p.assets {
		name := strings.ToLower(asset.Name)
		byName[name] = append(byName[name], entity)
	}
	for function, overloads := range bodies {
		for _, body := range overloads {
			readBody(function, body, byName)
		}
	}
	return err
}

// runsText matches the words with which a body runs SQL that it has as text.
var runsText = lazy.Regexp(`^(execute|ts_stat|ts_rewrite|(query|table|cursor|schema|database)_to_xml\w*)$`)

// readBody takes a function to read every table, and call every function, whose name is a
// word in its body. PostgreSQL keeps no record of them, and the caller's search path decides.
func readBody(function *catalog.Asset, body string, byName map[string][]string) {
	var named []string
	for _, token := range sqlscan.Tokens(body, "postgresql") {
		word := strings.ToLower(token.Text)
		switch {
		case token.Kind == sqlscan.Doubt, token.Kind == sqlscan.Word && runsText.MatchString(word):
			function.Inputs = catalog.InputsHidden
		case token.Kind == sqlscan.Word, token.Kind == sqlscan.QuotedName:
			named = append(named, byName[word]...)
		}
	}
	function.AddUpstream(slices.DeleteFunc(named, func(entity string) bool { return entity == function.URN })...)
}

func (p *postgres) edges(ctx context.Context) error {
	var readerID, readID string
	return eachRow(ctx, p.tx, postgresEdges, []any{&readerID, &readID}, func() {
		if reader, read := p.byID[readerID], p.byID[readID]; reader != nil && read != nil && reader != read {
			reader.AddUpstream(read.URN)
		}
	})
}
