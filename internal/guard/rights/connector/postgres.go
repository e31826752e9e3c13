package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	postgresConnector     = "postgres"
	insufficientPrivilege = "42501"
)

type table struct{ *PostgresBinding }

// A session is a transaction, with the table as the server names it.
type session struct {
	pgx.Tx
	oid  uint32
	name string
}

// transact commits what do did. Waiting long for a lock would stall every reader
// that queues behind it.
func (t table) transact(ctx context.Context, run *Run, mode pgx.TxAccessMode, do func(session) error) error {
	config, err := pgx.ParseConfig(t.URL)
	if err != nil {
		return err
	}
	password, err := run.secret(t.PasswordFile)
	if err != nil {
		return fmt.Errorf("cannot read the password: %w", err)
	}
	config.Password = cmp.Or(password, config.Password)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, requestTimeout)
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{AccessMode: mode}, func(tx pgx.Tx) error {
		s := session{Tx: tx}
		if _, err := tx.Exec(ctx, `SET LOCAL lock_timeout = '10s'`); err != nil {
			return err
		}
		err := tx.QueryRow(ctx, `SELECT c.oid, format('%I.%I', n.nspname, c.relname) FROM pg_class c
			JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = $1::text::regclass`, t.Table).Scan(&s.oid, &s.name)
		if err != nil {
			return err
		}
		return do(s)
	})
}

func (t table) look(ctx context.Context, run *Run, do func(context.Context, session) (Probe, error)) (probe Probe) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	err := t.transact(ctx, run, pgx.ReadOnly, func(s session) (err error) {
		probe, err = do(ctx, s)
		return err
	})
	if err != nil {
		return blind(postgresConnector, err)
	}
	return probe
}

func isPublic(role string) bool { return strings.EqualFold(role, PublicRole) }

func (t table) consumers() []string { return slices.DeleteFunc(slices.Clone(t.Roles), isPublic) }

// reads queries a relation as a role, or as ourselves for "". Being refused the
// role has the same SQLSTATE as being refused the table, and is an error here.
func (s session) reads(ctx context.Context, role, relation string) (bool, error) {
	attempt, err := s.Begin(ctx)
	if err != nil {
		return false, err
	}
	defer func() { _ = attempt.Rollback(ctx) }()
	if role != "" {
		if _, err := attempt.Exec(ctx, `SET LOCAL ROLE `+pgx.Identifier{role}.Sanitize()); err != nil {
			return false, fmt.Errorf("cannot probe as %s; make the binding's user a member of it: %w", role, err)
		}
	}
	// With no column named, a grant on any one is enough.
	_, err = attempt.Exec(ctx, `SELECT FROM `+relation+` LIMIT 1`)
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok && refused.Code == insufficientPrivilege {
		return false, nil
	}
	return err == nil, err
}

func (t table) ProbeRestored(ctx context.Context, run *Run) Probe {
	return t.look(ctx, run, func(ctx context.Context, s session) (Probe, error) {
		roles := t.consumers()
		if len(roles) == 0 {
			roles = []string{""}
		}
		for _, role := range roles {
			if ok, err := s.reads(ctx, role, s.name); !ok {
				return failed(postgresConnector, "%s cannot read it", cmp.Or(role, "the binding's user")), err
			}
		}
		return passed(postgresConnector, "its consumers can read it"), nil
	})
}

// grants withholds a table from its consumers.
type grants struct{ table }

// A grant is one privilege of one role, on the table or on a column.
type grant struct {
	Role      string `json:"role"`
	Privilege string `json:"privilege"`
	Column    string `json:"column,omitempty"`
	Grantable bool   `json:"grantable,omitzero"`
}

func grantee(role string) string {
	if isPublic(role) {
		return PublicRole
	}
	return pgx.Identifier{role}.Sanitize()
}

func (g grants) Target() string { return fmt.Sprintf("postgres revoke %q %q", g.URL, g.Table) }

func (g grants) Describe() (apply, undo string) {
	what := fmt.Sprintf("the grants of %s on %s at %s", strings.Join(g.Roles, ", "), g.Table, g.URL)
	return "save and revoke " + what, "restore " + what
}

