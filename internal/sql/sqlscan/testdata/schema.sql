-- The PostgreSQL tables that queries.sql reads. Many column names are shared or
-- are also keywords, so that scoping matters.
CREATE TABLE customers (id int PRIMARY KEY, name text, email text, segment text, region_id int, created_at timestamptz, note text, tags text[], profile jsonb, active boolean);
CREATE TABLE orders (id int PRIMARY KEY, customer_id int, status text, net_total numeric, tax numeric, currency text, created_at timestamptz, shipped_at timestamptz, note text, employee_id int);
CREATE TABLE order_items (order_id int, product_id int, quantity int, price numeric, discount numeric, position int);
CREATE TABLE products (id int, product_id int, name text, sku text, category text, price numeric, weight float8, attributes jsonb, search tsvector);
CREATE TABLE refunds (id int, order_id int, amount numeric, reason text, created_at timestamptz, approved boolean);
CREATE TABLE employees (id int, name text, manager_id int, salary numeric, department text, hired date, region_id int);
CREATE TABLE regions (region_id int, name text, country text, zone text);
CREATE TABLE events (id bigint, type text, date date, time time, year int, day int, value numeric, key text, "user" text, "order" int, "interval" int, "rows" int, first text, filter text, source text, count int, timestamp timestamptz);
CREATE TABLE "LineNotes" ("Id" int, "orderId" int, "Note Text" text, "a""b" text, hidden boolean);
CREATE TABLE 顧客 (番号 int, 名前 text, größe int, город text);
