package compiler_test

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

func TestLogEventsInAnyOrderAndRepeated(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"openai", "adk", "agent-framework", "gemini-cli-default"} {
		facts := factsIn(filepath.Join(captureOf(name), "*"))
		want := sealed(t, compileFacts(t, facts))
		mixed := slices.Concat(facts, factsIn(filepath.Join(captureOf(name), "logs-*")))
		random.Shuffle(len(mixed), func(i, j int) { mixed[i], mixed[j] = mixed[j], mixed[i] })
		if sealed(t, compileFacts(t, mixed)) != want {
			t.Errorf("%s: the order of arrival changed a receipt", name)
		}
	}
}

func TestContentFromLogEventsIsCommitted(t *testing.T) {
	for _, name := range []string{"openai", "adk"} {
		doc := compileFacts(t, factsIn(filepath.Join(captureOf(name), "*")))[0]
		for _, call := range itemsOf(doc, dbom.TypeModel) {
			if call.Input.IsZero() || call.Output.IsZero() {
				t.Errorf("%s: a model call lacks a commitment: %+v", name, call)
			}
		}
		logs := requestsIn(filepath.Join(captureOf(name), "logs-*"))[0]
		_, answer, _ := comp.OpenProto(logs, itemOf(t, doc, dbom.TypeOutput).Text)
		if !strings.HasPrefix(string(answer), "Your order is refunded") || !answers(doc, string(answer)) {
			t.Errorf("%s: the answer opens to %q", name, answer)
		}
	}
	bare := itemOf(t, compileFacts(t, factsIn(filepath.Join(captureOf("openai-no-content"), "*")))[0], dbom.TypeModel)
	if !bare.Input.IsZero() || !bare.Output.IsZero() {
		t.Errorf("events with no content gave commitments: %+v", bare)
	}
}
