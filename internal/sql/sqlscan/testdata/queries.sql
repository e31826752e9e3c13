-- One PostgreSQL query a line, over schema.sql. Each can be the body of a view.
SELECT id FROM orders
select name, email from customers where id = 3
SELECT o.customer_id, o.net_total FROM orders o JOIN customers c ON c.id = o.customer_id WHERE c.segment = 'enterprise' AND c.note <> 'x'
SELECT orders.status FROM orders WHERE orders.tax > 0
SELECT STATUS, Net_Total FROM orders O WHERE o.CURRENCY = 'EUR'
SELECT count(*) FROM orders
SELECT count(*) AS n, count(DISTINCT customer_id) AS buyers FROM orders WHERE status IN ('paid', 'sent')
SELECT 1 AS one FROM refunds
SELECT 1 AS one
SELECT status, sum(net_total) AS total FROM orders GROUP BY status HAVING sum(tax) > 10 ORDER BY total DESC LIMIT 5 OFFSET 2
SELECT net_total AS tax FROM orders ORDER BY tax
SELECT net_total AS tax FROM orders ORDER BY tax + 1
SELECT net_total AS tax FROM orders WHERE tax > 1
SELECT max(net_total) AS tax FROM orders GROUP BY tax
SELECT lower(status) AS state, count(*) FROM orders GROUP BY state
SELECT status s, currency c FROM orders ORDER BY s, c NULLS LAST
SELECT status, currency FROM orders GROUP BY 1, 2 ORDER BY 2
SELECT DISTINCT segment FROM customers
SELECT DISTINCT ON (customer_id) id FROM orders ORDER BY customer_id, created_at DESC
SELECT status, currency, sum(tax) FROM orders GROUP BY ROLLUP (status, currency)
SELECT status, grouping(currency) FROM orders GROUP BY GROUPING SETS ((status), (currency), ())
SELECT category FROM products GROUP BY CUBE (category, sku)
SELECT id FROM orders ORDER BY tax USING > FETCH FIRST 3 ROWS WITH TIES
SELECT id FROM orders WHERE status = 'new' FOR UPDATE OF orders SKIP LOCKED
SELECT id FROM ONLY orders
SELECT id FROM orders TABLESAMPLE BERNOULLI (10) REPEATABLE (1)
SELECT segment, net_total FROM customers c, orders o WHERE c.id = customer_id
SELECT email, amount FROM customers c LEFT JOIN orders o ON o.customer_id = c.id LEFT OUTER JOIN refunds r ON r.order_id = o.id
SELECT sku, country FROM products CROSS JOIN regions
SELECT reason FROM refunds r FULL JOIN orders o ON o.id = r.order_id AND approved
SELECT country FROM customers JOIN regions USING (region_id)
SELECT region_id, salary FROM customers JOIN regions USING (region_id) JOIN employees USING (region_id)
SELECT j.region_id FROM customers JOIN regions USING (region_id) AS j
SELECT quantity FROM order_items JOIN products USING (product_id, price)
SELECT sku FROM orders o, order_items JOIN products USING (product_id) WHERE o.id = order_id
SELECT c.name FROM (customers c JOIN orders o ON o.customer_id = c.id) JOIN refunds r ON r.order_id = o.id
SELECT c.name FROM customers c LEFT JOIN (orders o JOIN refunds r ON r.order_id = o.id) ON o.customer_id = c.id
SELECT c.name FROM customers c JOIN orders o JOIN refunds r ON r.order_id = o.id ON o.customer_id = c.id
SELECT j.amount FROM (orders o JOIN refunds r ON r.order_id = o.id) AS j WHERE j.tax > 0
SELECT e.name, m.salary FROM employees e JOIN employees m ON m.id = e.manager_id
SELECT orders.email FROM customers orders JOIN orders customers ON customers.customer_id = orders.id
SELECT country FROM customers NATURAL JOIN regions
SELECT * FROM refunds
SELECT r.*, o.status FROM refunds r JOIN orders o ON o.id = r.order_id
SELECT row_to_json(o) FROM orders o JOIN customers c ON c.id = o.customer_id
SELECT count(o.*) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id
SELECT (o).tax FROM orders o
SELECT a, b FROM regions r (a, b)
SELECT zone FROM regions r (a, b)
TABLE regions
SELECT * FROM (SELECT id, tax FROM orders) s
SELECT s.tax FROM (SELECT * FROM orders) s
SELECT total FROM (SELECT customer_id, sum(net_total) AS total FROM orders GROUP BY customer_id) t JOIN customers c ON c.id = t.customer_id
SELECT x FROM (SELECT tax FROM orders) AS s (x)
SELECT count, email FROM (SELECT customer_id, count(*) FROM orders GROUP BY 1) s JOIN customers ON id = customer_id
SELECT a FROM (SELECT b AS a FROM (SELECT weight AS b FROM products) x) y
SELECT name FROM customers WHERE id IN (SELECT customer_id FROM orders WHERE status = 'paid')
SELECT name FROM customers WHERE id NOT IN (SELECT id FROM employees)
SELECT name FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id)
SELECT name FROM customers c WHERE NOT EXISTS (SELECT * FROM orders o WHERE o.customer_id = c.id)
SELECT email FROM customers WHERE EXISTS (SELECT 1 FROM orders WHERE note = 'x')
SELECT email FROM customers WHERE EXISTS (SELECT 1 FROM orders WHERE status = segment)
SELECT (SELECT max(amount) FROM refunds r WHERE r.order_id = o.id) AS worst FROM orders o
SELECT id FROM orders WHERE net_total > ALL (SELECT amount FROM refunds) OR tax = ANY (SELECT price FROM products)
SELECT o.id FROM orders o WHERE o.tax > (SELECT avg(o.amount) FROM refunds o)
SELECT id FROM orders ORDER BY (SELECT salary FROM employees e WHERE e.id = employee_id)
SELECT id FROM orders LIMIT (SELECT count(zone) FROM regions)
SELECT ARRAY(SELECT sku FROM products p WHERE p.price < o.tax) FROM orders o
SELECT id FROM orders WHERE (customer_id, status) IN (SELECT id, segment FROM customers)
SELECT ((SELECT max(salary) FROM employees) + tax) AS x FROM orders
SELECT c.id FROM customers c WHERE EXISTS (SELECT 1 FROM refunds r JOIN regions g ON reason = note, orders o)
SELECT c.id FROM customers c WHERE EXISTS (SELECT 1 FROM orders o, refunds r JOIN regions g ON reason = note)
SELECT c.id FROM customers c WHERE EXISTS (SELECT 1 FROM orders o, (SELECT note AS n) s)
SELECT c.id FROM customers c WHERE EXISTS (SELECT 1 FROM (SELECT tax AS t FROM orders) s WHERE note = 'x')
SELECT c.id FROM customers c WHERE EXISTS (SELECT 1 FROM (SELECT status AS note FROM orders) s WHERE note = 'x')
SELECT c.id FROM customers c WHERE EXISTS (SELECT 1 FROM (SELECT * FROM regions) s (a, b) WHERE name = 'x')
SELECT c.name, l.tax FROM customers c, LATERAL (SELECT tax FROM orders o WHERE o.customer_id = c.id ORDER BY created_at LIMIT 1) l
SELECT x FROM customers c LEFT JOIN LATERAL (SELECT length(email) AS x) l ON true
SELECT tag FROM customers, unnest(tags) AS tag
SELECT t.tag, t.n FROM customers c CROSS JOIN LATERAL unnest(c.tags) WITH ORDINALITY AS t (tag, n)
SELECT e.key, e.value FROM products p, jsonb_each(p.attributes) e
SELECT x.a FROM customers, jsonb_to_record(profile) AS x (a int, b text)
SELECT d, count(o.id) FROM generate_series(1, 7) d LEFT JOIN orders o ON extract(dow FROM o.created_at) = d GROUP BY d
SELECT label FROM (VALUES ('paid', 'Paid'), ('new', 'New')) AS v (code, label) JOIN orders ON status = code
VALUES (1, (SELECT max(tax) FROM orders))
SELECT name FROM customers UNION SELECT department FROM employees
SELECT id FROM orders UNION ALL SELECT order_id FROM refunds ORDER BY id LIMIT 3
(SELECT id FROM orders ORDER BY tax LIMIT 1) INTERSECT (SELECT order_id FROM order_items) EXCEPT SELECT id FROM refunds
(SELECT id FROM orders) ORDER BY tax
SELECT n FROM ((SELECT name AS n FROM products) UNION (SELECT country FROM regions)) u
SELECT email FROM customers WHERE id IN ((SELECT customer_id FROM orders) UNION (SELECT manager_id FROM employees))
WITH recent AS (SELECT customer_id, net_total FROM orders WHERE tax > 1) SELECT c.segment, sum(r.net_total) AS total FROM recent r JOIN customers c ON c.id = r.customer_id GROUP BY c.segment
WITH a AS (SELECT id, tax FROM orders), b AS (SELECT id FROM a WHERE tax > 0) SELECT reason FROM refunds JOIN b ON b.id = order_id
WITH orders AS (SELECT id FROM orders WHERE status = 'paid') SELECT id FROM orders
WITH orders AS (SELECT amount FROM refunds) SELECT * FROM orders
WITH a AS (SELECT tax FROM orders), orders AS (SELECT 1 AS tax) SELECT a.tax FROM a, orders
WITH t (x, y) AS MATERIALIZED (SELECT id, weight FROM products) SELECT x FROM t
WITH unused AS NOT MATERIALIZED (SELECT salary FROM employees) SELECT zone FROM regions
WITH everything AS (SELECT * FROM orders) SELECT tax, email FROM everything e JOIN customers c ON c.id = e.customer_id
WITH "Orders" AS (SELECT amount FROM refunds) SELECT tax FROM orders
SELECT tax FROM orders WHERE id IN (WITH orders AS (SELECT order_id FROM refunds) SELECT order_id FROM orders)
SELECT s.x, r.amount FROM (WITH refunds AS (SELECT 1 AS x) SELECT x FROM refunds) s, refunds r
WITH RECURSIVE chain AS (SELECT id, manager_id, 1 AS depth FROM employees WHERE name = 'x' UNION ALL SELECT e.id, e.manager_id, depth + 1 FROM employees e JOIN chain c ON e.id = c.manager_id) SELECT depth FROM chain
WITH RECURSIVE a AS (SELECT x FROM b), b (x) AS (SELECT tax FROM orders) SELECT x FROM a
WITH RECURSIVE t (id) AS (SELECT id FROM employees UNION ALL SELECT manager_id FROM employees e JOIN t USING (id)) CYCLE id SET looped USING path SELECT looped FROM t
WITH orders AS (SELECT id FROM refunds UNION ALL SELECT customer_id FROM orders) SELECT id FROM orders
SELECT row_number() OVER (PARTITION BY customer_id ORDER BY created_at DESC) FROM orders
SELECT sum(tax) OVER w, avg(net_total) OVER (w ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) FROM orders WINDOW w AS (PARTITION BY status ORDER BY id)
SELECT sum(amount) OVER (ORDER BY created_at RANGE BETWEEN INTERVAL '1 day' PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE TIES) FROM refunds
SELECT lag(salary, 1) OVER (ORDER BY hired) AS before FROM employees
SELECT tax AS id, rank() OVER (ORDER BY id) FROM orders
SELECT count(*) FILTER (WHERE approved), sum(amount) FILTER (WHERE reason LIKE 'a%') FROM refunds
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY weight) FROM products
SELECT string_agg(DISTINCT sku, ', '), array_agg(name ORDER BY price DESC) FROM products
SELECT extract(year FROM created_at) FROM orders
SELECT extract(day FROM date) FROM events
SELECT substring(email FROM 2 FOR region_id), trim(BOTH 'x' FROM name), position(segment IN note) FROM customers
SELECT overlay(sku PLACING category FROM 2), trim(LEADING FROM name) FROM products
SELECT id FROM orders WHERE shipped_at IS DISTINCT FROM created_at AND note IS NOT DISTINCT FROM status
SELECT CAST(tax AS double precision), net_total::numeric(10, 2), created_at::timestamp with time zone, note::character varying(3)[] FROM orders
SELECT id::date FROM (SELECT key AS id FROM events) e
SELECT CASE status WHEN 'a' THEN tax ELSE net_total END AS v, CASE WHEN note IS NULL THEN currency END w FROM orders
SELECT coalesce(shipped_at, now()), nullif(tax, 0), greatest(id, employee_id) FROM orders
SELECT id FROM orders WHERE created_at BETWEEN DATE '2024-01-01' AND current_date - INTERVAL '3' DAY AND tax NOT BETWEEN SYMMETRIC 1 AND net_total
SELECT created_at AT TIME ZONE zone FROM customers JOIN regions USING (region_id)
SELECT date_trunc('month', created_at) AS month FROM refunds GROUP BY month ORDER BY month
SELECT id FROM orders WHERE (created_at, shipped_at) OVERLAPS (TIMESTAMP WITH TIME ZONE '2024-01-01', now())
SELECT make_interval(days => quantity, mins := position) FROM order_items
SELECT profile ->> 'city' AS city, profile #>> '{a,b}' AS b FROM customers WHERE profile ? segment AND tags @> ARRAY[name]
SELECT tags[region_id], tags[1:id] AS part FROM customers WHERE ARRAY[email]<@tags
SELECT id FROM products WHERE search@@to_tsquery(name) AND sku ~* category
SELECT @weight AS a, -price AS b, id%product_id AS c, name||sku AS d FROM products
SELECT id FROM customers WHERE name ILIKE 'a!%' ESCAPE '!' AND email NOT SIMILAR TO segment AND note ISNULL AND active IS NOT TRUE
SELECT name COLLATE "C" FROM employees ORDER BY department COLLATE "C"
SELECT left(name, 2), right(email, region_id) FROM customers
SELECT type, date, time, year, value, key FROM events
SELECT e.order, e.user, interval, rows, first, filter, source, count FROM events e
SELECT "user", "order" FROM events WHERE day > 1
SELECT current_user AS who, id FROM events
SELECT "Id", "Note Text", "a""b" FROM "LineNotes" WHERE "orderId" = 4
SELECT "n"."Id" FROM "LineNotes" AS "n" JOIN "orders" ON "orders"."id" = "n"."orderId"
SELECT 名前, größe FROM 顧客 WHERE город = 'FROM orders'
SELECT id /* , tax FROM refunds /* nested */ , note */ FROM orders -- WHERE status = 'x'
SELECT 'it''s FROM refunds' AS a, E'\' FROM products' AS b, $$ FROM events $$ AS c, $q$ $$ tax $q$ AS d, id FROM orders
SELECT 'C:\' AS path, tax, U&'d\0061t' AS u FROM orders WHERE status = '\'
SELECT 1.5e3 * tax AS a, .5 * net_total AS b, 1e-2 AS c FROM orders
SELECT xmlelement(name note, tax) FROM orders
SELECT json_build_object('id', o.id, 'lines', (SELECT json_agg(i.quantity) FROM order_items i WHERE i.order_id = o.id)) FROM orders o
SELECT p.category, sum(i.quantity * i.price * (1 - i.discount)) AS revenue FROM order_items i JOIN products p ON p.id = i.product_id JOIN orders o ON o.id = i.order_id WHERE o.created_at >= now() - interval '30 days' GROUP BY p.category ORDER BY revenue DESC
SELECT timestamp AT TIME ZONE 'UTC' AS utc, point '(1, 2)' AS p FROM events
SELECT status, count(*) FROM orders GROUP BY status ORDER BY count DESC
SELECT o.id FROM orders o JOIN refunds r ON r.amount = o.tax ORDER BY id
SELECT o.id FROM orders o WHERE EXISTS (SELECT 1 FROM (refunds o JOIN regions g ON true) j WHERE o.created_at > now())
