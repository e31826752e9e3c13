package trust_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/trust"
)

var full = receipttest.Must(os.ReadFile(testenv.Path("testdata", "vectors", "conformance", "policies", "default.json")))

func TestPolicyErrorsNameThePlace(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"dbom_trust": 1`, `"dbom_trust": 2`, "not 1"},
		{`"dbom_trust": 1,`, ``, "some other file"},
		{`"require_log"`, `"Require_Log"`, `"/Require_Log" is not a known member`},
		{`"require_log": false`, `"require_log": "false"`, `"/require_log" has the wrong type`},
		{`"min_signatures": 1`, `"min_signatures": 17`, "from 1 to 16"},
		{`"min_signatures": 1`, `"min_signatures": 1,`, "line 3"},
		{`"name"`, `"nome"`, `"/keys/0/nome"`},
		{`"ed25519:7a`, `"ed25519:7A`, `"/keys/0/key": a key is`},
		{`"approver"` + "\n", `"admin"`, "keys[3]: roles"},
		{`"active"`, `"ACTIVE"`, "keys[0]: status"},
		{`"2026-06-01T00:00:00Z"`, `"2026-06-01"`, `"/keys/4/not_after" must be a time`},
		{`"2026-06-01T00:00:00Z"`, `null`, "keys[4]: a retired key needs not_after"},
		{`"2026-04-01T00:00:00Z"`, `"2026-03-01T01:00:00+01:00"`, "keys[5]: not_before must be earlier"},
		{`"2026-04-01T00:00:00Z"`, `"0001-01-01T00:00:00Z"`, "keys[5]: not_after is"},
		{`"status": "revoked"`, `"status": "active"`, "keys[6]: only a revoked key"},
		{`"size": 3`, `"size": -3`, "keys[6]: trusted_through"},
		{`example.org/conformance+`, `example.org/typo+`, "logs[0]: key"},
	} {
		_, err := trust.ParsePolicy(bytes.Replace(full, []byte(c.old), []byte(c.new), 1))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: got %v, want %q", c.new, err, c.want)
		}
	}
}

func TestAPinNeedsItsSize(t *testing.T) {
	for size, accepted := range map[string]bool{`"size":0,`: true, ``: false, `"size":null,`: false} {
		pin := `"status":"revoked","trusted_through":{` + size + `"root":"` + strings.Repeat("0", 64) + `"}}]}`
		ours := receipttest.Policy()
		for list, entry := range map[string]string{"keys": ours.Keys[0].Key.String() + `","roles":["issuer"],`, "logs": ours.Logs[0].Key + `",`} {
			_, err := trust.ParsePolicy([]byte(`{"dbom_trust":1,"` + list + `":[{"key":"` + entry + pin))
			if (err == nil) != accepted || err != nil && !strings.Contains(err.Error(), list+"[0]: trusted_through needs a size") {
				t.Errorf("%s with %q: got %v", list, size, err)
			}
		}
	}
}

func TestMarshalRefusesWhatCouldNotBeReadBack(t *testing.T) {
	policy := receipttest.Policy()
	policy.Logs = append(policy.Logs, policy.Logs[0])
	if _, err := policy.Marshal(); err == nil || !strings.Contains(err.Error(), "logs[1]: the key is listed twice") {
		t.Errorf("got %v", err)
	}
}

func TestMayIssue(t *testing.T) {
	policy := receipttest.Must(trust.ParsePolicy(full))
	march := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		key  string
		now  time.Time
		want string
	}{
		{"issuer", march, ""}, {"windowed", march, ""},
		{"windowed", march.Add(-1), "only from"}, {"windowed", march.AddDate(0, 1, 0), "only until"},
		{"stranger", march, "does not list"}, {"retired", march, "retired"}, {"revoked", march, "revoked"}, {"approver", march, "role"},
	} {
		err := policy.MayIssue(receipttest.Must(trust.KeyOf(receipttest.Key(c.key))), c.now)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s at %v: got %v, want %q", c.key, c.now, err, c.want)
		}
	}
}

func TestPinnedSizes(t *testing.T) {
	policy := receipttest.Must(trust.ParsePolicy(bytes.Replace(full, []byte(`"size": 3`), []byte(`"size": 9`), 1)))
	if got := policy.PinnedSizes(); !slices.Equal(got, []int64{3, 9}) {
		t.Errorf("got %v", got)
	}
}

func FuzzParsePolicy(f *testing.F) {
	f.Add(full)
	f.Add([]byte(`{"dbom_trust":1,"keys":null,"min_signatures":null}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		policy, err := trust.ParsePolicy(data)
		if err != nil {
			return
		}
		written := receipttest.Must(policy.Marshal())
		if again := receipttest.Must(receipttest.Must(trust.ParsePolicy(written)).Marshal()); !bytes.Equal(written, again) {
			t.Fatalf("%s\nbecame\n%s", written, again)
		}
	})
}