func (s session) grants(ctx context.Context, roles []string) ([]grant, error) {
	found, _ := s.Query(ctx, `
		WITH lists (list, col) AS (
			SELECT coalesce(relacl, acldefault('r', relowner)), '' FROM pg_class WHERE oid = $1
			UNION ALL SELECT attacl, attname::text FROM pg_attribute WHERE attrelid = $1 AND attacl IS NOT NULL AND NOT attisdropped)
		SELECT DISTINCT coalesce(r.rolname::text, 'PUBLIC'), a.privilege_type, col, a.is_grantable
		FROM lists CROSS JOIN LATERAL aclexplode(list) a LEFT JOIN pg_roles r ON r.oid = a.grantee ORDER BY 1, 2, 3, 4`, s.oid)
	all, err := pgx.CollectRows(found, pgx.RowToStructByPos[grant])
	return slices.DeleteFunc(all, func(g grant) bool {
		return !slices.ContainsFunc(roles, func(role string) bool { return grantee(role) == grantee(g.Role) })
	}), err
}

func (g grants) Preview(ctx context.Context, run *Run) (found string, err error) {
	err = g.transact(ctx, run, pgx.ReadOnly, func(s session) error {
		held, err := s.grants(ctx, g.Roles)
		found = fmt.Sprintf("grants to revoke: %d", len(held))
		return err
	})
	return found, err
}

func (g grants) Apply(ctx context.Context, run *Run) (changed bool, err error) {
	var saved []grant
	if err := run.load(&saved); err != nil {
		return false, err
	}
	err = g.transact(ctx, run, pgx.ReadWrite, func(s session) error {
		held, err := s.grants(ctx, g.Roles)
		if len(held) == 0 {
			return err
		}
		for _, each := range held {
			if !slices.Contains(saved, each) {
				saved = append(saved, each)
			}
		}
		if err := run.store(saved); err != nil {
			return err
		}
		// There is no CASCADE, because an undo could not restore the grants that a consumer has given to others.
		for _, role := range g.Roles {
			if _, err := s.Exec(ctx, `REVOKE ALL ON TABLE `+s.name+` FROM `+grantee(role)); err != nil {
				return err
			}
		}
		left, err := s.grants(ctx, g.Roles)
		changed = len(left) < len(held)
		return err
	})
	return changed, err
}

// otherWays finds who else a role can be, and what else shows the table's rows:
// views on it, and what it inherits from or passes on to.
const otherWays = `
	WITH RECURSIVE
	below (oid) AS (SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = below.oid),
	edges (holder, shown) AS (
		SELECT w.ev_class, d.refobjid FROM pg_depend d JOIN pg_rewrite w ON w.oid = d.objid
		WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass AND w.ev_type = '1'
		UNION SELECT inhparent, inhrelid FROM pg_inherits),
	ways (oid) AS (SELECT oid FROM below UNION SELECT holder FROM edges JOIN ways ON shown = ways.oid)
	SELECT r.rolname::text, format('%I.%I', n.nspname, c.relname), c.relowner = r.oid
	FROM ways JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace, pg_roles r
	WHERE pg_has_role($2::text::name, r.oid, 'MEMBER') AND (c.oid = $1 AND c.relowner = r.oid OR has_any_column_privilege(r.oid, c.oid, 'SELECT'))
	ORDER BY 2, 1`

type way struct {
	Role, Relation string
	Owner          bool
}

func (g grants) Probe(ctx context.Context, run *Run) Probe {
	return g.look(ctx, run, func(ctx context.Context, s session) (Probe, error) {
		for _, role := range g.consumers() {
			if ok, err := s.reads(ctx, role, s.name); ok || err != nil {
				return failed(postgresConnector, "%s can still read it, through PUBLIC, a role or another's grant", role), err
			}
			found, _ := s.Query(ctx, otherWays, s.oid, role)
			ways, err := pgx.CollectRows(found, pgx.RowToStructByPos[way])
			if err != nil {
				return Probe{}, err
			}
			for _, w := range ways {
				if w.Owner && w.Relation == s.name {
					return failed(postgresConnector, "%s owns it as %s, and can grant itself access", role, w.Role), nil
				}
				if ok, err := s.reads(ctx, w.Role, w.Relation); ok || err != nil {
					return failed(postgresConnector, "%s can still read %s as %s", role, w.Relation, w.Role), err
				}
			}
		}
		return passed(postgresConnector, "each consumer is refused with SQLSTATE %s", insufficientPrivilege), nil
	})
}

