package proxy_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReplyIsRedactedForTheLabelOfASibling(t *testing.T) {
	for name, paired := range map[string]bool{"apart": false, "siblings": true} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			table := dataset("order_items")
			twin := strings.Replace(table, "postgres", "dbt", 1)
			w.hub.Put(twin, "globalTags", `{"tags":[{"tag":"urn:li:tag:PII"}]}`)
			if paired {
				w.hub.Put(table, "siblings", `{"primary":false,"siblings":["`+twin+`"]}`)
			}
			a := w.agent()
			w.replies(twins(`{"urn":"` + table + `","description":"Ask ann@example.com."}`))
			require.Equal(t, paired, !strings.Contains(a.call(read("order_items")).Raw, "ann@example.com"))
		})
	}
}
