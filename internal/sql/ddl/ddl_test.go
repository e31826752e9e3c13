package ddl_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/counterfoil-dev/counterfoil/internal/sql/ddl"
)

func spell(changes []ddl.Change) string {
	var all []string
	for _, c := range changes {
		parts := []string{string(c.Operation), strings.ToUpper(string(c.Alters)), c.Routine, c.Database, strings.Join(c.Schemas, ","), strings.Join(c.Table, "."), c.Column, c.NewColumn, strings.Join(c.NewTable, ".")}
		if c.Type != nil {
			parts = append(parts, c.Type.String())
		}
		for i, set := range []bool{c.Cast, c.Computed, c.Cascade, c.Required} {
			if set {
				parts = append(parts, []string{"CAST", "COMPUTED", "CASCADE", "REQUIRED"}[i])
			}
		}
		all = append(all, strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " "))
	}
	return strings.Join(all, "; ")
}

// Each is a platform, a script, and what it does. No change may hold "secret".
var scripts = [][3]string{
	{"postgres", `BEGIN; ALTER TABLE IF EXISTS ONLY Public.T DROP COLUMN IF EXISTS a CASCADE, DROP "B""c", ADD d int DEFAULT 1; COMMIT;`,
		`drop-column public.t a CASCADE; drop-column public.t B"c; add-column public.t d`},
	{"postgres", `alter table t alter a type numeric(10, 2) using a::numeric, alter column b set data type timestamp(3) with time zone, alter c set not null`,
		"retype-column t a numeric(10,2) CAST; retype-column t b timestamp(3) with time zone; alter-table t"},
	{"postgres", `ALTER TABLE t ALTER a TYPE character varying(5)[] USING string_to_array(a, 'secret')`, "retype-column t a character varying(5)[] COMPUTED"},
	{"postgres", `ALTER TABLE t ALTER type TYPE uuid USING CAST(type AS uuid), ALTER index TYPE int`, "retype-column t type uuid CAST; retype-column t index int"},
	{"postgres", `ALTER TABLE t RENAME a TO b; ALTER TABLE t RENAME COLUMN key TO c; ALTER TABLE t RENAME index TO d; ALTER TABLE t RENAME TO u; ALTER VIEW v SET SCHEMA s`,
		"rename-column t a b; rename-column t key c; rename-column t index d; rename-table t u; rename-table v s.v"},
	{"postgres", `ALTER TABLE t DROP key, DROP index CASCADE, DROP partition, DROP CONSTRAINT c, ALTER a DROP DEFAULT, OWNER TO x`,
		"drop-column t key; drop-column t index CASCADE; drop-column t partition; alter-table t; alter-table t; alter-table t"},
	{"postgres", `ALTER TABLE t ADD CONSTRAINT f FOREIGN KEY (a, b) REFERENCES u (a, b) ON DELETE CASCADE NOT VALID; ALTER TABLE t RENAME CONSTRAINT a TO b`, "alter-table t; alter-table t"},
	{"postgres", `DROP TABLE IF EXISTS a, s.b CASCADE; DROP MATERIALIZED VIEW m; TRUNCATE ONLY a, b RESTART IDENTITY`,
		"drop-table a CASCADE; drop-table s.b CASCADE; drop-table m; truncate-table a; truncate-table b"},
	{"postgres", "-- DROP TABLE a;\n/* /* DROP TABLE b; */ ; */ COMMENT ON COLUMN s.t.c IS $x$secret; DROP TABLE c$x$; COMMENT ON TABLE t IS E'\\'; DROP TABLE secret'", "alter-table s.t; alter-table t"},
	{"postgres", `CREATE TEMP TABLE n (a int REFERENCES t ON DELETE SET NULL) ON COMMIT DROP; CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS i ON ONLY t (a); DROP INDEX i`, "create-table n; alter-table t; other"},
	{"postgres", `CREATE EXTENSION IF NOT EXISTS pgcrypto; CREATE TYPE m AS ENUM ('secret'); ALTER TYPE m ADD VALUE 'secret2'; GRANT SELECT, DELETE, TRUNCATE ON t TO r; CREATE POLICY p ON t FOR DELETE USING (true)`, "other; other; other; other; other t"},
	{"postgres", `CREATE OR REPLACE FUNCTION f() RETURNS trigger AS $$ BEGIN NEW.at = now(); RETURN NEW; END $$ LANGUAGE plpgsql;
		CREATE TRIGGER g BEFORE UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION f();`, "other; other"},
	{"postgres", `INSERT INTO t VALUES ('secret') ON CONFLICT DO NOTHING; UPDATE u SET a = 1; WITH d AS (DELETE FROM v RETURNING *) SELECT count(*) FROM d`, "write-rows t; write-rows VALUES u a; delete-rows v"},
	{"postgres", "\\set ON_ERROR_STOP on\nSELECT pg_catalog.set_config('search_path', '', false);\nSET standard_conforming_strings = on;\nSET search_path TO a, \"B\";\nDROP TABLE t", "drop-table a,B t"},
	{"postgres", "CREATE TABLE n (a int)\nDROP TABLE t", "create-table n; drop-table t"},
	{"postgres", "CREATE OR REPLACE VIEW v AS SELECT replace(a, 'secret', '') FROM t", "replace-table DEFINITION v"},

	{"postgres", `UPDATE t SET a = b IS DISTINCT FROM c, (d, "E") = (1, 'secret') FROM u, v WHERE f = 1; UPDATE t SET a = 1, g[1] = 2; UPDATE t SET a.b = 1`,
		"write-rows VALUES t a; write-rows VALUES t d; write-rows VALUES t E; write-rows VALUES t; write-rows VALUES t"},
	{"postgres", `INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET b = 2; WITH x AS (UPDATE u SET a = 1 RETURNING a) SELECT 1; INSERT INTO t SELECT a FROM u FOR UPDATE`,
		"write-rows VALUES t b; write-rows VALUES u; write-rows t"},
	{"postgres", `MERGE INTO t USING u ON t.a = u.a WHEN MATCHED THEN UPDATE SET b = 1`, "write-rows VALUES t b"},
	{"mysql", "REPLACE INTO t VALUES (1); INSERT INTO u VALUES (1) ON DUPLICATE KEY UPDATE a = 1; UPDATE v SET v.a = 1; REVOKE SELECT ON d.* FROM r",
		"write-rows VALUES t; write-rows VALUES u; write-rows VALUES v a; other ACCESS"},
	{"postgres", `REVOKE SELECT (a), DELETE ON TABLE t, s.u FROM r; REVOKE ALL ON ALL TABLES IN SCHEMA s FROM r; REVOKE readers FROM r; DROP ROLE r; ALTER ROLE r NOLOGIN; ALTER ROLE r LOGIN`,
		"other ACCESS t; other ACCESS s.u; other ACCESS; other ACCESS; other ACCESS; other ACCESS; other"},
	{"postgres", `ALTER TABLE t FORCE ROW LEVEL SECURITY, ENABLE TRIGGER g; CREATE POLICY p ON t AS RESTRICTIVE FOR SELECT USING (a = 'secret'); ALTER POLICY p ON t TO r; DROP POLICY IF EXISTS p ON t; ALTER VIEW v SET (security_invoker = on)`,
		"alter-table POLICY t; alter-table t; other POLICY t; other POLICY t; other POLICY t; alter-table POLICY v"},
	{"postgres", `REFRESH MATERIALIZED VIEW m; REFRESH MATERIALIZED VIEW m WITH NO DATA`, "other; other ROWS m"},
	{"postgres", `CREATE FUNCTION f() RETURNS int RETURN 1; CREATE OR REPLACE FUNCTION s.f() RETURNS int RETURN 2; DROP FUNCTION IF EXISTS f(int); ALTER FUNCTION f SET SCHEMA s; ALTER FUNCTION f() OWNER TO r`,
		"other; other FUNCTION s.f; other FUNCTION f; other FUNCTION f; other"},
	{"snowflake", "ALTER TABLE t MODIFY COLUMN a SET MASKING POLICY p; ALTER TABLE t ADD ROW ACCESS POLICY p ON (a); ALTER VIEW v ALTER COLUMN a UNSET MASKING POLICY",
		"alter-table POLICY t; alter-table POLICY t; alter-table POLICY v"},
	{"oracle", "ALTER TABLE t SET UNUSED (a, b); ALTER TABLE t SET UNUSED COLUMN c", "drop-column t a; drop-column t b; drop-column t c"},
	{"databricks", "ALTER TABLE t SET LOCATION 'secret'; ALTER TABLE t ALTER COLUMN a SET MASK m", "alter-table ROWS t; alter-table POLICY t"},
	{"mssql", "ALTER TABLE t ALTER COLUMN a ADD MASKED WITH (FUNCTION = 'secret()'); DENY SELECT ON OBJECT::dbo.t TO r", "alter-table POLICY t; other ACCESS dbo.t"},
	{"bigquery", "ALTER TABLE d.t SET OPTIONS (description = 'secret', partition_expiration_days = 7); ALTER TABLE d.t SET OPTIONS (expiration_timestamp = NULL); ALTER SCHEMA d SET OPTIONS (default_table_expiration_days = 1)",
		"alter-table EXPIRY d.t; alter-table d.t; other EXPIRY"},
	{"postgres", `ALTER TABLE t ADD a int NOT NULL, ADD b int NOT NULL DEFAULT 0, ADD c bigserial NOT NULL, ADD d int CHECK (d IS NOT NULL), ADD e int DEFAULT 1 NOT NULL; ALTER TABLE t ALTER e DROP DEFAULT`,
		"add-column t a REQUIRED; add-column t b; add-column t c; add-column t d; add-column t e REQUIRED; alter-table t"},
	{"postgres", `DO $x$ DECLARE n numeric(4) := 0; BEGIN SELECT count(*) INTO n FROM pg_type;
		IF NOT EXISTS (SELECT 1 FROM pg_type WHERE typname = 'secret') THEN
			CREATE TYPE m AS ENUM ('secret');
		ELSIF to_regclass('t') IS NULL THEN RAISE NOTICE 'secret'; ELSE DROP TABLE t; END IF;
		EXCEPTION WHEN duplicate_object OR SQLSTATE '42P07' THEN NULL; WHEN others THEN TRUNCATE u; END $x$ LANGUAGE plpgsql; DO 'BEGIN CREATE INDEX ON v (a); END'`,
		"other; drop-table t; truncate-table u; alter-table v"},

	{"mysql", "# DROP TABLE x\nALTER TABLE `d`.`t` MODIFY COLUMN a BIGINT UNSIGNED NOT NULL AFTER b, CHANGE c d ENUM('secret', 'x'), DROP INDEX i, DROP PRIMARY KEY, DROP `e`, ALGORITHM=INPLACE",
		"retype-column d.t a bigint unsigned; retype-column d.t c enum; rename-column d.t c d; alter-table d.t; alter-table d.t; drop-column d.t e; alter-table d.t"},
	{"mariadb", "USE shop; RENAME TABLE a TO b, c TO d; ALTER TABLE e RENAME f; ALTER TABLE g DROP PARTITION p1, p2", "rename-table shop a b; rename-table shop c d; rename-table shop e f; delete-rows shop g"},
	{"mysql", `ALTER TABLE t ADD (a INT, b TEXT COMMENT "secret\"; DROP TABLE u"), MODIFY c SET('secret')`, "add-column t a; add-column t b; retype-column t c set"},
	{"snowflake", "USE SCHEMA db.s; ALTER TABLE t DROP COLUMN a, b; // note\nALTER TABLE t ALTER (c SET DATA TYPE NUMBER(10), d COMMENT 'secret')",
		"drop-column db s t a; drop-column db s t b; retype-column db s t c number(10); alter-table db s t"},
	{"snowflake", "CREATE OR REPLACE TRANSIENT TABLE t CLONE u; ALTER TABLE a SWAP WITH b; TRUNCATE TABLE IF EXISTS c", "replace-table t; replace-table a; replace-table b; truncate-table c"},
	{"bigquery", "ALTER TABLE `my-project.d.t` ADD COLUMN s STRUCT<a INT64, b ARRAY<STRING>>, DROP COLUMN IF EXISTS c; DROP TABLE my-project.d.u; ALTER TABLE d.t SET OPTIONS (description = '''secret'; x''')",
		"add-column my-project.d.t s; drop-column my-project.d.t c; drop-table my-project.d.u; alter-table d.t"},
	{"mssql", "SET ANSI_NULLS ON\nGO\nALTER TABLE [dbo].[My T] ALTER COLUMN [a] [nvarchar](max) NOT NULL\nGO\nIF OBJECT_ID(N'u', N'U') IS NOT NULL DROP TABLE u\nBEGIN TRAN\nALTER TABLE t DROP CONSTRAINT c, COLUMN d, e\nCOMMIT",
		"retype-column dbo.My T a nvarchar(max); drop-table u; alter-table t; drop-column t d; drop-column t e"},
	{"mssql", "EXEC sp_rename N'[dbo].[t].[a]', N'b', 'COLUMN'; EXECUTE sys.sp_rename @newname = 'v', @objname = 'dbo.u'", "rename-column dbo.t a b; rename-table dbo.u v"},
	{"mssql", "IF COL_LENGTH('t', 'a') IS NOT NULL\nBEGIN\n  ALTER TABLE t DROP COLUMN a\nEND\nELSE\n  PRINT 'secret'", "drop-column t a"},
	{"oracle", "ALTER TABLE t MODIFY (a VARCHAR2(10 CHAR), b NOT NULL);\nALTER TABLE t DROP (c, d) CASCADE CONSTRAINTS\n/\nDROP TABLE u PURGE", "retype-column t a varchar2(10); alter-table t; drop-column t c; drop-column t d; drop-table u"},
	{"", "ALTER TABLE [t] DROP COLUMN `a`", "drop-column t a"},
}