func (g grants) Undo(ctx context.Context, run *Run) (changed bool, err error) {
	var saved []grant
	if err := run.load(&saved); err != nil {
		return false, err
	}
	var roles []string
	for _, each := range saved {
		roles = append(roles, each.Role)
	}
	err = g.transact(ctx, run, pgx.ReadWrite, func(s session) error {
		held, err := s.grants(ctx, roles)
		if err != nil {
			return err
		}
		for _, each := range slices.DeleteFunc(saved, func(g grant) bool { return slices.Contains(held, g) }) {
			changed = true
			if err := s.give(ctx, each); err != nil {
				return err
			}
		}
		return nil
	})
	return changed, err
}

func (s session) give(ctx context.Context, g grant) error {
	// A privilege is a keyword, which cannot be quoted, and this one was read from the ledger. So it
	// is checked first.
	if strings.Trim(g.Privilege, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "" {
		return errors.New("a saved grant is damaged; restore the ledger from a backup")
	}
	statement := "GRANT " + g.Privilege
	if g.Column != "" {
		statement += " (" + pgx.Identifier{g.Column}.Sanitize() + ")"
	}
	statement += " ON TABLE " + s.name + " TO " + grantee(g.Role)
	if g.Grantable {
		statement += " WITH GRANT OPTION"
	}
	_, err := s.Exec(ctx, statement)
	return err
}

// rows purges a table.
type rows struct{ table }

func (r rows) Target() string { return fmt.Sprintf("postgres delete %q %q", r.URL, r.Table) }

func (r rows) Describe() (apply, undo string) {
	if r.Where == "" {
		return fmt.Sprintf("delete every row of %s at %s", r.Table, r.URL), ""
	}
	return fmt.Sprintf("delete the rows of %s at %s where %s", r.Table, r.URL, r.Where), ""
}

// revoked returns the clauses that pick the rows. It turns row security off, so
// that a policy gives an error and cannot hide any.
func (r rows) revoked(ctx context.Context, s session) (string, error) {
	_, err := s.Exec(ctx, `SET LOCAL row_security = off`)
	return " FROM " + s.name + " WHERE (" + cmp.Or(r.Where, "true") + "\n)", err
}

func (r rows) count(ctx context.Context, s session) (n int64, err error) {
	clauses, err := r.revoked(ctx, s)
	if err != nil {
		return 0, err
	}
	err = s.QueryRow(ctx, "SELECT count(*)"+clauses).Scan(&n)
	return n, err
}

func (r rows) Preview(ctx context.Context, run *Run) (found string, err error) {
	err = r.transact(ctx, run, pgx.ReadOnly, func(s session) error {
		n, err := r.count(ctx, s)
		found = fmt.Sprintf("rows to delete: %d", n)
		return err
	})
	return found, err
}

func (r rows) Apply(ctx context.Context, run *Run) (changed bool, err error) {
	err = r.transact(ctx, run, pgx.ReadWrite, func(s session) error {
		clauses, err := r.revoked(ctx, s)
		if err != nil {
			return err
		}
		deleted, err := s.Exec(ctx, "DELETE"+clauses)
		changed = deleted.RowsAffected() > 0
		return err
	})
	return changed, err
}

func (r rows) Probe(ctx context.Context, run *Run) Probe {
	return r.look(ctx, run, func(ctx context.Context, s session) (Probe, error) {
		n, err := r.count(ctx, s)
		return Probe{Connector: postgresConnector, Passed: n == 0, Observed: fmt.Sprintf("revoked rows left: %d", n)}, err
	})
}

func (rows) Undo(context.Context, *Run) (bool, error) { return permanent("deleting rows") }
