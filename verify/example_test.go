package verify_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

func read(name string) []byte {
	data, err := os.ReadFile("../testdata/vectors/dbom-v1/" + name)
	if err != nil {
		log.Fatal(err)
	}
	return data
}

func ExampleReceipt() {
	policy, err := trust.ParsePolicy(read("trust.json"))
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"valid.dbom.json", "valid-partial.dbom.json", "untrusted.dbom.json", "invalid-item-changed.dbom.json"} {
		result := verify.Receipt(read(name), policy)
		if result.Verdict != verify.Valid {
			fmt.Println(result.Verdict, result.Reasons[0].Code)
			continue
		}
		header := result.Receipt.Header()
		fmt.Printf("valid: %s, %d of %d items shown\n", header.Agent, result.Receipt.Shown(), header.Size)
	}
	// Output:
	// valid: prüfer_agent, 5 of 5 items shown
	// valid: prüfer_agent, 1 of 5 items shown
	// untrusted unknown-issuer
	// invalid root-mismatch
}

func ExampleBundle() {
	policy, err := trust.ParsePolicy(read("trust.json"))
	if err != nil {
		log.Fatal(err)
	}
	kept, err := verify.Checkpoint(read("checkpoint-3.txt"), policy)
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"bundle-complete.jsonl", "bundle-one.jsonl"} {
		options := verify.BundleOptions{Complete: true, Since: &kept}
		result, err := verify.Bundle(context.Background(), bytes.NewReader(read(name)), policy, options, nil)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Verdict, result.Receipts, result.Reasons)
	}
	// Output:
	// valid 7 []
	// untrusted 1 [incomplete: it withholds 6 of the log's 7 receipts]
}

func ExampleOpening() {
	policy, err := trust.ParsePolicy(read("trust.json"))
	if err != nil {
		log.Fatal(err)
	}
	opening, err := receipt.ParseOpening(read("opening.json"))
	if err != nil {
		log.Fatal(err)
	}
	if err := verify.Opening(opening, verify.Receipt(read("valid-partial.dbom.json"), policy)).Err(); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("the decision's %s was %q\n", opening.Member, opening.Value)
	// Output: the decision's text was "Approve the renewal."
}