// Nothing may pass for harmless that could change a table.
var doubtful = [][2]string{
	{"postgres", `DO $$ BEGIN EXECUTE 'DROP TABLE secret'; END $$`},
	{"postgres", `SELECT drop_old_things('secret')`},
	{"postgres", `CALL tidy()`},
	{"postgres", `DO $$ BEGIN IF tidy() THEN NULL; END IF; END $$`},
	{"postgres", `DO $$ BEGIN IF mine.lower('secret') THEN NULL; END IF; END $$`},
	{"postgres", `DO $$ DECLARE n int := tidy(); BEGIN END $$`},
	{"postgres", `DO $$ DECLARE n int; BEGIN n := tidy(); END $$`},
	{"postgres", `DO $$ BEGIN RAISE NOTICE '%', tidy(); END $$`},
	{"postgres", `DO $$ BEGIN PERFORM tidy(); END $$`},
	{"postgres", `DO $$ BEGIN FOR r IN SELECT 1 LOOP NULL; END LOOP; END $$`},
	{"postgres", `DO $$ BEGIN SET search_path = other; END $$`},
	{"postgres", `DO $$ BEGIN END $$ LANGUAGE plperl`},
	{"postgres", "BEGIN;\n-- THIS OPERATION CANNOT BE WRITTEN AS SQL\nCOMMIT;"},
	{"postgres", "--\u00a0THIS\u00a0OPERATION\u00a0CANNOT\u00a0BE\u00a0WRITTEN\u00a0AS\u00a0SQL"},
	{"postgres", "-- MIGRATION NOW PERFORMS OPERATION THAT CANNOT BE WRITTEN AS SQL:\n"},
	{"postgres", `CREATE FUNCTION f() RETURNS int AS 'DROP TABLE secret; SELECT 1' LANGUAGE sql`},
	{"postgres", `DROP SCHEMA s CASCADE`},
	{"postgres", `DROP TYPE m CASCADE`},
	{"postgres", `ALTER SCHEMA a RENAME TO b`},
	{"postgres", `ALTER TABLE {{ table }} ADD a int`},
	{"postgres", `ALTER TABLE ${schema}.t ADD a int`},
	{"postgres", `ALTER TABLE :name ADD a int`},
	{"postgres", `ALTER TABLE t_{n} ADD a int`},
	{"postgres", `COMMENT ON TABLE t IS 'secret; DROP TABLE u`},
	{"postgres", `/* DROP TABLE u`},
	{"postgres", "-- note\rDROP TABLE u;"},
	{"postgres", "SELECT 'DROP TABLE secret' \\gexec"},
	{"postgres", "\\i other.sql"},
	{"postgres", "\\echo a \\\\ DROP TABLE t"},
	{"postgres", `SET standard_conforming_strings = off`},
	{"postgres", `SELECT set_config('search_path', 'other', false)`},
	{"postgres", `CREATE TABLE n (a int; DROP INDEX i`},
	{"postgres", `ALTER TABLE t FROBNICATE`},
	{"postgres", `ALTER TABLE t DROP COLUMN`},
	{"postgres", `ALTER TABLE t DROP COLUMN 'secret'`},
	{"postgres", `EXPLAIN ANALYZE DELETE FROM t`},
	{"mysql", `/*!50000 DROP TABLE t */`},
	{"mysql", `SELECT 1 AS $a$; DROP TABLE t; SELECT 1 AS $a$`},
	{"mysql", `SET @s = 'DROP TABLE secret'; PREPARE p FROM @s`},
	{"mssql", `EXEC('DROP TABLE secret')`},
	{"mssql", `CREATE TABLE n (a int) DROP TABLE t`},
	{"mssql", `ALTER TABLE t ADD a int DELETE u`},
	{"mssql", `PRINT 'secret' TRUNCATE TABLE t`},
	{"mssql", `GRANT SELECT ON t TO r DROP TABLE u`},
	{"mssql", `ALTER SCHEMA a TRANSFER b.t`},
	{"snowflake", `EXECUTE IMMEDIATE $$ DROP TABLE secret $$`},
	{"snowflake", `DROP TABLE IDENTIFIER('secret')`},
	{"snowflake", `CREATE OR REPLACE SCHEMA s`},
	{"bigquery", `IF true THEN LOAD DATA OVERWRITE d.t FROM FILES (uris = ['secret']); END IF`},
	{"", `COMMENT ON TABLE t IS 'secret\'; DROP TABLE u; -- '`},
	{"", "\x00\x01\x02"},
}

