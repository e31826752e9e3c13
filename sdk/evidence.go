package sdk

import (
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// Evidence is data that a step depended on. All of it is copied into the receipt.
type Evidence struct {
	// Set one of URN (an asset in the catalog), Table (as SQL would name it) and
	// Name (any other source). With none, the receipt says that something was used
	// which could not be named: the gap unnamed-dependency.
	URN, Table, Name string
	// Database is where Table lives. It helps the catalog find the right asset.
	Database Database
	Columns  []string
	// Complete says that no column but those in Columns was used, so that a change
	// to any other leaves the decision standing.
	Complete bool
	Role     Role
	State    State
}

// A Database is a place where SQL runs. Either field may be empty.
type Database struct {
	// Platform is spelled as in db.system.name, such as "postgresql".
	Platform, Name string
}

func (d Database) attributes() []attribute.KeyValue {
	return texts("db.system.name", d.Platform, "db.namespace", d.Name)
}

// A Role says what evidence was used for. The zero Role is [RoleInput].
type Role string

// The roles of evidence.
const (
	RoleInput        Role = "input"
	RoleReference    Role = "reference"
	RoleConstraint   Role = "constraint"
	RolePolicy       Role = "policy"
	RoleMemory       Role = "memory"
	RoleOutputTarget Role = "output-target"
)

// A State says how the use of evidence is known. The zero State is [StateObserved].
type State string

// The states of evidence.
const (
	StateObserved State = "observed" // the step used it
	StateDeclared State = "declared" // such steps are known to use it
	StateInferred State = "inferred" // the step was only shown it
)

// A dependency is evidence with what its SQL showed of the columns.
type dependency struct {
	Evidence
	// keys are keyed digests of the identifiers that may be the table's columns.
	keys []string
	// allKeys is set if no other column can have been used.
	allKeys bool
}

// Evidence records data that the step depended on. There is no limit on how much.
func (s *Step) Evidence(evidence ...Evidence) {
	s.update(func() {
		for _, e := range evidence {
			s.evidence = s.appendNew(s.evidence, dependency{Evidence: e})
		}
	})
}

// SQL records the tables that a query reads or writes. Its other identifiers leave
// the process only as keyed digests, and only if the recorder has a CommitmentKey:
// without a schema, a column cannot be told from a misquoted value.
//
// A query that may use tables which it does not name, or that cannot be read to
// its end, leaves the gap unnamed-dependency.
func (s *Step) SQL(database Database, query string) {
	if s == nil || !s.recorded {
		return
	}
	scanned := sqlscan.Scan(query, sqlscan.Options{System: strings.ToLower(database.Platform)})
	var found []dependency
	for i, table := range scanned.Tables {
		if len(table.Name) > dialect.MaxName {
			found = append(found, dependency{})
			continue
		}
		d := dependency{Evidence: Evidence{Table: strings.Clone(table.Name), Database: database}}
		if key := s.recorder.CommitmentKey; !key.IsZero() {
			d.keys, d.allKeys = scanned.Identifiers(i)
			for j, identifier := range d.keys {
				d.keys[j] = key.Column(identifier)
			}
		}
		found = d.appendTo(found, table.Read, table.Written)
	}
	if scanned.Cut || scanned.Unreadable {
		found = append(found, dependency{})
	}
	s.update(func() { s.found = s.appendNew(s.found, found...) })
}

// appendTo adds a dependency twice if it is both read and written. A receipt joins the two.
func (d dependency) appendTo(list []dependency, read, written bool) []dependency {
	if read {
		list = append(list, d)
	}
	if written || !read {
		d.Role = RoleOutputTarget
		list = append(list, d)
	}
	return list
}

// appendNew drops repeats, so that a query in a loop costs no memory.
func (s *Step) appendNew(list []dependency, more ...dependency) []dependency {
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	for _, d := range more {
		names := []string{d.URN, d.Table, d.Name, d.Database.Platform, d.Database.Name, string(d.Role), string(d.State)}
		key := fmt.Sprintf("%q%q%t%q%t", names, d.Columns, d.Complete, d.keys, d.allKeys)
		if !s.seen[key] {
			s.seen[key] = true
			d.Columns = slices.Clone(d.Columns)
			list = append(list, d)
		}
	}
	return list
}

// allEvidence returns what the application stated, and then what was found in SQL
// and content. Where the application has listed all of an asset's columns, what
// was found adds only that the asset was also read, or also written.
func (s *Step) allEvidence(output string) []dependency {
	if s.call != nil {
		s.found = s.appendNew(s.found, s.call.dependencies(s.recorder, output)...)
	}
	type asset struct {
		urn, table string
		database   Database
	}
	described := map[asset]dependency{}
	for _, d := range s.evidence {
		if d.Complete && d.URN+d.Table != "" {
			described[asset{d.URN, d.Table, d.Database}] = d
		}
	}
	all := s.evidence
	for _, d := range s.found {
		stated, ok := described[asset{d.URN, d.Table, d.Database}]
		switch {
		case !ok || len(d.Columns) > 0:
			all = append(all, d)
		case d.State != StateInferred && (d.Role == RoleOutputTarget) != (stated.Role == RoleOutputTarget):
			stated.Role = d.Role
			all = s.appendNew(all, stated)
		}
	}
	return all
}

func (d dependency) event() event {
	const prefix = "dbom.dependency."
	attributes := texts(prefix+"urn", d.URN, prefix+"table", d.Table, prefix+"name", d.Name, prefix+"role", string(d.Role), prefix+"state", string(d.State))
	attributes = appendList(attributes, prefix+"columns", d.Columns)
	if d.Complete {
		attributes = append(attributes, attribute.String(prefix+"column_coverage", "complete"))
	}
	attributes = appendList(attributes, prefix+"keys", d.keys)
	if d.allKeys {
		attributes = append(attributes, attribute.String(prefix+"key_coverage", "complete"))
	}
	return event{name: "dbom.dependency", attributes: attributes, keyed: d.allKeys || len(d.keys) > 0}
}
