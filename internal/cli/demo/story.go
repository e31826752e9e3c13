package demo

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

const (
	// When the prices in traces/refunds.pb were wrong.
	wrongFrom, wrongUntil = "2026-01-06", "2026-01-08"

	// The trace of the decision that goes stale, and when the column changes:
	// after every run but the one in rerun.pb.
	staleTrace = "27a778a48b9722946193321f83f2b226"
	changedAt  = "2026-12-25T08:14:00Z"

	untag = `{"entity_urns":["urn:li:dataset:(urn:li:dataPlatform:postgres,commerce.customers,PROD)"],"column_paths":["email"],"tag_urns":["urn:li:tag:PII"]}`

	everything, nothing = ``, `^$`
)

const leftOut = `DataHub: two catalog files stood in for it. The sandbox: it can replay an agent, where this
linked a later run. The traces were captured from real frameworks, with a scripted model.`

// tell returns the campaign, which stays open.
func tell(s *stage) (campaign string) {
	s.print(bold, "Counterfoil: recalls for the decisions of AI agents")
	s.say("These commands are running now, offline, in a temporary folder. Their output is shortened.")

	s.heading("1. Prices were wrong for two days")
	s.say("A shop's agents paid six refunds in a week. Which of them rest on Tuesday's and Wednesday's prices?")
	s.run(0, `^Made`, "compile", "traces")
	s.run(1, `^(stale|at-risk|unknown)|label|in quarantine`, "recall", "--asset", "prices", "--field", "price", "--from", wrongFrom, "--until", wrongUntil)
	s.say("Three do, and the other three are left alone. Order 1004 was paid by another agent, and order 1003 two turns later, when the prices were right again.")
	s.run(1, `^state|called pay_refund`, "status", "--ref", "order-1003")

	s.heading("2. It works from signed receipts")
	s.say("Each trace became a receipt, like this one of the shop's analyst. It says which models, tools and columns shaped an answer, and holds no prompt, query or result.")
	decision := s.lookUp("list", "--trace", staleTrace)
	s.run(0, `^run|─`, "show", decision)

	s.heading("3. A forged copy does not verify")
	s.save("receipt.json", "show", decision, "--json")
	s.show("sed s/2.5-flash/2.5-pro/ receipt.json > forged.json")
	s.replace("receipt.json", "forged.json", "2.5-flash", "2.5-pro")
	s.run(1, `^(in)?valid|File|Fails`, "verify", "receipt.json", "forged.json")

	s.heading("4. A column changes")
	s.say("A migration cuts customers' names from 200 characters to 20. Which decisions can still be trusted?")
	s.run(1, `^  [^s]`, "changes", "diff", "catalog.json", "catalog-v2.json", "--at", changedAt)
	campaign = s.lookUp("campaigns")
	s.run(0, `^\S+  |^  [a-z-]+: `, "campaigns", campaign, "--all")

	s.heading("5. A gate stops a harmful call")
	s.say("An agent tries to take the PII tag off a column. Rules decide, and the verdict is a receipt too.")
	s.run(1, `^DENY|deny \[|^receipt`, "gate", "call", "remove_tags", "--args", untag)

	s.heading("6. The stale decision gets a successor")
	s.say("The analyst has run again. Putting the new run in the old one's place is a plan, which someone else must sign.")
	s.run(0, `^\w{12}$`, "compile", "rerun.pb", "--catalog", "catalog-v2.json")
	successor := s.lookUp("list", "--kind", "run")
	s.run(0, `^\w{12}$|^recovery`, "recover", decision, "--link", successor, "--traces", "rerun.pb", "--requester", "data-team")
	plan := s.lookUp("plans")
	s.run(1, everything, "apply", plan)
	s.run(0, nothing, "key", "add", "--generate", "approver.pem", "--name", "risk-team", "--role", "approver")
	s.run(0, `^approved`, "approve", plan, "--key", "approver.pem")
	s.run(0, everything, "apply", plan)
	s.run(1, `^state|succeeded`, "status", decision)

	s.heading("7. An auditor checks it all, offline")
	s.say("Two files prove that no receipt in the log was changed or left out, and that the recovery was approved.")
	s.run(0, nothing, "export", "--out", "bundle.jsonl")
	s.save("trust.json", "trust", "export")
	s.run(0, `Holds|it is complete|^\d+ receipts`, "verify", "--trust", "trust.json", "--complete", "bundle.jsonl")
	return campaign
}

func openConsole(s *stage, campaign, listen string) {
	now := time.Now().UTC()
	s.heading("Your turn")
	s.say("The console needs more to show, so here are two weeks of the shop's traffic up to today. They are generated, not captured.")
	traffic, err := twoWeeks(now)
	s.err = cmp.Or(s.err, err)
	s.write("two-weeks.pb", string(traffic))
	s.run(0, `^Made`, "compile", "two-weeks.pb")
	s.run(0, nothing, "recover", campaign, "--accept", "Discounts do not depend on names.", "--requester", "data-team")
	s.say("A plan to let two decisions stand waits for your review. Then suppose that prices were wrong again on " + lastTuesday(now).Format("Monday 2 January") +
		", and recall them. Open the link, and stop with Ctrl-C.")
	args := []string{"serve", "--listen", listen, "--otlp-http", "off", "--otlp-grpc", "off", "--log-level", "warn"}
	s.show(commandLine(args))
	if s.err == nil {
		if status := s.command(s.ctx, args, strings.NewReader(""), s.out, s.out); status != 0 {
			s.err = fmt.Errorf("serve ended with exit status %d", status)
		}
	}
}