func TestScripts(t *testing.T) {
	for _, script := range scripts {
		assert.Equal(t, script[2], spell(ddl.Read(script[1], script[0])), script[1])
	}
}

func TestWhatCannotBeReadIsReported(t *testing.T) {
	for _, script := range doubtful {
		changes := ddl.Read(script[1], script[0])
		assert.Contains(t, spell(changes), "unreadable", script[1])
		assert.NotContains(t, fmt.Sprint(changes), "secret")
	}
}

func TestDoubtHidesNoOtherStatement(t *testing.T) {
	changes := ddl.Read("DO $$\n$$;\n\nALTER TABLE {{ t }} ADD a int;\n-- note\nDROP TABLE u", "postgres")
	assert.Equal(t, "unreadable; unreadable; drop-table u", spell(changes))
	assert.Equal(t, []int{1, 4, 6}, []int{changes[0].Line, changes[1].Line, changes[2].Line})
}

func TestStatementsInABlockHaveTheirOwnLines(t *testing.T) {
	changes := ddl.Read("\nDO\n$$ BEGIN\nDROP TABLE a;\nIF true THEN\nTRUNCATE b; END IF; END $$;\nDROP TABLE c", "postgres")
	assert.Equal(t, []int{4, 6, 7}, []int{changes[0].Line, changes[1].Line, changes[2].Line})
}

