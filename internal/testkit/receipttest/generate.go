package receipttest

import (
	"flag"
	"fmt"
	"os"
	"time"

	"pgregory.net/rapid"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

// Property tests are repeatable unless RAPID_SEED or -rapid.seed says otherwise.
func init() {
	if os.Getenv("RAPID_SEED") == "" {
		Must(0, flag.Set("rapid.seed", "8785"))
	}
}

// Text favours the characters that JSON encoders disagree about.
var Text = rapid.OneOf(rapid.StringN(0, 12, -1), rapid.StringOfN(rapid.RuneFrom([]rune("ab\"\\/<>&\x00\b\t\n\x1f\x7f\u0080é\u2028\ufb33\ufffd😀{}[],: ")), 0, 12, -1))

var (
	times = rapid.Custom(func(t *rapid.T) time.Time {
		nanoseconds := rapid.SampledFrom([]int64{0, 1, 500_000_000, 120_000, 999_999_999}).Draw(t, "nanoseconds")
		return time.Unix(rapid.Int64Range(0, 1<<33).Draw(t, "seconds"), nanoseconds).UTC()
	})
	commitments = rapid.Custom(func(t *rapid.T) dbom.Commitment {
		return dbom.Commit([32]byte{rapid.Byte().Draw(t, "nonce")}, [32]byte{}, rapid.SampledFrom([]string{"text", "otlp-json", `odd"one`}).Draw(t, "encoding"))
	})
	extras = rapid.MapOfN(rapid.Map(Text, func(s string) string { return "x" + s }),
		rapid.Map(rapid.SampledFrom([]string{`null`, `true`, `-9007199254740991`, `"é"`, `[]`, `{"a":[1,{}],"b":""}`}), func(s string) []byte { return []byte(s) }), 1, 3)
)

func sometimes[T any](t *rapid.T, values *rapid.Generator[T], fields ...*T) {
	for _, field := range fields {
		if rapid.IntRange(0, 3).Draw(t, "set") == 3 {
			*field = values.Draw(t, "value")
		}
	}
}

// Items draws items with any of their members set.
var Items = rapid.Custom(func(t *rapid.T) dbom.Item {
	it := dbom.Item{
		Type: rapid.SampledFrom([]string{dbom.TypeModel, dbom.TypeTool, dbom.TypeDependency, "hologram"}).Draw(t, "type"),
		Salt: fmt.Sprintf("%032x", rapid.Uint64().Draw(t, "salt")),
	}
	sometimes(t, Text, &it.SpanID, &it.Parent, &it.Status, &it.Name, &it.Version, &it.ResponseModel, &it.Provider, &it.Effect, &it.Schema,
		&it.URN, &it.Table, &it.Platform, &it.Database, &it.State, &it.Via, &it.Role, &it.ColumnCoverage, &it.Score, &it.Label)
	sometimes(t, times, &it.Started, &it.Ended)
	sometimes(t, commitments, &it.NameCommitment, &it.Input, &it.Output, &it.Value, &it.Text)
	sometimes(t, rapid.Int64Range(1-1<<53, 1<<53-1), &it.InputTokens, &it.OutputTokens)
	sometimes(t, rapid.SliceOfN(Text, 1, 3), &it.Columns)
	sometimes(t, extras, &it.Extra)
	return it
})

// Documents draws runs that can be sealed.
var Documents = rapid.Custom(func(t *rapid.T) *dbom.Document {
	doc := Run(rapid.IntRange(0, 1000).Draw(t, "n"), 0)
	h := &doc.Header
	h.Started = times.Draw(t, "started")
	h.Ended = h.Started.Add(time.Duration(rapid.Int64Range(0, 1e12).Draw(t, "duration")))
	h.Gaps = nil
	sometimes(t, Text, &h.Agent, &h.Service, &h.Environment)
	sometimes(t, rapid.SliceOfN(Text, 1, 3), &h.Gaps, &h.Refs)
	sometimes(t, rapid.Just([]string{"gaps"}), &h.Critical)
	sometimes(t, rapid.Just([]string{fmt.Sprintf("dbom:sha256:%064x", 1)}), &h.Amends)
	sometimes(t, extras, &h.Extra)
	doc.Items = rapid.SliceOfN(Items, 0, 12).Draw(t, "items")
	return doc
})
