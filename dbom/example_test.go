package dbom_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

func ExampleCommit() {
	secret := make([]byte, 32)
	if _, err := rand.Read(secret); err != nil {
		log.Fatal(err)
	}
	key, err := dbom.NewCommitmentKey(secret)
	if err != nil {
		log.Fatal(err)
	}
	trace, span := [16]byte{1}, [8]byte{2}

	digest := sha256.Sum256([]byte("approved"))
	nonce := key.Nonce(trace, span, digest, dbom.LabelOutput)
	commitment := dbom.Commit(nonce, digest, dbom.EncodingText)

	fmt.Println("right guess, no nonce:", dbom.Commit([32]byte{}, digest, dbom.EncodingText) == commitment)
	fmt.Println("value and nonce:", dbom.Commit(nonce, digest, dbom.EncodingText) == commitment)
	// Output:
	// right guess, no nonce: false
	// value and nonce: true
}

func ExampleItem_AppendCanonical() {
	item := dbom.Item{Type: dbom.TypeDependency, Table: "commerce.orders", Columns: []string{"net_total"}}
	leaf, err := item.AppendCanonical(nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(leaf))
	// Output: {"columns":["net_total"],"table":"commerce.orders","type":"dependency"}
}

func ExampleDescribeGap() {
	meaning, _ := dbom.DescribeGap("no-agent-span")
	fmt.Println(meaning)
	// Output: the calls have no agent span above them
}
