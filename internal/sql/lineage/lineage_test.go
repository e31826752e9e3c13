package lineage

import (
	"strings"
	"testing"
)

// t and u have known columns, and x has not.
func lookup(name string) (Table, bool) {
	name = strings.ToLower(name[strings.LastIndexByte(name, '.')+1:])
	columns, found := map[string][]string{"t": {"a", "b", "c"}, "u": {"a", "d", "e"}, "x": nil}[name]
	return Table{name, columns}, found
}

// summary leaves out the guesses that a keyword is a column.
func summary(q *Query) string {
	var parts []string
	add := func(name string, inputs []Input) {
		var names []string
		for _, input := range inputs {
			if len(input.Column) <= 1 {
				names = append(names, input.Table+"."+input.Column)
			}
		}
		parts = append(parts, name+"="+strings.Join(names, ","))
	}
	for _, c := range q.Columns {
		add(c.Name, c.Inputs)
	}
	add("rows", q.Rows)
	return strings.Join(append(parts, q.Copies...), " ")
}

func TestRead(t *testing.T) {
	for _, c := range [][3]string{
		{"postgres", "select a, b + 1 as n from t where c > 0", "a=t.a n=t.b rows=t.c"},
		{"postgres", "select b net, e from t join u using (a)", "net=t.b e=u.e rows=t.a,u.a"},
		{"postgres", "select a, sum(b) as s, count(*) as n from t group by 1", "a=t.a s=t.b n= rows=t.a"},
		{"postgres", "select a, b as net from t order by net limit 1", "a=t.a net=t.b rows=t.b"},
		{"postgres", "with t as (select * from s.t), f as (select a from t) select * from f", "a=t.a rows="},
		{"postgres", "select a from (select a, b from t) s", "a=t.a rows=t.b"},
		{"postgres", "select a, b from t union all select d, e from u", "a=t.a,u.d b=t.b,u.e rows="},
		{"postgres", "select a from t union select d from u", "a=t.a,u.d rows=t.a,u.d"},
		{"postgres", "select b, (select max(d) from u where u.a = t.a) as m from t", "b=t.b m=t.a,u.a,u.d rows="},
		{"postgres", "select to_json(line) as j from t line", "j=t.,t.a,t.b,t.c rows="},
		{"postgres", "select array[a, b] as l, unnest(c) as v from t", "l=t.a,t.b v=t.c rows=t.c"},
		{"postgres", "select a is distinct from b as n from t", "n=t.a,t.b rows="},
		{"postgres", "(select a from t) order by b", "a=t.a rows=t.b"},
		{"postgres", "select b from t where exists (select 1 from u, (select a as n) s)", "b=t.b rows=t.a,u.a"},
		{"postgres", "select z from t", "z=t.z rows="},
		{"postgres", "select *, a + 1 as n from x where b", "n=x.a rows=x.b x"},
		{"postgres", "select distinct * from x", "rows=x. x"},
		{"postgres", "select * from x union all select * from t", "rows=t.,t.a,t.b,t.c,x. x"},
		{"snowflake", "select a + 1 as net, net * 2 as m from t", "net=t.a m=t.a rows="},
		{"snowflake", "select a, b from t qualify row_number() over (order by c) = 1", "a=t.a b=t.b rows=t.c"},
		{"snowflake", "select a, hash(*) as h from t group by all", "a=t.a h=t.,t.a,t.b,t.c rows=t.,t.a,t.b,t.c"},
		{"bigquery", "select a.zip, tag from `p.d.t`, unnest(b) as tag", "zip=t.a tag= rows=t.b"},
		{"mysql", "select `s`.`t`.`b` AS `n` from (`s`.`t` join `s`.`u` on(`s`.`t`.`a` = `s`.`u`.`d`))", "n=t.b rows=t.a,u.d"},
		{"sqlite", "CREATE VIEW v (p, q) AS SELECT a, b FROM t;", "p=t.a q=t.b rows="},
	} {
		q, ok := Read(c[1], c[0], lookup)
		if !ok {
			t.Errorf("%s: not followed", c[1])
		} else if got := summary(q); got != c[2] {
			t.Errorf("%s:\n got %s\nwant %s", c[1], got, c[2])
		}
	}
}

func TestReadGivesNoAnswerForWhatItCannotFollow(t *testing.T) {
	for _, c := range [][2]string{
		{"postgres", "select a from missing"},
		{"postgres", "select a from {{ ref('t') }}"},
		{"postgres", "select a from t; select b from t"},
		{"postgres", "select (a).* from t"},
		{"postgres", "select a from (t"},
		{"postgres", "select @a as n from t"},
		{"postgres", "delete from t"},
		{"postgres", ""},
		{"bigquery", "select * except (a) from t"},
		{"snowflake", "select * rename a as z from t"},
		{"snowflake", "select $1 as n from t"},
		{"snowflake", "select * from t pivot (sum(a) for b in (1, 2))"},
		{"duckdb", "select columns('a|b') from t"},
		{"duckdb", "select a from t union all by name select d from u"},
		{"mssql", "select top 1 a from t"},
	} {
		if q, ok := Read(c[1], c[0], lookup); ok {
			t.Errorf("%s: got %s", c[1], summary(q))
		}
	}
}

func TestDigestsChangeOnlyWhereTheLogicDoes(t *testing.T) {
	const base = "with s as (select a, b * 2 as n from t where c = 'x') select a, n from s"
	was, _ := Read(base, "postgres", lookup)
	for sql, want := range map[string]string{
		"WITH s AS (\n SELECT a, b*2 AS n -- doubled\n FROM t WHERE c='x')\nSELECT a, n /* */ FROM s;": "",
		strings.Replace(base, "* 2", "* 3", 1):                                                         "text n",
		strings.Replace(base, "'x'", "'X'", 1):                                                         "text rows",
		strings.Replace(base, "a, n from", "s.a, n from", 1):                                           "text",
		strings.Replace(base, "a, n from", "n as a, n from", 1):                                        "text a",
		strings.Replace(base, "a, n from", "distinct a, n from", 1):                                    "text rows",
	} {
		is, _ := Read(sql, "postgres", lookup)
		var changed []string
		for i, differs := range []bool{
			Digest(sql, "postgres") != Digest(base, "postgres"), is.RowsDigest != was.RowsDigest,
			is.Columns[0].Digest != was.Columns[0].Digest, is.Columns[1].Digest != was.Columns[1].Digest,
		} {
			if differs {
				changed = append(changed, []string{"text", "rows", "a", "n"}[i])
			}
		}
		if got := strings.Join(changed, " "); got != want {
			t.Errorf("%s: changed %q, want %q", sql, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("with recursive r(n) as (select 1 union all select n + 1 from r) select distinct on (a) t.*, n from r, t join u using (a) order by 1")
	f.Add("create view v (p) as (select (select d from u) from (t cross join lateral f(a) with ordinality g(i)) j) union values (1)")
	f.Fuzz(func(t *testing.T, sql string) {
		if q, ok := Read(sql, "postgres", lookup); ok && q.RowsDigest == "" {
			t.Error("a query that was followed has no digest")
		}
	})
}