func TestDownSections(t *testing.T) {
	for text, want := range map[string]string{
		"-- +goose Up\n-- +goose StatementBegin\nDROP TABLE a;\n-- +goose StatementEnd\n-- +goose Down\nDROP TABLE b;": "drop-table a",
		"-- migrate:up transaction:false\nDROP TABLE a;\n-- migrate:down\nDROP TABLE b;\n-- migrate:up\nDROP TABLE c;": "drop-table a; drop-table c",
		"-- +goose Down\nDROP TABLE b;":                                                                                    "drop-table b",
		"-- +migrate Up\nCOMMENT ON TABLE a IS '\n-- +migrate Down\n'; DROP TABLE b;":                                      "unreadable",
		"-- +goose Up\nDROP TABLE a; -- +goose Down\nDROP TABLE b;\n-- +goose Downstream users were told\nDROP TABLE c;\n": "drop-table a; drop-table b; drop-table c",
	} {
		up, _ := ddl.WithoutDown(text)
		assert.Equal(t, want, spell(ddl.Read(up, "postgres")), text)
		assert.Equal(t, strings.Count(text, "\n"), strings.Count(up, "\n"))
	}
}

func TestEncodings(t *testing.T) {
	for _, file := range []string{"\xef\xbb\xbf-- é\r\n", "\xff\xfe-\x00-\x00 \x00\xe9\x00\r\x00\n\x00", "-- é\n"} {
		text, err := ddl.Text([]byte(file), "")
		assert.NoError(t, err)
		assert.Equal(t, "-- é\n", text)
	}
}

