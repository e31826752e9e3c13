package sqlscan

import (
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

var (
	// shardEnding matches a date that no digit comes before, or a wildcard.
	shardEnding = lazy.Regexp(`^(|.*\D)\d{4}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])$|^(.*?)(?:_\d*)?\*$`)
	// datedWildcard matches a wildcard that only date shards will match.
	datedWildcard = lazy.Regexp(`_\d{2,8}\*$`)
)

// FoldShards returns the name under which DataHub keeps a BigQuery table: without
// its date, wildcard or partition decorator. Shards that have only a date for a name
// take their dataset's. Any other name comes back as it is.
func FoldShards(name string) string {
	dot := strings.LastIndexByte(name, '.')
	table, _, _ := strings.Cut(name[dot+1:], "$")
	if table == "" {
		return name
	}
	if last := table[len(table)-1]; last != '*' && !isDigit(last) {
		return name[:dot+1+len(table)]
	}
	if match := shardEnding.FindStringSubmatch(table); match != nil {
		table = strings.TrimRight(match[1]+match[2], "_")
	}
	if table != "" {
		return name[:dot+1] + table
	}
	if dot <= 0 {
		return name
	}
	return name[:dot+1] + name[strings.LastIndexByte(name[:dot], '.')+1:dot]
}

// foldShards gives t the names that a catalog may know it by, if it is a shard or a
// wildcard table.
func (p *parser) foldShards(t *Table, last *token) {
	if !p.mayBe(bigqueryEngine) {
		return
	}
	folded := FoldShards(t.Name)
	if folded == t.Name || p.engine == anyEngine && !strings.Contains(t.Name, ".") {
		return
	}
	// DataHub adds this ending when it is set to keep its older names.
	t.Candidates = []string{t.Name, folded, folded + "_yyyymmdd"}
	if strings.HasSuffix(t.Name, "*") {
		t.Candidates = t.Candidates[1:]
		// events_* also reads events_intraday_20260101, which is folded apart.
		p.unreadable = p.unreadable || !datedWildcard.MatchString(t.Name)
	}
	if p.engine == bigqueryEngine || p.text[last.start] == '`' {
		t.Name = folded
	}
}
