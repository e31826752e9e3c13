package otlp_test

import (
	"crypto/rand"
	"fmt"
	"log"
	"os"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/otlp"
)

func Example() {
	secret := make([]byte, 32) // keep it, to open commitments later
	rand.Read(secret)
	key, err := dbom.NewCommitmentKey(secret)
	if err != nil {
		log.Fatal(err)
	}
	compiler, err := otlp.NewCompiler(key, otlp.Settings{})
	if err != nil {
		log.Fatal(err)
	}

	file, err := os.Open("../testdata/traces/vercel-ai5-basic/001.pb")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	var facts []otlp.Fact
	for traces, err := range otlp.Read(file) {
		if err != nil {
			log.Fatal(err)
		}
		reduced, _ := compiler.Reduce(traces)
		facts = append(facts, reduced...)
	}

	for _, run := range otlp.Group(facts) {
		doc, err := compiler.Compile(run, nil)
		if err != nil {
			log.Fatal(err)
		}
		for _, item := range doc.Items {
			if item.Type == dbom.TypeTool {
				fmt.Println(doc.Header.Agent, "called", item.Name)
			}
		}
	}
	// Output:
	// pricing_agent called run_sql
	// pricing_agent called lookup_dataset
}

func ExampleCompiler_CompileFile() {
	secret := make([]byte, 32) // keep it, to open commitments later
	rand.Read(secret)
	key, err := dbom.NewCommitmentKey(secret)
	if err != nil {
		log.Fatal(err)
	}
	compiler, err := otlp.NewCompiler(key, otlp.Settings{
		Tools: map[string]otlp.Tool{"run_sql": {Effect: "read", Platform: "postgresql"}},
	})
	if err != nil {
		log.Fatal(err)
	}

	file, err := os.Open("../testdata/traces/vercel-ai5-basic/001.pb")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	docs, err := compiler.CompileFile(file, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, doc := range docs {
		fmt.Println(doc.Header.Agent, doc.Header.Status)
	}
	// Output: pricing_agent ok
}
