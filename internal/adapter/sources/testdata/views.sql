-- Views over t (a, b, c, d), u (a, e, f, g) and w (h, i), all integers. One a line.
select a, b + c as s from t
select a, b from t where c > 1
select t.b, u.e from t join u on u.a = t.a
select b, e from t left join u using (a)
select * from t natural join u
select a, sum(b) as s, max(c) as m from t group by 1
select a, sum(b) as s from t group by a having min(c) > 0
select a, b, count(*) as n from t group by rollup (1, 2)
select distinct a, b from t
select distinct on (a) a, b from t order by a, c, b
select a, b as n from t order by n, a limit 5
select a, sum(b) over (partition by c) as s from t
select a, rank() over win as r from t window win as (order by d)
select a, (select max(e) from u where u.a = t.b) as m from t
select a from t where exists (select 1 from u where e = b and f = 0 and g = 1)
select a, b from t where c not in (select h from w where i = 0 and h = 1)
select a, b from t union all select e, f from u
select a, b from t except select e, f from u
(select a, b from t order by c, a, b limit 3) union all (select h, i from w)
select a, b from t union all select e, f from u order by 2, 1 limit 7
with s as (select * from t), r as (select a, b * 2 as n from s where d > 0) select * from r
with s (p, q) as (select a, b from t) select q as p, p as q from s
with recursive r (n, m) as (select a, b from t union select m, n from r) select n, m from r
select p, q from t as s (q, p)
select s.b as c, s.c as b from (select c as b, b as c from t) s
select a, l.n from t, lateral (select sum(e) as n from u where f = t.b) l
select a, n from t cross join generate_series(1, b) as g (n)
select a, generate_series(1, b) as n from t
select a, t::text as j from t
select a, row(t.*)::text as j from t
select j.b, j.h from (t join w on i = c) j
select a, case when b > 1 then c else 0 end n from t
select a, sum(b) filter (where c > 1) s from t group by a
select s.sum, s.m from (select sum(b), max(b) + max(c) as m from t) s
select a, v.y from t join (values (1, 2), (2, 3)) v (x, y) on x = b
select a, b is distinct from c as n, array[c, d] as l from t
select a, percentile_disc(0.5) within group (order by b) as m from t group by a
