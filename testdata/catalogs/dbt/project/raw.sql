-- What a loader would put in the warehouse before dbt runs.
CREATE SCHEMA raw;
CREATE TABLE raw.prices (sku text, price numeric(10,2), active boolean, note text, loaded_at timestamptz);
CREATE TABLE raw.orders (id integer, sku text, quantity integer, region text, loaded_at timestamptz);
INSERT INTO raw.prices VALUES ('a', 10, true, '', now()), ('b', 20, true, '', now());
INSERT INTO raw.orders VALUES (1, 'a', 2, 'eu', now() - interval '3 days');
