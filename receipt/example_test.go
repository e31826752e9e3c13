package receipt_test

import (
	"crypto/ed25519"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func ExampleSeal() {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	started := time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)
	sealed, err := receipt.Seal(&dbom.Document{
		Header: dbom.Header{
			Kind: dbom.KindRun, Agent: "pricing", Status: dbom.StatusOK, Profile: 1,
			TraceID: "4bf92f3577b34da6a3ce929d0e0e4736", SpanID: "00f067aa0ba902b7",
			Started: started, Ended: started.Add(time.Second),
		},
		Items: []dbom.Item{
			{Type: dbom.TypeModel, Name: "gpt-4o"},
			{Type: dbom.TypeDependency, Table: "commerce.orders"},
		},
	}, key)
	if err != nil {
		log.Fatal(err)
	}

	parsed, err := receipt.Parse(sealed.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(parsed.ID() == sealed.ID(), parsed.CheckSignatures())
	for i, item := range parsed.Items() {
		fmt.Println(i, item.Type, item.Name+item.Table)
	}
	// Output:
	// true <nil>
	// 0 model gpt-4o
	// 1 dependency commerce.orders
}

func ExampleReceipt_Disclose() {
	data, err := os.ReadFile("../testdata/vectors/dbom-v1/valid.dbom.json")
	if err != nil {
		log.Fatal(err)
	}
	whole, err := receipt.Parse(data)
	if err != nil {
		log.Fatal(err)
	}
	partial, err := whole.Disclose(1)
	if err != nil {
		log.Fatal(err)
	}
	for i, item := range partial.Items() {
		fmt.Println(i, item.Type, item.Name)
	}
	fmt.Println("same id:", partial.ID() == whole.ID())
	// Output:
	// 1 model gpt-4o
	// same id: true
}
