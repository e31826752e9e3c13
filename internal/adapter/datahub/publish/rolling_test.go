package publish_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func (s *site) stored(entity, name, path string) []string {
	value, _ := s.server.Aspect(entity, name)
	return aspect.Strings(value, path)
}

// wantRelated checks which Documents DataHub shows beside an asset.
func (s *site) wantRelated(asset string, want ...string) {
	s.t.Helper()
	got := slices.DeleteFunc(s.server.URNs("document"), func(document string) bool {
		return !slices.Contains(s.stored(document, "documentInfo", "relatedAssets.asset"), asset)
	})
	if !slices.Equal(got, want) {
		s.t.Errorf("%s is related to %q, want %q", asset, got, want)
	}
}

func (s *site) wantText(entity, name, path string, parts ...string) {
	s.t.Helper()
	text := strings.Join(s.stored(entity, name, path), "\n")
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Errorf("%s of %s lacks %q:\n%s", path, entity, part, text)
		}
	}
}

func (s *site) wantRolling(asset string, parts ...string) {
	s.t.Helper()
	s.wantText(datahub.UsageURN(asset), "documentInfo", "contents.text", parts...)
}

func runOn(agent string, n int, asset string, columns ...string) *dbom.Document {
	run := standin.Run(agent, n, asset)
	run.Items[0].Columns = columns
	return run
}

func TestAnAssetHasOneRollingDocument(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const function = "urn:li:dataJob:(urn:li:dataFlow:(postgres,commerce.functions,PROD),total)"
		first := s.append(runOn("pricing", 100, standin.Orders, "net_total"), runOn("support", 101, standin.Orders, "id"))
		s.publish(0)
		later := s.add(25, "pricing", standin.Orders, absent, function)
		amendment := runOn("support", 101, standin.Orders, "id", "status")
		amendment.Header.Amends = first[1:]
		amending := s.append(amendment)
		s.publish(0)

		rolling := datahub.UsageURN(standin.Orders)
		s.holdsOnce(first, later, amending)
		s.wantRelated(standin.Orders, rolling)
		s.wantRolling(standin.Orders, "**Decisions:** 27\n", "**In quarantine:** 0\n", datahub.Link(later[24]),
			"`pricing`\n  - Decisions: 26, in quarantine: 0\n  - Columns: `net_total`\n", "`support`\n  - Decisions: 1, in quarantine: 0\n  - Columns: `id`, `status`\n")
		if linked := s.stored(rolling, "documentInfo", "relatedDocuments.document"); len(linked) != 20 || !slices.Contains(linked, datahub.DocumentURN(amending[0])) {
			t.Errorf("it links to %q", linked)
		}
		if all := s.server.URNs(""); len(s.server.URNs("document")) != 29 || slices.Contains(all, absent) || slices.Contains(all, function) {
			t.Errorf("something was written for what DataHub lacks: %q", all)
		}

		s.server.Remove(rolling)
		s.publish(0, "--recheck")
		s.wantRolling(standin.Orders, "**Decisions:** 27\n")
	})
}

func TestTheNextPublishCorrectsEarlierDocuments(t *testing.T) {
	for _, selection := range []string{"confirmed", "quarantined"} {
		t.Run(selection, func(t *testing.T) {
			s := newSite(t, "")
			ids := s.add(2, "pricing", standin.Orders)
			s.server.Set(standin.Switches{NoSemanticSearch: true})
			s.publish(0)
			// This is how a release without rolling Documents left things.
			db := s.SQL(t)
			defer db.Close()
			_, err := db.Exec(`DELETE FROM published_uses; DELETE FROM cursors WHERE name LIKE '% layout'`)
			must(t, err)
			s.server.Remove(datahub.UsageURN(standin.Orders))
			s.server.Client().Publish(t.Context(), []*receipt.Receipt{s.show(ids[0]), s.show(ids[1])}, datahub.PublishOptions{})
			s.server.Set(standin.Switches{})

			s.write("config.yaml", "publish: {receipts: "+selection+"}")
			s.Fails(t, 0, "pending: 2 receipts", "doctor")
			s.publish(0)
			s.wantRelated(standin.Orders, datahub.UsageURN(standin.Orders))
			s.wantRolling(standin.Orders, "**Decisions:** 2\n")
			s.wantText(datahub.DocumentURN(ids[0]), "semanticContent", "embeddings."+standin.EmbeddingModel+".modelVersion", "none")
			before := s.server.Counts()
			if s.publish(0); s.server.Counts() != before {
				t.Error("they were corrected twice")
			}
		})
	}
}

