package verifycmd

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

func TestHeadlineSaysWhatWasDecided(t *testing.T) {
	for _, c := range []struct{ kind, status, members, want string }{
		{"approval", "", `decision="approve"`, "an approval of plan 0123456789ab"},
		{"approval", "", `decision="reject"`, "a rejection of plan 0123456789ab"},
		{"approval", "", `decision=["approve"]`, "a receipt of kind approval"},
		{"outcome", "skipped", `step=2 cause="no_adapter"`, "the outcome of step 2 of plan 0123456789ab (status skipped; cause no_adapter)"},
		{"outcome", "contained", "", "the outcome of plan 0123456789ab (status contained)"},
		{"verdict", "", `verdict="deny" operation="remove_tags" shadow=true`, "the verdict deny on remove_tags, not enforced"},
		{"verdict", "", `verdict="deny" operation="revoke" request="rights"`, "a verdict on a rights event"},
		{"campaign", "", `asset="urn:li:glossaryTerm:Revenue"`, "a campaign about urn:li:glossaryTerm:Revenue"},
		{"novel", "", `decision="approve" verdict="allow"`, "a receipt of kind novel"},
	} {
		h := dbom.Header{Kind: c.kind, Status: c.status, Extra: map[string][]byte{"plan": []byte(`"plan:sha256:0123456789abcdef"`)}}
		for pair := range strings.FieldsSeq(c.members) {
			name, value, _ := strings.Cut(pair, "=")
			h.Extra[name] = []byte(value)
		}
		assert.Equal(t, c.want, headline(&h))
	}
}
