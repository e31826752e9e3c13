//go:build integration

package migrate

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/sql/ddl"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
)

// A site is a database, and a role with no more rights than it is granted.
type site struct {
	*testing.T
	Database
	conn *pgx.Conn
	role string
}

func newSite(t *testing.T, setup string) *site {
	t.Parallel()
	s := &site{T: t, Database: Database{dbtest.Postgres(t), time.Minute}, role: identifier("app; " + rand.Text())}
	var err error
	s.conn, err = pgx.Connect(t.Context(), s.URL)
	require.NoError(t, err)
	s.exec("CREATE ROLE @role; " + setup)
	return s
}

// close must run before the test's context ends.
func (s *site) close() {
	s.exec("RESET ROLE; DROP OWNED BY @role; DROP ROLE @role")
	s.conn.Close(s.Context())
}

func (s *site) try(sql string) error {
	_, err := s.conn.Exec(s.Context(), strings.ReplaceAll(sql, "@role", s.role))
	return err
}

func (s *site) exec(sql string) {
	s.Helper()
	require.NoError(s, s.try(sql), sql)
}

func (s *site) shows(want, query string) {
	s.Helper()
	var got string
	require.NoError(s, s.conn.QueryRow(s.Context(), "SELECT string_agg(q::text, ' ') FROM ("+query+") q").Scan(&got), query)
	require.Equal(s, want, got, query)
}

func (s *site) generate(changes ...Alteration) *Migration {
	m, err := Generate(changes)
	require.NoError(s, err)
	return m
}

// run runs a phase twice, as a resumed apply would.
func (s *site) run(phase Phase) {
	s.Helper()
	for _, want := range []bool{true, false} {
		changed, err := s.Database.Run(s.Context(), phase)
		require.NoError(s, err, Script(phase.Statements))
		require.Equal(s, want, changed)
	}
}

func onTable(c Alteration) Alteration {
	c.Schema, c.Table, c.Object = "public", "t", "table"
	return c
}

func TestDropColumn(t *testing.T) {
	s := newSite(t, `CREATE TABLE t (id int, a text); INSERT INTO t VALUES (1, 'x'); COMMENT ON COLUMN t.a IS 'It''s old.'; CREATE VIEW v AS SELECT a FROM t`)
	defer s.close()
	m := s.generate(onTable(Alteration{Operation: ddl.DropColumn, Column: "a"}))
	_, err := s.Database.Run(t.Context(), m.Contract)
	require.ErrorContains(t, err, "what the expand phase made")

	s.run(m.Expand)
	s.shows("(x)", "SELECT a FROM v")
	s.shows(`("Deprecated, and to be dropped. It's old.")`, "SELECT col_description('t'::regclass, 2)")
	s.exec(Script(m.Expand.Rollback))
	s.shows(`("It's old.")`, "SELECT col_description('t'::regclass, 2)")

	s.run(m.Expand)
	_, err = s.Database.Run(t.Context(), m.Contract)
	require.ErrorAs(t, err, new(Failure))
	require.ErrorContains(t, err, "view v depends")
	s.exec("DROP VIEW v")
	s.run(m.Contract)
	s.shows("(1)", "SELECT * FROM t")
	require.Nil(t, m.Contract.Rollback)
}

func TestRetypeColumn(t *testing.T) {
	s := newSite(t, `CREATE TABLE t (id int, a varchar(20) UNIQUE DEFAULT 'none', edits int DEFAULT 0); INSERT INTO t VALUES (1, 'one');
		GRANT SELECT (id, a), INSERT (id, a), UPDATE (a) ON t TO @role;
		CREATE FUNCTION edited() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.edits := 1; RETURN NEW; END';
		CREATE TRIGGER edited BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION edited()`)
	defer s.close()
	m := s.generate(onTable(Alteration{Operation: ddl.RetypeColumn, Column: "a", Type: ddl.ParseType("varchar(4)"), Cast: true}))
	s.run(m.Expand)
	s.shows("(0)", "SELECT edits FROM t")

	s.exec("SET ROLE @role; INSERT INTO t (id, a) VALUES (2, 'far too long'); INSERT INTO t (id) VALUES (3)")
	s.shows(`(one,one) ("far too long",) (none,none)`, "SELECT a, a_new FROM t ORDER BY id")
	_, err := s.Database.Run(t.Context(), m.Contract)
	require.ErrorContains(t, err, "does not fit")
	require.NotContains(t, err.Error(), "far too")

	s.exec("UPDATE t SET a = 'two' WHERE id = 2")
	s.shows("(two)", "SELECT a_new FROM t WHERE id = 2")
	s.run(m.Contract)
	s.shows("(one) (two) (none)", "SELECT a FROM t ORDER BY id")
	require.ErrorContains(t, s.try("INSERT INTO t (id, a) VALUES (4, 'one')"), "unique")
	require.ErrorContains(t, s.try("INSERT INTO t (id, a) VALUES (4, 'seven')"), "too long")
}

func TestRenameColumn(t *testing.T) {
	s := newSite(t, `CREATE TABLE t (id int, a json NOT NULL DEFAULT '0'); INSERT INTO t VALUES (1, '1'); GRANT SELECT (id, a), INSERT (id, a), UPDATE (a) ON t TO @role`)
	defer s.close()
	m := s.generate(onTable(Alteration{Operation: ddl.RenameColumn, Column: "a", NewName: "b"}))
	s.run(m.Expand)
	s.exec(`SET ROLE @role; INSERT INTO t (id, a) VALUES (2, '2'); INSERT INTO t (id, b) VALUES (3, '3'); INSERT INTO t (id) VALUES (4);
		UPDATE t SET a = '10' WHERE id = 1; UPDATE t SET b = '20' WHERE id = 2`)
	const both = "(10,10) (20,20) (3,3) (0,0)"
	s.shows(both, "SELECT a, b FROM t ORDER BY id")
	s.run(m.Contract)
	s.shows("(10) (20) (3) (0)", "SELECT b FROM t ORDER BY id")
	s.exec("RESET ROLE; " + Script(m.Contract.Rollback))
	s.shows(both, "SELECT a, b FROM t ORDER BY id")
	s.exec(Script(m.Expand.Rollback))
	s.shows("(1,10)", "SELECT * FROM t WHERE id = 1")
}