func TestPruningErasesAReceiptFromTheRollingDocument(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		old, recent := standin.Run("retired", 0, standin.Orders, standin.Customers), runOn("pricing", 60*24*3600, standin.Orders)
		old.Items[0].Columns = []string{"secret_column"}
		ids := s.append(old, recent)
		s.publish(0)
		s.wantRolling(standin.Orders, "retired", "secret_column", datahub.DocumentURN(ids[0]))

		s.OK(t, "prune", "--before", "2026-04-01")
		s.server.Fail(standin.Fault{Status: 503, RetryAfter: "600"})
		s.publish(2)
		if rows := s.count(`SELECT count(*) FROM published_uses WHERE agent = 'retired'`); rows > 0 {
			t.Errorf("%d rows wait for DataHub", rows)
		}
		s.server.Heal()
		s.publish(0)
		s.holds(ids[1:])
		s.wantRelated(standin.Customers)
		info, _ := s.server.Aspect(datahub.UsageURN(standin.Orders), "documentInfo")
		for _, erased := range []string{"retired", "secret_column", datahub.DocumentURN(ids[0])} {
			if info == nil || strings.Contains(fmt.Sprint(info), erased) {
				t.Errorf("%s is not erased from %v", erased, info)
			}
		}
	})
}

const model = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,churn,PROD)"

// deprecate stores that an asset is deprecated, and lets the campaign run.
func (s *site) deprecate(asset string) {
	s.t.Helper()
	from := len(s.server.Events())
	s.server.Put(asset, "deprecation", `{"deprecated":true,"note":"","actor":"urn:li:corpuser:ada"}`)
	s.write("events.jsonl", string(s.server.Events()[from]))
	s.Fails(s.t, 1, "", "changes", "apply", filepath.Join(s.Dir, "events.jsonl"))
}

func TestAQuarantineShowsOnTheAgentTheModelAndTheRollingDocument(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const agent = "urn:li:aiAgent:theirs"
		s.server.Put(agent, "aiAgentInfo", `{"name":"Theirs","created":{"time":1,"actor":"urn:li:corpuser:ada"},"lastModified":{"time":1,"actor":"urn:li:corpuser:ada"}}`)
		s.server.Put(model, "mlModelProperties", `{"name":"churn"}`)
		s.write("config.yaml", "datahub: {agents: {pricing: '"+agent+"'}}\nimpact: {quarantine: [stale, at-risk]}")
		held := s.add(2, "pricing", standin.Orders, model)
		s.add(1, "support", standin.Orders)
		s.publish(0)

		s.deprecate(model)
		s.wantRolling(standin.Orders, "**Decisions:** 3\n", "**In quarantine:** 2\n", "## Latest in quarantine\n\n- "+datahub.Link(held[1]))
		var subjects []string
		for _, incident := range s.server.URNs("incident") {
			subjects = append(subjects, s.stored(incident, "incidentInfo", "entities")...)
			s.wantText(incident, "incidentInfo", "description", datahub.Link(held[0]), datahub.Link(held[1]))
			s.wantText(incident, "incidentInfo", "status.state", "ACTIVE")
		}
		if slices.Sort(subjects); !slices.Equal(subjects, []string{agent, model}) {
			t.Errorf("the incidents are on %q", subjects)
		}

		s.OK(t, "prune", "--before", "2026-04-01")
		s.publish(0)
		s.wantText(writeback.DecisionsIncidentURN(agent), "incidentInfo", "status.state", "RESOLVED")
	})
}

