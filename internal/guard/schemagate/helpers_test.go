package schemagate_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

const dropInsurer = "ALTER TABLE billing DROP COLUMN insurer;\n"

var (
	clinicFile = testenv.Path("testdata", "catalogs", "clinic.json")
	billing    = ledgertest.Table("clinic.public.billing")
)

// A clinic has a home, its catalog and a reviewer's key.
type clinic struct {
	*testing.T
	*clitest.Home
	// hub is nil if the catalog is a file.
	hub      *datahubtest.Server
	reviewer string
}

func offline(t *testing.T) *clinic {
	c := newClinic(t, "")
	c.configure("catalog:\n  files: ['" + clinicFile + "']\n")
	return c
}

func online(t *testing.T, database string) *clinic {
	c := newClinic(t, database)
	c.hub = datahubtest.New(t, clinicFile)
	c.DataHub = c.hub.URL
	return c
}

func newClinic(t *testing.T, database string) *clinic {
	t.Parallel()
	c := &clinic{T: t, Home: clitest.New(t, database), reviewer: filepath.Join(t.TempDir(), "reviewer.pem")}
	c.OK(t, "key", "add", "--generate", c.reviewer, "--name", "dba", "--role", "approver")
	return c
}

func (c *clinic) configure(settings string) {
	require.NoError(c, os.WriteFile(filepath.Join(c.Dir, "config.yaml"), []byte(settings), 0o600))
}

func (c *clinic) gate(sql string, flags ...string) clitest.Result {
	return c.Home.Run(slices.Concat([]string{"gate", "sql", ledgertest.File(c, sql), "--platform", "postgres", "--requester", "ci"}, flags)...)
}

// judge also checks that the exit status agrees with the report.
func (c *clinic) judge(sql string, flags ...string) schemagate.Report {
	c.Helper()
	result := c.gate(sql, append(flags, "--json")...)
	require.NotEmpty(c, result.Stdout, result.Stderr)
	report := clitest.Lines[schemagate.Report](c, result.Stdout)[0]
	require.Equal(c, map[bool]int{true: 0, false: 1}[report.Passes], result.Status, result.Stderr)
	return report
}

func (c *clinic) approve(plan string, flags ...string) {
	c.Helper()
	c.OK(c, slices.Concat([]string{"approve", plan, "--key", c.reviewer, "--opening", filepath.Join(c.TempDir(), "opening.json")}, flags)...)
}

func (c *clinic) stored(entity, name, path string) []string {
	value, _ := c.hub.Aspect(entity, name)
	return aspect.Strings(value, path)
}

func (c *clinic) tags(asset string) []string { return c.stored(asset, "globalTags", "tags.tag") }

// incidents returns their states, sorted.
func (c *clinic) incidents() (states []string) {
	for _, incident := range c.hub.URNs("incident") {
		states = append(states, c.stored(incident, "incidentInfo", "status.state")...)
	}
	slices.Sort(states)
	return states
}

func (c *clinic) decisions() []string {
	return slices.DeleteFunc(c.hub.URNs("document"), func(document string) bool { return !strings.Contains(document, ".decision.") })
}

func (c *clinic) addConsumer(name, of string) {
	c.hub.Put(ledgertest.Table(name), "upstreamLineage", `{"upstreams":[{"dataset":"`+of+`","type":"COPY"}]}`)
}