func TestRenameTable(t *testing.T) {
	s := newSite(t, `CREATE TABLE t (id int PRIMARY KEY, a text DEFAULT 'new', hidden text); INSERT INTO t VALUES (1, 'x'), (-1, 'not theirs');
		GRANT SELECT, INSERT, UPDATE (a) ON t TO @role; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id > 0)`)
	defer s.close()
	m := s.generate(onTable(Alteration{Operation: ddl.RenameTable, NewName: "u"}))
	s.run(m.Expand)
	s.exec("SET ROLE @role; INSERT INTO t (id) VALUES (2) ON CONFLICT (id) DO NOTHING; UPDATE t SET a = 'y' WHERE id = 1")
	s.shows("(1,y) (2,new)", "SELECT id, a FROM t ORDER BY id")
	require.ErrorContains(t, s.try("DELETE FROM t"), "42501")
	require.ErrorContains(t, s.try("UPDATE t SET hidden = ''"), "42501")
	s.run(m.Contract)
	require.ErrorContains(t, s.try("SELECT FROM t"), "does not exist")
	s.exec("RESET ROLE; " + Script(m.Contract.Rollback) + Script(m.Expand.Rollback))
	s.shows("(r)", "SELECT relkind FROM pg_class WHERE relname IN ('t', 'u')")
}

func TestHostileNamesAndTypesStayWhatTheyAre(t *testing.T) {
	const attack = `"'); DROP TABLE canary; --$body$ %s \`
	name := func(n int) string { return fmt.Sprint(n, attack) }
	s := newSite(t, "CREATE TABLE canary (); CREATE SCHEMA "+identifier(name(0))+"; CREATE DOMAIN "+identifier(name(9))+" AS bigint")
	defer s.close()
	table := func(n int) string { return qualified(name(0), name(n)) }
	for n := 1; n <= 3; n++ {
		s.exec(fmt.Sprintf("CREATE TABLE %[1]s (%s int, %s int, %[4]s int); INSERT INTO %[1]s VALUES (5, 6, 7); GRANT SELECT (%[3]s) ON %[1]s TO @role",
			table(n), identifier(name(5)), identifier(name(6)), identifier(name(7))))
	}
	changes := []Alteration{
		{Operation: ddl.DropColumn, Table: name(1), Column: name(5)},
		{Operation: ddl.RenameColumn, Table: name(1), Column: name(6), NewName: name(8)},
		{Operation: ddl.RetypeColumn, Table: name(1), Column: name(7), Type: &ddl.Type{Name: name(9)}, Cast: true},
		{Operation: ddl.RenameTable, Table: name(2), NewName: name(4)},
		{Operation: ddl.DropTable, Table: name(3)},
	}
	for i := range changes {
		changes[i].Schema, changes[i].Object = name(0), "table"
	}
	m := s.generate(changes...)
	s.run(m.Expand)
	s.exec("SET standard_conforming_strings = off; " + Script(m.Expand.Rollback))
	s.exec("RESET standard_conforming_strings")
	s.run(m.Expand)
	s.exec("INSERT INTO " + table(1) + " VALUES (1, 2, 3)")
	s.shows("(1,2,3,2,3) (5,6,7,6,7)", "SELECT * FROM "+table(1)+" ORDER BY 1")
	s.shows("(5,6,7)", "SELECT * FROM "+table(2))
	s.run(m.Contract)
	s.shows("(2,t) (6,t)", fmt.Sprintf("SELECT %s, pg_typeof(%s) = %s::regtype FROM %s ORDER BY 1", identifier(name(8)), identifier(name(7)), literal(identifier(name(9))), table(1)))
	s.shows("(0)", "SELECT count(*) FROM canary")

	_, err := s.Database.Run(t.Context(), s.generate(Alteration{
		Operation: ddl.RetypeColumn, Schema: name(0), Table: name(4), Object: "table", Column: name(5), Type: &ddl.Type{Name: "int; DROP TABLE canary; --"},
	}).Expand)
	require.ErrorContains(t, err, `type "int; DROP TABLE canary; --" does not exist`)
}

func TestALockedTableChangesNothingAndCanBeTriedAgain(t *testing.T) {
	s := newSite(t, "CREATE TABLE t (a int); CREATE TABLE u (a int)")
	defer s.close()
	m := s.generate(onTable(Alteration{Operation: ddl.RenameColumn, Column: "a", NewName: "b"}),
		Alteration{Operation: ddl.RenameTable, Schema: "public", Table: "u", Object: "table", NewName: "v"})
	s.exec("BEGIN; LOCK u IN ACCESS SHARE MODE")
	_, err := Database{s.URL, 50 * time.Millisecond}.Run(t.Context(), m.Expand)
	require.ErrorContains(t, err, "lock_timeout")
	require.NotErrorAs(t, err, new(Failure))
	s.exec("COMMIT")
	require.ErrorContains(t, s.try("SELECT b FROM t"), "does not exist")
	s.run(m.Expand)
}
