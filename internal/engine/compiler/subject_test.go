package compiler_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

func TestSubjects(t *testing.T) {
	const ann = "ann@example.com"
	top, call := agent(1, 9, 1, 100, "a"), model(2, 1, 2, 3, "m")
	request9 := plain(9, 0, 0, 200)
	for name, test := range map[string]struct {
		spans []span
		want  []string
	}{
		"on the agent":    {[]span{request9, top.with("user.id", ann), call.with("user.id", ann)}, []string{ann}},
		"above the run":   {[]span{request9.with("enduser.id", ann), top, call}, []string{ann}},
		"beside the run":  {[]span{request9, plain(8, 9, 0, 1).with("enduser.id", ann), top, call}, []string{ann}},
		"a number":        {[]span{request9, top, call.with("user.id", 4711)}, []string{"4711"}},
		"several":         {[]span{request9, top.with("dbom.subject", []any{ann, "bo"}), call.with("user.id", "clerk")}, []string{ann, "bo", "clerk"}},
		"one on each":     {[]span{request9, top.with("user.id", ann), call.with("user.id", "bo")}, []string{ann, "bo"}},
		"empty or hidden": {[]span{request9, top.with("user.id", ""), call.with("user.id", "[REDACTED]")}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			stored := store(reduce(request(test.spans...)))
			docs := compileFacts(t, must(compiler.DecodeFacts(nil, stored)))
			var got, want []string
			for _, item := range itemsOf(docs[0], dbom.TypeSubject) {
				got = append(got, item.Keys...)
			}
			for _, id := range test.want {
				want = append(want, key.Subject(id))
			}
			require.ElementsMatch(t, want, got)
			require.NotContains(t, sealed(t, docs)+string(stored), ann)
			require.NotContains(t, string(must(docs[0].Header.AppendCanonical(nil))), key.Subject(ann))
		})
	}
}

func TestEachRunOfATraceKeepsItsOwnSubject(t *testing.T) {
	docs := compileFacts(t, reduce(request(plain(9, 0, 0, 200), plain(8, 9, 0, 1).with("user.id", "unclear"),
		agent(1, 9, 1, 50, "a").with("user.id", "ann"), model(2, 1, 2, 3, "m"),
		agent(3, 9, 60, 90, "a").with("user.id", "bo"), model(4, 3, 62, 63, "m"))))
	for i, id := range []string{"ann", "bo"} {
		require.Equal(t, []string{key.Subject(id)}, itemOf(t, docs[i], dbom.TypeSubject).Keys)
	}
}

func TestTheAnswerThatTheCustomerSawOpens(t *testing.T) {
	for _, f := range frameworks() {
		if strings.HasSuffix(f.name, "-no-content") || f.inPieces() {
			continue
		}
		requests := requestsIn(filepath.Join(captureOf(f.name), "*"))
		var answer string
		for _, output := range itemsOf(compileFacts(t, reduceRequests(requests...))[0], dbom.TypeOutput) {
			for _, request := range requests {
				if _, value, ok := comp.OpenProto(request, output.Text); ok {
					answer = string(value)
				}
			}
		}
		if answer != "Your order is refunded in full. CANARY-answer-77e1" {
			t.Errorf("the answer of %s is %.60q", f.name, answer)
		}
	}
}

func TestLlamaIndexGivesNoPartOfAnAnswer(t *testing.T) {
	const reply = "AgentOutput(response=ChatMessage(role=<MessageRole.ASSISTANT: 'assistant'>, additional_kwargs={}, blocks=[TextBlock(block_type='text', text="
	for rest, want := range map[string]string{
		`"It's\nrefused.")]), ...`:               "It's\nrefused.",
		`'You get a refund, unless...`:           "",
		`'Yes'), TextBlock(block_type='text'...`: "",
	} {
		step := plain(2, 1, 2, 9).on("step.output", attrs{"output": reply + rest})
		step.name = "BaseWorkflowAgent.run_agent_step"
		outputs := itemsOf(only(t, plain(1, 0, 1, 10).on("workflow.output", nil), step, plain(3, 2, 3, 4).on("LLMChatStartEvent", attrs{"messages": "[]"})), dbom.TypeOutput)
		if want == "" {
			require.Empty(t, outputs, rest)
			continue
		}
		require.Len(t, outputs, 1)
		require.Equal(t, commitmentTo(testTrace, spanID(2), dbom.LabelText, want, dbom.EncodingText), outputs[0].Text)
	}
}