func TestStrayBytesInCommentsAndLiteralsArePassedOver(t *testing.T) {
	seen := map[string]bool{}
	for _, stray := range []string{"\xe9", "\xe8", "\x00", "\uFFFD", "\uFFFDe9", "\xefbfbd", "\xef\xbfbd", "é"} {
		for _, form := range []string{"-- %s\n", "/* %s */", "COMMENT ON TABLE t IS '%s';"} {
			text, err := ddl.Text([]byte(fmt.Sprintf(form, stray)+"DROP TABLE café"), "postgres")
			assert.NoError(t, err)
			assert.True(t, utf8.ValidString(text))
			assert.False(t, seen[text], "two files give %q", text)
			seen[text] = true
			changes := ddl.Read(text, "postgres")
			assert.Equal(t, []string{"café"}, changes[len(changes)-1].Table)
		}
	}
}

func TestStrayBytesElsewhereNameTheirLine(t *testing.T) {
	for file, line := range map[string]int{
		"-- \xe9\nDROP TABLE caf\xe9":     2,
		"\n\nDROP TABLE `caf\xe9`;":       3,
		"/*!50001\nDROP TABLE caf\xe9 */": 2,
		"-\x00-\x00 \x00a\x00":            1,
		"\x00D\x00R":                      1,
	} {
		_, err := ddl.Text([]byte(file), "mysql")
		assert.ErrorContains(t, err, fmt.Sprintf("line %d is not UTF-8", line), "%q", file)
	}
	text, err := ddl.Text([]byte("EXEC sp_rename '[caf\xe9]', 'b'"), "mssql")
	assert.NoError(t, err)
	assert.Equal(t, ddl.Unreadable, ddl.Read(text, "mssql")[0].Operation)
}

