package verify_test

import (
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// validReceipt verifies a receipt among the vectors, under the policy beside it.
func validReceipt(folder, name string) *receipt.Receipt {
	policy, err := trust.ParsePolicy(read("../" + folder + "/trust.json"))
	if err != nil {
		log.Fatal(err)
	}
	result := verify.Receipt(read("../"+folder+"/"+name+".dbom.json"), policy)
	if err := result.Err(); err != nil {
		log.Fatal(err)
	}
	return result.Receipt
}

func ExampleReadVerdict() {
	verdict, err := verify.ReadVerdict(validReceipt("verdicts", "call-held"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verdict.Actor, verdict.Operation, verdict.Rules)
	// Output: steward update_description [tier1-mutation-review]
}

func ExampleReadCampaign() {
	campaign, err := verify.ReadCampaign(validReceipt("approvals", "finding-accepted"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("part", campaign.Part, "counts", campaign.Counts.Stale)
	for _, finding := range campaign.Findings {
		fmt.Println(finding.Receipt[:20], finding.State)
	}
	// Output:
	// part 1 counts 1
	// dbom:sha256:4e63aea3 stale
}

func ExampleReadApproval() {
	approval, err := verify.ReadApproval(validReceipt("approvals", "approval"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(approval.Decision, approval.Scope, approval.Hazards)
	// Output: approve [1 2] [irreversible]
}

func ExampleReadOutcome() {
	outcome, err := verify.ReadOutcome(validReceipt("approvals", "outcome"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("step", *outcome.Step, outcome.Status, outcome.Answer)
	// Output: step 1 superseded changed
}

func TestReadersRefuseOtherKindsAndMalformedMembers(t *testing.T) {
	run := validReceipt("dbom-v1", "valid")
	for kind, err := range map[string]error{
		"verdict": errOf(verify.ReadVerdict(run)), "campaign": errOf(verify.ReadCampaign(run)),
		"approval": errOf(verify.ReadApproval(run)), "outcome": errOf(verify.ReadOutcome(run)),
	} {
		if err == nil || !strings.HasSuffix(err.Error(), "and not "+kind) {
			t.Errorf("a run as a %s: %v", kind, err)
		}
	}
	outcome, err := verify.ReadOutcome(validReceipt("approvals", "outcome-malformed-approvals"))
	if err == nil || !strings.Contains(err.Error(), "the member approvals") || outcome.Status != "superseded" {
		t.Errorf("%+v: %v", outcome, err)
	}
}

func errOf[T any](_ T, err error) error { return err }
