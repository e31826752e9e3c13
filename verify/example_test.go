package verify_test

import (
	"fmt"
	"log"
	"os"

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
