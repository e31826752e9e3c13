package materiality_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	m "github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

func TestVersion2ChangesOnlyTheseCases(t *testing.T) {
	differs := map[string]m.Reason{"run before an ended cause": m.BeforeFailure}
	for _, c := range ruleCases() {
		terms := subject(c.change).Terms
		terms.Rules, terms.Reach.SourceTables = 2, []string{"*"}
		want, changed := differs[c.name]
		if !changed {
			want = c.want
		}
		require.Equal(t, want, assess(m.NewSubject(terms), c.run()).Reason, c.name)
	}
}

func TestWhatTheCatalogSaysOfTheReach(t *testing.T) {
	narrowed := statement.Descendant{Narrowed: true, Columns: []string{"net"}}
	apart := func(from time.Time) statement.Descendant {
		return statement.Descendant{Apart: []statement.Period{{From: from}}}
	}
	for name, test := range map[string]struct {
		mart statement.Descendant
		item dbom.Item
		want m.Reason
	}{
		"a column that it reaches":  {narrowed, read(mart, []string{"NET"}), m.UpstreamChanged},
		"another column":            {narrowed, read(mart, []string{"day"}), m.ColumnsUnreached},
		"columns that are not told": {narrowed, read(mart, []string{"day"}, partial), m.UpstreamChanged},
		"repointed before the run":  {apart(noon.Add(-2 * time.Hour)), read(mart, nil), m.NotADependency},
		"repointed after the run":   {apart(noon), read(mart, nil), m.UpstreamChanged},
		"a table of unknown origin": {narrowed, read(customers, nil, schema("s")), m.UnknownOrigin},
		"a name that nothing has":   {narrowed, table("v_orders"), m.UnknownOrigin},
	} {
		terms := subject(changed(change.FieldRemoved, "total")).Terms
		terms.Rules = 2
		terms.Reach = &statement.Reach{Downstream: map[string]statement.Descendant{mart: test.mart}, Traced: []string{mart}, Untraced: []string{customers}}
		require.Equal(t, test.want, assess(m.NewSubject(terms), runAt(noon.Add(-time.Hour), nil, test.item)).Reason, name)
	}
}
