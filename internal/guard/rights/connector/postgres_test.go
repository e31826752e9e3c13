//go:build integration

package connector_test

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/guard/rights/connector"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
)

// A warehouse has one table and three roles. In its statements, @ starts a role's name.
type warehouse struct {
	*testing.T
	db           *sql.DB
	prefix, dir  string
	binding      *connector.PostgresBinding
	unprivileged string
}

const awkwardTable = `sales."Reviews; 2026"`

func newWarehouse(t *testing.T) *warehouse {
	address, err := url.Parse(dbtest.Postgres(t))
	must(t, err)
	w := &warehouse{T: t, prefix: "R" + strings.ToLower(rand.Text()) + " ", dir: t.TempDir()}
	w.db, err = sql.Open("pgx", address.String())
	must(t, err)
	password, _ := address.User.Password()
	write(t, w.dir, "password", password)
	w.exec(`CREATE ROLE "@reader"; CREATE ROLE "@group"; CREATE ROLE "@stranger" LOGIN PASSWORD '` + password + `';
		CREATE SCHEMA sales; GRANT USAGE ON SCHEMA sales TO PUBLIC;
		CREATE TABLE $t (id int, "Body" text, origin text); INSERT INTO $t VALUES (1, 'a', 'partner'), (2, 'b', 'own');
		GRANT SELECT ON $t TO "@reader"`)
	t.Cleanup(func() {
		w.exec(`DROP OWNED BY "@reader", "@group", "@stranger" CASCADE; DROP ROLE "@reader", "@group", "@stranger"`)
		w.db.Close()
	})
	address.User = url.User(address.User.Username())
	w.binding = &connector.PostgresBinding{URL: address.String(), PasswordFile: "password", Table: awkwardTable, Roles: []string{w.prefix + "reader"}}
	address.User = url.User(w.prefix + "stranger")
	w.unprivileged = address.String()
	return w
}

func (w *warehouse) expand(statement string) string {
	return strings.NewReplacer(`"@`, `"`+w.prefix, "$t", awkwardTable).Replace(statement)
}

func (w *warehouse) exec(statement string) {
	w.Helper()
	_, err := w.db.Exec(w.expand(statement))
	must(w, err)
}

func (w *warehouse) value(query string) (value string) {
	w.Helper()
	must(w, w.db.QueryRow(w.expand(query)).Scan(&value))
	return value
}

func (w *warehouse) use(action string) *use {
	return newUse(w.T, w.dir, connector.Binding{Postgres: w.binding}, action)
}

func TestPostgresRevokesAndRestoresEveryGrant(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	w.exec(`GRANT INSERT ON $t TO "@reader" WITH GRANT OPTION; GRANT UPDATE ("Body") ON $t TO "@reader"; GRANT SELECT (id) ON $t TO PUBLIC; GRANT SELECT ON $t TO "@group"`)
	const grants = `SELECT string_agg(item, ' ' ORDER BY item) FROM (SELECT unnest(relacl)::text item FROM pg_class WHERE oid = '$t'::regclass
		UNION ALL SELECT attname || unnest(attacl)::text FROM pg_attribute WHERE attrelid = '$t'::regclass) items`
	before := w.value(grants)
	w.binding.Roles = append(w.binding.Roles, "public")
	u := w.use(connector.Freeze)
	if found, err := u.Preview(t.Context(), u.run); found != "grants to revoke: 4" {
		t.Fatal(found, err)
	}
	u.sees(u.Probe, false, "can still read")
	u.does(u.Apply, "changed")
	u.does(u.Apply, "unchanged")
	u.sees(u.Probe, true, "42501")
	u.sees(u.ProbeRestored, false, "cannot read")
	u.does(u.Undo, "changed")
	u.does(u.Undo, "unchanged")
	u.sees(u.ProbeRestored, true, "")
	if after := w.value(grants); after != before {
		t.Errorf("the grants were\n%s\nand are\n%s", before, after)
	}
}

func TestAccessThatSurvivesThroughPublicRoleMembershipOwnershipOrViewsIsCaught(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	u := w.use(connector.Quarantine)
	u.does(u.Apply, "changed")
	for _, c := range [][3]string{
		{`GRANT SELECT ON $t TO PUBLIC`, `REVOKE ALL ON $t FROM PUBLIC`, "through PUBLIC"},
		{`GRANT SELECT ("Body") ON $t TO PUBLIC`, `REVOKE ALL ON $t FROM PUBLIC`, "through PUBLIC"},
		{`GRANT SELECT ON $t TO "@group"; GRANT "@group" TO "@reader"`, `REVOKE "@group" FROM "@reader"`, "a role"},
		{`ALTER ROLE "@reader" NOINHERIT; GRANT "@group" TO "@reader"`, `REVOKE "@group" FROM "@reader"`, "as " + w.prefix + "group"},
		{`CREATE VIEW v AS TABLE $t; CREATE VIEW w AS TABLE v; GRANT SELECT ON w TO "@reader"`, `DROP VIEW v CASCADE`, "read public.w"},
		{`CREATE TABLE part () INHERITS ($t); GRANT SELECT ON part TO "@reader"`, `DROP TABLE part`, "read public.part"},
		{`ALTER TABLE $t OWNER TO "@reader"; REVOKE ALL ON $t FROM "@reader"`, `ALTER TABLE $t OWNER TO CURRENT_USER`, "owns it"},
	} {
		u.sees(u.Probe, true, "")
		w.exec(c[0])
		u.sees(u.Probe, false, c[2])
		w.exec(c[1])
	}
}

func TestPostgresProbeThatCannotLookDoesNotPass(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	u := w.use(connector.Freeze)
	u.does(u.Apply, "changed")
	w.binding.URL = w.unprivileged
	u.sees(u.Probe, false, "cannot probe as")
	w.binding.Table = "sales.misspelt"
	u.sees(u.Probe, false, "does not exist")
	u.does(u.Apply, "does not exist")
}

func TestPostgresPurgeDeletesOnlyTheRevokedRowsAndIsProbed(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	w.binding.Where = "origin = 'partner' -- the feed"
	u := w.use(connector.Purge)
	if found, err := u.Preview(t.Context(), u.run); found != "rows to delete: 1" {
		t.Fatal(found, err)
	}
	w.exec(`CREATE RULE keep AS ON DELETE TO $t DO INSTEAD NOTHING`)
	u.does(u.Apply, "unchanged")
	u.sees(u.Probe, false, "left: 1")

	// A policy that hides the rows must not make them look deleted.
	admin := w.binding.URL
	w.binding.URL = w.unprivileged
	w.exec(`DROP RULE keep ON $t; GRANT SELECT, DELETE ON $t TO "@stranger"; ALTER TABLE $t ENABLE ROW LEVEL SECURITY`)
	u.sees(u.Probe, false, "row-level security")

	w.binding.URL = admin
	u.does(u.Apply, "changed")
	u.sees(u.Probe, true, "left: 0")
	if left := w.value(`SELECT string_agg(origin, ',') FROM $t`); left != "own" {
		t.Errorf("%s is left", left)
	}
}
