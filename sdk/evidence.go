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

// Evidence records data that the step depended on. There is no limit on how much.
func (s *Step) Evidence(evidence ...Evidence) {
	s.update(func() { s.evidence = s.appendNew(s.evidence, evidence) })
}

// SQL records the tables that a query reads or writes. Nothing else of it leaves
// the process, not even its columns: without a schema, a column cannot be told
// from a misquoted value. State those with [Step.Evidence].
//
// A query that may use tables which it does not name, or that cannot be read to
// its end, leaves the gap unnamed-dependency.
func (s *Step) SQL(database Database, query string) {
	if s == nil || !s.recorded {
		return
	}
	scanned := sqlscan.Scan(query, sqlscan.Options{System: strings.ToLower(database.Platform)})
	var found []Evidence
	for _, table := range scanned.Tables {
		e := Evidence{Table: strings.Clone(table.Name), Database: database}
		if len(table.Name) > dialect.MaxName {
			e = Evidence{}
		} else if !table.Read {
			e.Role = RoleOutputTarget
		}
		found = append(found, e)
	}
	if scanned.Cut || scanned.Unreadable {
		found = append(found, Evidence{})
	}
	s.update(func() { s.found = s.appendNew(s.found, found) })
}

// appendNew drops repeats, so that a query in a loop costs no memory.
func (s *Step) appendNew(list, evidence []Evidence) []Evidence {
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	for _, e := range evidence {
		key := fmt.Sprintf("%q%q%t", []string{e.URN, e.Table, e.Name, e.Database.Platform, e.Database.Name, string(e.Role), string(e.State)}, e.Columns, e.Complete)
		if !s.seen[key] {
			s.seen[key] = true
			e.Columns = slices.Clone(e.Columns)
			list = append(list, e)
		}
	}
	return list
}

// allEvidence returns what the application stated, and then what was found in SQL
// and content, except where the application has said all that there is to say.
func (s *Step) allEvidence(output string) []Evidence {
	if s.call != nil {
		s.found = s.appendNew(s.found, s.call.evidence(output))
	}
	type asset struct {
		urn, table string
		database   Database
	}
	described := map[asset]bool{}
	for _, e := range s.evidence {
		if e.Complete && e.URN+e.Table != "" {
			described[asset{e.URN, e.Table, e.Database}] = true
		}
	}
	return append(s.evidence, slices.DeleteFunc(s.found, func(e Evidence) bool {
		return described[asset{e.URN, e.Table, e.Database}] && len(e.Columns) == 0
	})...)
}

func (e Evidence) event() event {
	const prefix = "dbom.dependency."
	attributes := texts(prefix+"urn", e.URN, prefix+"table", e.Table, prefix+"name", e.Name, prefix+"role", string(e.Role), prefix+"state", string(e.State))
	if len(e.Columns) > 0 {
		attributes = append(attributes, attribute.StringSlice(prefix+"columns", e.Columns))
	}
	if e.Complete {
		attributes = append(attributes, attribute.String(prefix+"column_coverage", "complete"))
	}
	return event{"dbom.dependency", attributes}
}
