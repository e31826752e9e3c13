package gates_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/gates"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
)

func stored(server *standin.Server, entity, name, path string) []string {
	value, _ := server.Aspect(entity, name)
	return aspect.Strings(value, path)
}

func TestTagsAreWrittenWherePatchesFail(t *testing.T) {
	for name, c := range map[string]struct {
		path     string
		switches standin.Switches
	}{"through the web application": {path: "/api/gms"}, "on 1.5": {switches: standin.Switches{BrokenPatchPaths: true}}} {
		t.Run(name, func(t *testing.T) {
			server := standin.New(t)
			const theirs = `{"tag":"urn:li:tag:PII","attribution":{"time":1,"actor":"urn:li:corpuser:a","source":"urn:li:dataHubAction:%s"}}`
			server.Put(standin.Orders, "globalTags", fmt.Sprintf(`{"tags":[`+theirs+`,`+theirs+`]}`, "a", "b"))
			server.Set(c.switches)
			w := &gates.Writer{Client: server.ClientAt(server.URL + c.path)}
			require.NoError(t, w.AddTag(t.Context(), standin.Orders, "Reviewed", "plan"))
			require.NoError(t, w.SetTag(t.Context(), standin.Orders, "held", true))
			require.Equal(t, []string{"urn:li:tag:PII", "urn:li:tag:PII", "urn:li:tag:Reviewed", "urn:li:tag:held"}, stored(server, standin.Orders, "globalTags", "tags.tag"))
			require.NoError(t, w.SetTag(t.Context(), standin.Orders, "held", false))
			require.Len(t, stored(server, standin.Orders, "globalTags", "tags.tag"), 3)
		})
	}
}

func TestAddingAnOwnerKeepsEveryOwnership(t *testing.T) {
	const agent = "urn:li:aiAgent:counterfoil.pricing"
	server := standin.New(t)
	server.Put(agent, "ownership", `{"owners":[{"owner":"urn:li:corpuser:ann","type":"CUSTOM","typeUrn":"urn:li:ownershipType:a"},
		{"owner":"urn:li:corpuser:ann","type":"CUSTOM","typeUrn":"urn:li:ownershipType:b"}]}`)
	w := &gates.Writer{Client: server.Client()}
	require.NoError(t, w.RegisterAgent(t.Context(), "pricing", nil, []string{"urn:li:corpuser:bo"}))
	require.Equal(t, []string{"urn:li:corpuser:ann", "urn:li:corpuser:ann", "urn:li:corpuser:bo"}, stored(server, agent, "ownership", "owners.owner"))
}

func TestNothingIsWrittenOfWhatDataHubLacks(t *testing.T) {
	const function = "urn:li:dataJob:(urn:li:dataFlow:(postgres,shop.functions,PROD),total)"
	server := standin.New(t, standin.ExampleCatalog())
	w := &gates.Writer{Client: server.Client()}
	require.NoError(t, w.SetTag(t.Context(), function, "held", true))
	require.NoError(t, w.AddTag(t.Context(), function, "Reviewed", ""))
	require.Zero(t, server.Counts().Writes)

	incident := schemagate.Incident{Proposal: fmt.Sprintf("%064d", 1), Assets: []string{standin.Orders, standin.Customers}, Created: time.Now()}
	require.NoError(t, w.SetIncident(t.Context(), incident))
	server.Remove(standin.Orders)
	incident.Assets = nil
	require.NoError(t, w.SetIncident(t.Context(), incident))
	require.Equal(t, []string{"RESOLVED"}, stored(server, server.URNs("incident")[0], "incidentInfo", "status.state"))
	require.NotContains(t, server.URNs("dataset"), standin.Orders)
}
