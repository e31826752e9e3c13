package publish_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/cli"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func (s *site) show(id string) *receipt.Receipt {
	return receipttest.Must(receipt.Parse([]byte(strings.TrimSpace(s.OK(s.t, "show", "--json", id)))))
}

// columns returns what a receipt's SQL used of each dataset, and the coverage.
func columns(r *receipt.Receipt) map[string]string {
	found := map[string]string{}
	for _, item := range r.Items() {
		if item.Via == "db-span" {
			found[item.URN] = fmt.Sprint(item.Columns, " ", item.ColumnCoverage)
		}
	}
	return found
}

func TestCapturedTraceIsPublishedOnce(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		ids := s.IDs(t, "compile", basicTrace)
		used := columns(s.show(ids[0]))
		if used[standin.Orders] != "[customer_id net_total] complete" || used[standin.Customers] != "[id note segment] complete" {
			t.Errorf("the columns are %q", used)
		}
		if got := s.publish(0)[datahub.Published]; !slices.Equal(got, ids) {
			t.Fatalf("published %q, want %q", got, ids)
		}
		s.holdsOnce(ids)
		info, _ := s.server.Aspect(datahub.DocumentURN(ids[0]), "documentInfo")
		s.wantRelated(standin.Orders, datahub.UsageURN(standin.Orders))
		s.wantRelated(standin.Customers, datahub.UsageURN(standin.Customers))
		if leak := corpus.Named(t, "vercel-ai5-basic").Leak(fmt.Append(nil, info)); leak != "" {
			t.Errorf("the Document holds %q", leak)
		}
		if s.shown(ids[0]) {
			t.Error("the Document is in the global search")
		}

		before := s.server.Counts()
		s.OK(t, "compile", basicTrace)
		s.Fails(t, 0, "Published 0 receipts", "publish")
		if after := s.server.Counts(); after != before {
			t.Errorf("doing it again went from %+v to %+v", before, after)
		}
		if got := s.publish(0, "--recheck")[datahub.Unchanged]; !slices.Equal(got, ids) || s.server.Counts().Writes != before.Writes {
			t.Errorf("a recheck found %q unchanged, and counts %+v", got, s.server.Counts())
		}
	})
}

func (s *site) shown(id string) bool {
	settings, _ := s.server.Aspect(datahub.DocumentURN(id), "documentSettings")
	return settings["showInGlobalContext"] != false
}

func TestSelectionAndItsChanges(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		pricing, support := s.add(2, "pricing", absent, standin.Orders), s.add(1, "support", standin.Customers)
		unconfirmed, bare := s.add(1, "pricing", absent), s.add(2, "support")

		s.publish(0, "--publish", "none")
		s.publish(0, "--publish", "quarantined")
		s.holds()
		s.enqueue(bare[0])
		s.publish(0, "--publish", "quarantined")
		s.holds(bare[:1])

		s.write("config.yaml", "publish: {agents: [pricing]}")
		s.publish(0)
		s.holds(bare[:1], pricing)
		s.write("config.yaml", "")
		s.publish(0)
		s.holds(bare[:1], pricing, support)
		s.publish(0, "--publish", "all")
		s.holdsOnce(bare, pricing, support, unconfirmed)

		for _, searchable := range []bool{true, false, true} {
			s.write("config.yaml", fmt.Sprintf("publish: {searchable: %v}", searchable))
			s.publish(0)
			if s.shown(pricing[0]) != searchable {
				t.Errorf("searchable: %v did not reach an earlier Document", searchable)
			}
		}

		s.newServer()
		s.publish(0)
		s.holds(pricing, support)
		if s.jobs() != 0 || slices.Contains(s.server.URNs("dataset"), absent) {
			t.Errorf("%d jobs are left, and the datasets are %q", s.jobs(), s.server.URNs("dataset"))
		}
	})
}

func TestRecheckRepairsDrift(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		ids, byJob, late := s.add(4, "pricing", standin.Orders), s.add(1, "pricing"), s.add(1, "pricing", absent)
		s.add(1, "pricing")
		s.enqueue(byJob...)
		s.publish(0)
		s.server.Remove(datahub.DocumentURN(ids[0]))
		s.server.Put(datahub.DocumentURN(ids[1]), "status", `{"removed":true}`)
		s.server.Put(datahub.DocumentURN(byJob[0]), "subTypes", `{"typeNames":["Theirs"]}`)
		s.server.Put(absent, "status", `{"removed":false}`)
		if got := s.publish(0); len(got) > 0 {
			t.Errorf("with no recheck: %q", got)
		}
		got := s.publish(0, "--recheck")
		if !slices.Equal(got[datahub.Published], slices.Concat(ids[:2], late, byJob)) || !slices.Equal(got[datahub.Unchanged], ids[2:]) {
			t.Errorf("the recheck gave %q", got)
		}
		s.holds(ids, byJob, late)
	})
}