func TestConvert(t *testing.T) {
	for want, cases := range map[ddl.Conversion][]string{
		ddl.Widening: {
			"postgres INTEGER>bigint", "postgres int4>numeric", "postgres INTEGER()>numeric(12,2)", "postgres NUMERIC(12, 2)>numeric(14,3)", "postgres int>double precision",
			"postgres VARCHAR(length=80)>character varying(80)", "postgres varchar(5)>text", "postgres DATE>timestamp", "postgres int[]>bigint[]", "postgres mood>mood",
			"postgres TIMESTAMP(timezone=True)>timestamptz", "snowflake NUMBER(38,0)>int", "mysql TINYINT(1)>boolean", "mssql VARCHAR(10)>nvarchar(max)", "bigquery INT64>bignumeric",
			"mysql ENUM('a','b')>enum('a','b','c')",
		},
		ddl.Narrowing: {
			"postgres BIGINT>int", "postgres NUMERIC(12, 2)>numeric(12,4)", "postgres NUMERIC(12, 2)>bigint", "postgres TEXT>varchar(10)", "postgres VARCHAR>varchar(500)",
			"postgres TIMESTAMP>date", "postgres TIMESTAMP>timestamptz", "postgres numeric>real", "postgres json>jsonb", "postgres text>uuid", "mysql INT>int unsigned",
			"mysql DECIMAL(12,2)>decimal", "mssql VARCHAR(10)>varchar", "mssql NVARCHAR(10)>varchar(10)", "mysql ENUM('a','b')>enum('a')", "mysql LONGTEXT>text",
		},
		ddl.Mismatch:  {"postgres NUMERIC(12, 2)>date", "postgres int>text", "postgres text>boolean", "postgres int>int[]", "postgres money>float8", "postgres bytea>jsonb"},
		ddl.Undecided: {"postgres text>mood", "postgres mood>text"},
	} {
		for _, each := range cases {
			platform, types, _ := strings.Cut(each, " ")
			from, to, _ := strings.Cut(types, ">")
			assert.Equal(t, want, ddl.Convert(from, "", ddl.ParseType(to), platform, false), each)
		}
	}
	assert.Equal(t, ddl.Mismatch, ddl.Convert("numeric", "", ddl.ParseType("real"), "postgres", true))
	assert.Equal(t, ddl.Mismatch, ddl.Convert("Nullable(Decimal)", "Number", ddl.ParseType("date"), "clickhouse", false))
}

// FuzzRead holds that nothing before a DROP makes it vanish without a warning being raised.
func FuzzRead(f *testing.F) {
	for _, script := range scripts {
		f.Add(script[1], script[0])
	}
	for _, script := range doubtful {
		f.Add(script[1], script[0])
	}
	f.Fuzz(func(t *testing.T, script, platform string) {
		text, err := ddl.Text([]byte(script), platform)
		if err != nil {
			text = script
		}
		for _, c := range ddl.Read(text, platform) {
			if c.Line < 1 || c.Line > strings.Count(text, "\n")+1 || c.Operation == ddl.RetypeColumn && c.Type == nil {
				t.Fatalf("malformed: %+v", c)
			}
			if c.Type != nil {
				ddl.Convert(text, "", c.Type, platform, true)
			}
		}
		ddl.WithoutDown(text)
		if !slices.ContainsFunc(ddl.Read(text+"\n;\nDROP TABLE canary;", platform), func(c ddl.Change) bool {
			return c.Operation == ddl.Unreadable || c.Operation == ddl.DropTable && c.Table[0] == "canary"
		}) {
			t.Fatal("the DROP was passed over")
		}
	})
}
