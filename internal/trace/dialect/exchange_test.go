package dialect

import "testing"

// A value can be cut anywhere, and the walker must still come to its end.
func TestMessagesCutAnywhere(t *testing.T) {
	for _, whole := range []string{
		`{"choices":[{"message":{"content":"a\\\"b","tool_calls":[{"id":"c","function":{"name":"t","arguments":"{\"q\":1}"}}]}}],"usage":{"input_tokens":1}}`,
		`Response(message=Message(role=<Role.AI: 'ai'>, parts=(Part(id='c', name='t', input={'q': (1,)}, type='tool_call'),)))`,
	} {
		var d Draft
		for end := range len(whole) + 1 {
			d.Reset()
			walkMessages(&d, whole[:end], false)
			walkMessages(&d, whole[len(whole)-end:], true)
			d.Reset()
			walkMessages(&d, whole[:end], true)
		}
		if len(d.Requests) != 1 || d.Requests[0].ID != "c" || d.Requests[0].Name != "t" {
			t.Errorf("%s: got %+v", whole, d.Requests)
		}
	}
}