func TestDryRunChangesNothing(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		ids := s.add(2, "pricing", standin.Orders, absent)
		s.enqueue(ids[0])
		s.add(1, "pricing", absent)
		s.write("config.yaml", "publish: {searchable: true, relate_receipts: true}")
		live := s.OK(t, "publish", "--dry-run")
		payloads := clitest.Lines[line](t, live)
		if len(payloads) != 2 || payloads[1].URN != datahub.DocumentURN(ids[1]) || !strings.Contains(live, `"relatedAssets":[{"asset":"`+standin.Orders+`"}]`) {
			t.Errorf("the payloads are %s", live)
		}
		offline := &clitest.Home{Dir: s.Dir, Database: s.Database}
		if files := offline.OK(t, "publish", "--dry-run", "--catalog", standin.ExampleCatalog()); files != live {
			t.Errorf("from a file: %s", files)
		}
		offline.Fails(t, 2, "no catalog to confirm assets", "publish", "--dry-run")
		offline.Fails(t, 0, "Would publish 3 receipts", "publish", "--dry-run", "--publish", "all")
		offline.Fails(t, 2, "no DataHub is set", "publish")
		if s.server.Counts().Writes != 0 || s.jobs() != 1 || s.count(`SELECT count(*) FROM cursors WHERE name LIKE 'publish%'`) != 0 {
			t.Error("a dry run changed something")
		}
		s.publish(0)
		s.Fails(t, 0, "Would publish 0 receipts", "publish", "--dry-run")
		s.Fails(t, 0, "Would publish 2 receipts", "publish", "--dry-run", "--recheck")
	})
}

func TestAgents(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const agent = "urn:li:aiAgent:counterfoil.pricing"
		s.server.Set(standin.Switches{NoAgents: true})
		ids := s.add(2, "pricing", standin.Orders)
		s.publish(0)
		s.Fails(t, 0, "left out: this DataHub has no aiAgent", "doctor")

		s.server.Set(standin.Switches{})
		s.Fails(t, 0, "registered as aiAgent", "doctor")
		s.publish(0, "--recheck")
		if got := s.server.URNs("aiAgent"); !slices.Equal(got, []string{agent}) {
			t.Fatalf("the agents are %q", got)
		}

		s.server.Fail(standin.Fault{Status: 403, Match: func(r standin.Request) bool { return r.Write && strings.Contains(r.Path, "aiAgent") }})
		more := s.add(20, "pricing", standin.Customers)
		s.Fails(t, 2, "Could not register the agent of", "publish")
		s.holds(ids, more)
		if jobs := s.count(`SELECT count(*) FROM jobs WHERE kind = 'register-agent'`); jobs != 1 {
			t.Errorf("one new upstream made %d jobs", jobs)
		}
		s.server.Heal()
		s.publish(0)
		if lineage, _ := s.server.Aspect(agent, "upstreamLineage"); len(lineage["upstreams"].([]any)) != 2 {
			t.Errorf("the upstreams are %v", lineage)
		}
	})
}

func TestDataHubsOwnSettingsAreHonoured(t *testing.T) {
	s := newSite(t, "")
	s.server.Set(standin.Switches{Token: "secret"})
	user := t.TempDir()
	t.Setenv("HOME", user)
	t.Setenv("USERPROFILE", user)
	run := func(want int) {
		t.Helper()
		s.add(1, "pricing", standin.Orders)
		var output strings.Builder
		if status := cli.Run(t.Context(), []string{"--home", s.Dir, "publish"}, nil, &output, &output); status != want || strings.Contains(output.String(), "secret") {
			t.Fatalf("exit status %d, want %d: %s", status, want, &output)
		}
	}
	run(2)
	must(t, os.WriteFile(filepath.Join(user, ".datahubenv"), fmt.Appendf(nil, "gms:\n  server: %s\n  token: secret\n", s.DataHub), 0o600))
	run(0)
	// The file's token is for the file's server alone.
	t.Setenv("DATAHUB_GMS_URL", s.DataHub+"/api/gms")
	run(2)
	t.Setenv("DATAHUB_GMS_TOKEN", "secret")
	run(0)
	s.holdsOnce(s.IDs(t, "list"))
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.add(3, "pricing", standin.Orders)
	s.Fails(t, 0, "pending: 3 receipts", "doctor")
	s.Fails(t, 0, "3 datasets in", "doctor", "--catalog", standin.ExampleCatalog())
	s.Fails(t, 1, "missing.json", "doctor", "--catalog", filepath.Join(s.Dir, "missing.json"))
	s.Fails(t, 1, "must look like", "doctor", "--datahub", "datahub:8080")
	s.publish(0)
	s.Fails(t, 0, "nothing is waiting", "doctor")
	s.write("config.yaml", "datahub: {token: secret}")
	for saying, switches := range map[string]standin.Switches{
		"token is wrong":    {Token: "another"},
		"GET_ENTITY":        {Token: "secret", Denied: []string{standin.GetEntity}},
		"EDIT_ENTITY":       {Token: "secret", Denied: []string{standin.EditEntity}},
		"upgrade it to 1.4": {NoDocuments: true},
	} {
		s.server.Set(switches)
		s.Fails(t, 1, saying, "doctor")
	}
	s.server.Fail(standin.Fault{Status: 503, RetryAfter: "600"})
	s.Fails(t, 2, "503", "doctor")
}
