package schemagate

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/sql/ddl"
	"github.com/counterfoil-dev/counterfoil/internal/sql/migrate"
)

// migration returns the breaking changes in the form that can be migrated, or
// says why they cannot all be.
func (a *assessment) migration() (changes []migrate.Alteration, datasets []string, err error) {
	if a.diff {
		return nil, nil, errors.New("catalogs hold no statements to run")
	}
	for i, f := range a.findings {
		if f.Operation != ddl.Unreadable && !a.breaking(i) {
			continue
		}
		mismatch, _ := gate.Get[bool](a.request.Targets[i].Facts, "change.mismatch")
		change, why := f.migratable(mismatch)
		if why != "" {
			return nil, nil, fmt.Errorf("on line %d, %s", f.Line, why)
		}
		changes = append(changes, change)
		datasets = including(datasets, f.dataset)
	}
	if changes == nil {
		return nil, nil, errors.New("nothing in the file is a breaking change")
	}
	_, err = migrate.Generate(changes)
	return changes, datasets, err
}

func (f *finding) migratable(mismatch bool) (c migrate.Alteration, why string) {
	key, _ := urn.ParseDataset(f.dataset)
	switch {
	case f.Operation == ddl.Unreadable:
		return c, "the statement cannot be read"
	case f.Alters != "":
		return c, "the old answers cannot be kept beside the new ones"
	case f.resolution != resolved:
		return c, "the catalog does not confirm one table"
	case mismatch:
		return c, "the types do not match"
	case key.Platform != "postgres":
		return c, "the table is not in PostgreSQL"
	case f.Computed:
		return c, "the new values come from an expression or a collation"
	case f.Column != "" && f.field == nil:
		return c, "the catalog does not have the column"
	case len(f.NewTable) > 1 && f.NewTable[len(f.NewTable)-1] != f.Table[len(f.Table)-1]:
		return c, "the new name has a schema"
	}
	c = migrate.Alteration{
		Operation: f.Operation, Table: f.Table[len(f.Table)-1], Object: cmp.Or(f.Object, "table"),
		Column: f.Column, NewName: f.NewColumn, Type: f.Type, Cast: f.Cast,
	}
	if n := len(f.NewTable); n > 0 {
		c.NewName = f.NewTable[n-1]
		if n > 1 {
			c.NewSchema = f.NewTable[n-2]
		}
	}
	// The search path could lead elsewhere, so the schema is always spelled out.
	parts := strings.Split(urn.Display(key.Name), ".")
	switch before := len(parts) - strings.Count(c.Table, ".") - 1; {
	case len(f.Table) > 1:
		c.Schema = f.Table[len(f.Table)-2]
	case !strings.HasSuffix(strings.ToLower(urn.Display(key.Name)), "."+strings.ToLower(c.Table)):
		return c, "the table's schema is not known, so qualify its name"
	default:
		c.Schema = parts[before-1]
	}
	return c, ""
}
