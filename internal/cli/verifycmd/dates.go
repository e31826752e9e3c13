package verifycmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/verify"
)

func dateRows(o *outcome) []row {
	date := o.ExistedBy
	if date.Time.IsZero() {
		return nil
	}
	return []row{{"Holds", fmt.Sprintf("existed by %s, on the word of %s", date.Time.Format(time.RFC3339Nano), joinNames(date.By))}}
}

func briefDate(o *outcome) string {
	if o.ExistedBy.Time.IsZero() {
		return ""
	}
	return ", existed by " + o.ExistedBy.Time.Format(time.RFC3339Nano)
}

func witnessRows(b *verify.BundleResult) []row {
	if len(b.Witnesses) == 0 {
		return nil
	}
	return []row{{"Holds", "its checkpoint is cosigned by " + joinNames(b.Witnesses)}}
}

func joinNames(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%q", clip(name))
	}
	return strings.Join(quoted, " and ")
}