func TestAnAgentsToolsAndModelsAreWritten(t *testing.T) {
	const theirs = "urn:li:aiAgent:theirs"
	s := newSite(t, "")
	s.write("config.yaml", "datahub: {agents: {pricing: '"+theirs+"'}}")
	run := standin.Run("pricing", 100, standin.Orders)
	run.Items = append(run.Items, dbom.Item{Type: dbom.TypeTool, Name: "quote"}, dbom.Item{Type: dbom.TypeTool, Name: "invented", Status: dbom.StatusError},
		dbom.Item{Type: dbom.TypeModel, Name: "gpt-5", Provider: "openai"})
	s.append(run)
	s.Fails(t, 1, "correct datahub.agents", "publish")
	s.server.Put(theirs, "aiAgentDependencies", `{"tools":["urn:li:api:search"],"skills":["urn:li:agentSkill:maths"]}`)
	s.publish(0, "--recheck")
	got, _ := s.server.Aspect(theirs, "aiAgentDependencies")
	const want = "map[models:[urn:li:mlModel:(urn:li:dataPlatform:openai,gpt-5,PROD)] skills:[urn:li:agentSkill:maths] tools:[urn:li:api:search urn:li:api:counterfoil.quote]]"
	if fmt.Sprint(got) != want || len(s.server.URNs("aiAgent")) != 1 {
		t.Errorf("%v, and the agents %q", got, s.server.URNs("aiAgent"))
	}
	s.wantText("urn:li:api:counterfoil.quote", "apiProperties", "name", "quote")

	s.write("config.yaml", "datahub: {agents: {pricing: pricing}}")
	s.Fails(t, 2, "give a URN such as urn:li:aiAgent:pricing", "publish")
}

func TestDoctorTriesEachPrivilegeAndThePoliciesGrantThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.add(1, "pricing", standin.Orders)
	s.publish(0)
	events := len(s.server.Events())
	for saying, switches := range map[string]standin.Switches{
		"cannot publish receipts: it lacks CREATE_ENTITY on document, EDIT_ENTITY on document": {Denied: []string{standin.EditEntity}},
		"cannot publish receipts: it lacks EDIT_ENTITY on document":                            {Denied: []string{standin.EditEntity}, MayCreate: true},
		"cannot remove pruned receipts":                                                        {Denied: []string{standin.DeleteEntity}},
		"cannot raise incidents":                                                               {Editor: true},
		"cannot register agents":                                                               {Editor: true},
		"cannot follow changes":                                                                {Editor: true},
	} {
		s.server.Set(switches)
		s.Fails(t, 1, saying, "doctor")
	}
	if len(s.server.Events()) != events {
		t.Error("doctor changed something")
	}

	s.Fails(t, 2, "is no user", "publish", "--policy", "urn:li:corpGroup:all")
	file := filepath.Join(s.Dir, "policies.json")
	must(t, os.WriteFile(file, []byte(s.OK(t, "publish", "--policy", standin.User)), 0o600))
	s.server.Load(file)
	s.server.Set(standin.Switches{Policies: true})
	s.add(1, "support", standin.Orders)
	s.publish(0)
	s.Fails(t, 0, "write all that the settings need", "doctor")
	s.write("config.yaml", "proxy: {owners: ['urn:li:corpuser:ada']}")
	s.Fails(t, 1, "cannot mark assets for the gates: it lacks EDIT_ENTITY on dataset", "doctor")
	s.write("config.yaml", "")
	for _, policy := range s.server.URNs("dataHubPolicy") {
		s.server.Remove(policy)
		s.Fails(t, 1, strings.ToUpper(strings.TrimPrefix(policy, "urn:li:dataHubPolicy:counterfoil.")), "doctor")
		s.server.Load(file)
	}
}
