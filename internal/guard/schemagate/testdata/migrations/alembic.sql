-- migration: initial
BEGIN;

CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL, 
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);

-- Running upgrade  -> r0000

CREATE TABLE customer (
    id SERIAL NOT NULL, 
    name VARCHAR(40) NOT NULL, 
    code VARCHAR(40) NOT NULL, 
    quantity INTEGER NOT NULL, 
    position INTEGER NOT NULL, 
    amount NUMERIC(10, 2) NOT NULL, 
    note VARCHAR(40), 
    legacy TEXT, 
    created TIMESTAMP WITH TIME ZONE NOT NULL, 
    PRIMARY KEY (id)
);

CREATE TABLE invoice (
    id SERIAL NOT NULL, 
    name VARCHAR(40) NOT NULL, 
    code VARCHAR(40) NOT NULL, 
    quantity INTEGER NOT NULL, 
    position INTEGER NOT NULL, 
    amount NUMERIC(10, 2) NOT NULL, 
    note VARCHAR(40), 
    legacy TEXT, 
    created TIMESTAMP WITH TIME ZONE NOT NULL, 
    PRIMARY KEY (id)
);

CREATE TABLE product (
    id SERIAL NOT NULL, 
    name VARCHAR(40) NOT NULL, 
    code VARCHAR(40) NOT NULL, 
    quantity INTEGER NOT NULL, 
    position INTEGER NOT NULL, 
    amount NUMERIC(10, 2) NOT NULL, 
    note VARCHAR(40), 
    legacy TEXT, 
    created TIMESTAMP WITH TIME ZONE NOT NULL, 
    PRIMARY KEY (id)
);

CREATE TYPE state AS ENUM ('open', 'closed');

CREATE TABLE region (
    id SERIAL NOT NULL, 
    name VARCHAR(40) NOT NULL, 
    rate INTEGER NOT NULL, 
    state state NOT NULL, 
    PRIMARY KEY (id)
);

INSERT INTO alembic_version (version_num) VALUES ('r0000') RETURNING alembic_version.version_num;

COMMIT;

-- migration: create_view
BEGIN;

-- Running upgrade r0000 -> r0001

CREATE VIEW region_rate AS SELECT id, rate FROM region;

UPDATE alembic_version SET version_num='r0001' WHERE alembic_version.version_num = 'r0000';

COMMIT;

-- migration: create_function
BEGIN;

-- Running upgrade r0001 -> r0002

CREATE FUNCTION surcharge() RETURNS int AS 'SELECT 5' LANGUAGE sql;

UPDATE alembic_version SET version_num='r0002' WHERE alembic_version.version_num = 'r0001';

COMMIT;

-- migration: create_stored_view
BEGIN;

-- Running upgrade r0002 -> r0003

CREATE MATERIALIZED VIEW region_name AS SELECT id, name FROM region;

UPDATE alembic_version SET version_num='r0003' WHERE alembic_version.version_num = 'r0002';

COMMIT;

-- migration: customer_add_remark
BEGIN;

-- Running upgrade r0003 -> r0004

ALTER TABLE customer ADD COLUMN remark TEXT;

UPDATE alembic_version SET version_num='r0004' WHERE alembic_version.version_num = 'r0003';

COMMIT;

-- migration: customer_add_seen
BEGIN;

-- Running upgrade r0004 -> r0005

ALTER TABLE customer ADD COLUMN seen TIMESTAMP WITH TIME ZONE;

UPDATE alembic_version SET version_num='r0005' WHERE alembic_version.version_num = 'r0004';

COMMIT;

-- migration: customer_add_extra
BEGIN;

-- Running upgrade r0005 -> r0006

ALTER TABLE customer ADD COLUMN extra JSON;

UPDATE alembic_version SET version_num='r0006' WHERE alembic_version.version_num = 'r0005';

COMMIT;

-- migration: customer_add_token
BEGIN;

-- Running upgrade r0006 -> r0007

ALTER TABLE customer ADD COLUMN token UUID;

ALTER TABLE customer ADD UNIQUE (token);

UPDATE alembic_version SET version_num='r0007' WHERE alembic_version.version_num = 'r0006';

COMMIT;

-- migration: customer_add_active
BEGIN;

-- Running upgrade r0007 -> r0008

ALTER TABLE customer ADD COLUMN active BOOLEAN DEFAULT 'true' NOT NULL;

UPDATE alembic_version SET version_num='r0008' WHERE alembic_version.version_num = 'r0007';

COMMIT;

-- migration: customer_add_priority
BEGIN;

-- Running upgrade r0008 -> r0009

ALTER TABLE customer ADD COLUMN priority INTEGER DEFAULT '1' NOT NULL;

UPDATE alembic_version SET version_num='r0009' WHERE alembic_version.version_num = 'r0008';

COMMIT;

-- migration: customer_add_channel
BEGIN;

-- Running upgrade r0009 -> r0010

ALTER TABLE customer ADD COLUMN channel VARCHAR(20) DEFAULT 'web' NOT NULL;

UPDATE alembic_version SET version_num='r0010' WHERE alembic_version.version_num = 'r0009';

COMMIT;

-- migration: customer_add_region_id
BEGIN;

-- Running upgrade r0010 -> r0011

ALTER TABLE customer ADD COLUMN region_id INTEGER;

ALTER TABLE customer ADD FOREIGN KEY(region_id) REFERENCES region (id);

UPDATE alembic_version SET version_num='r0011' WHERE alembic_version.version_num = 'r0010';

COMMIT;

-- migration: customer_index
BEGIN;

-- Running upgrade r0011 -> r0012

CREATE INDEX customer_by_name ON customer (name);

UPDATE alembic_version SET version_num='r0012' WHERE alembic_version.version_num = 'r0011';

COMMIT;

-- migration: customer_index_two_columns
BEGIN;

-- Running upgrade r0012 -> r0013

CREATE INDEX customer_by_time ON customer (created, position);

UPDATE alembic_version SET version_num='r0013' WHERE alembic_version.version_num = 'r0012';

COMMIT;

-- migration: customer_rename_index
BEGIN;

-- Running upgrade r0013 -> r0014

DROP INDEX customer_by_name;

CREATE INDEX customer_name_idx ON customer (name);

UPDATE alembic_version SET version_num='r0014' WHERE alembic_version.version_num = 'r0013';

COMMIT;

-- migration: customer_drop_index
BEGIN;

-- Running upgrade r0014 -> r0015

DROP INDEX customer_by_time;

UPDATE alembic_version SET version_num='r0015' WHERE alembic_version.version_num = 'r0014';

COMMIT;

-- migration: customer_comment
BEGIN;

-- Running upgrade r0015 -> r0017

COMMENT ON TABLE customer IS 'Kept for seven years; don''t DROP TABLE it';

UPDATE alembic_version SET version_num='r0017' WHERE alembic_version.version_num = 'r0015';

COMMIT;

-- migration: customer_unique
BEGIN;

-- Running upgrade r0017 -> r0018

ALTER TABLE customer ADD UNIQUE (code);

UPDATE alembic_version SET version_num='r0018' WHERE alembic_version.version_num = 'r0017';

COMMIT;

-- migration: customer_not_unique
BEGIN;

-- Running upgrade r0018 -> r0019

ALTER TABLE customer DROP CONSTRAINT customer_code_key;

UPDATE alembic_version SET version_num='r0019' WHERE alembic_version.version_num = 'r0018';

COMMIT;

-- migration: customer_column_comment
BEGIN;

-- Running upgrade r0019 -> r0020

COMMENT ON COLUMN customer.amount IS 'In euros';

UPDATE alembic_version SET version_num='r0020' WHERE alembic_version.version_num = 'r0019';

COMMIT;

-- migration: customer_lengthen
BEGIN;

-- Running upgrade r0020 -> r0021

ALTER TABLE customer ALTER COLUMN name TYPE VARCHAR(200);

UPDATE alembic_version SET version_num='r0021' WHERE alembic_version.version_num = 'r0020';

COMMIT;

-- migration: customer_to_text
BEGIN;

-- Running upgrade r0021 -> r0022

ALTER TABLE customer ALTER COLUMN name TYPE TEXT;

UPDATE alembic_version SET version_num='r0022' WHERE alembic_version.version_num = 'r0021';

COMMIT;

-- migration: customer_to_bigint
BEGIN;

-- Running upgrade r0022 -> r0023

ALTER TABLE customer ALTER COLUMN quantity TYPE BIGINT;

UPDATE alembic_version SET version_num='r0023' WHERE alembic_version.version_num = 'r0022';

COMMIT;

-- migration: customer_optional
BEGIN;

-- Running upgrade r0023 -> r0024

ALTER TABLE customer ALTER COLUMN created DROP NOT NULL;

UPDATE alembic_version SET version_num='r0024' WHERE alembic_version.version_num = 'r0023';

COMMIT;

-- migration: customer_required
BEGIN;

-- Running upgrade r0024 -> r0025

ALTER TABLE customer ALTER COLUMN remark SET NOT NULL;

UPDATE alembic_version SET version_num='r0025' WHERE alembic_version.version_num = 'r0024';

COMMIT;

-- migration: customer_new_default
BEGIN;

-- Running upgrade r0025 -> r0026

ALTER TABLE customer ALTER COLUMN priority SET DEFAULT '2';

UPDATE alembic_version SET version_num='r0026' WHERE alembic_version.version_num = 'r0025';

COMMIT;

-- migration: customer_new_table
BEGIN;

-- Running upgrade r0026 -> r0027

CREATE TABLE customer_event (
    id SERIAL NOT NULL, 
    kind VARCHAR(20) NOT NULL, 
    region_id INTEGER NOT NULL, 
    PRIMARY KEY (id), 
    FOREIGN KEY(region_id) REFERENCES region (id)
);

UPDATE alembic_version SET version_num='r0027' WHERE alembic_version.version_num = 'r0026';

COMMIT;

-- migration: product_add_remark
BEGIN;

-- Running upgrade r0027 -> r0028

ALTER TABLE product ADD COLUMN remark TEXT;

UPDATE alembic_version SET version_num='r0028' WHERE alembic_version.version_num = 'r0027';

COMMIT;

-- migration: product_add_seen
BEGIN;

-- Running upgrade r0028 -> r0029

ALTER TABLE product ADD COLUMN seen TIMESTAMP WITH TIME ZONE;

UPDATE alembic_version SET version_num='r0029' WHERE alembic_version.version_num = 'r0028';

COMMIT;

-- migration: product_add_extra
BEGIN;

-- Running upgrade r0029 -> r0030

ALTER TABLE product ADD COLUMN extra JSON;

UPDATE alembic_version SET version_num='r0030' WHERE alembic_version.version_num = 'r0029';

COMMIT;

-- migration: product_add_token
BEGIN;

-- Running upgrade r0030 -> r0031

ALTER TABLE product ADD COLUMN token UUID;

ALTER TABLE product ADD UNIQUE (token);

UPDATE alembic_version SET version_num='r0031' WHERE alembic_version.version_num = 'r0030';

COMMIT;

-- migration: product_add_active
BEGIN;

-- Running upgrade r0031 -> r0032

ALTER TABLE product ADD COLUMN active BOOLEAN DEFAULT 'true' NOT NULL;

UPDATE alembic_version SET version_num='r0032' WHERE alembic_version.version_num = 'r0031';

COMMIT;

-- migration: product_add_priority
BEGIN;

-- Running upgrade r0032 -> r0033

ALTER TABLE product ADD COLUMN priority INTEGER DEFAULT '1' NOT NULL;

UPDATE alembic_version SET version_num='r0033' WHERE alembic_version.version_num = 'r0032';

COMMIT;

-- migration: product_add_channel
BEGIN;

-- Running upgrade r0033 -> r0034

ALTER TABLE product ADD COLUMN channel VARCHAR(20) DEFAULT 'web' NOT NULL;

UPDATE alembic_version SET version_num='r0034' WHERE alembic_version.version_num = 'r0033';

COMMIT;

-- migration: product_add_region_id
BEGIN;

-- Running upgrade r0034 -> r0035

ALTER TABLE product ADD COLUMN region_id INTEGER;

ALTER TABLE product ADD FOREIGN KEY(region_id) REFERENCES region (id);

UPDATE alembic_version SET version_num='r0035' WHERE alembic_version.version_num = 'r0034';

COMMIT;

-- migration: product_index
BEGIN;

-- Running upgrade r0035 -> r0036

CREATE INDEX product_by_name ON product (name);

UPDATE alembic_version SET version_num='r0036' WHERE alembic_version.version_num = 'r0035';

COMMIT;

-- migration: product_index_two_columns
BEGIN;

-- Running upgrade r0036 -> r0037

CREATE INDEX product_by_time ON product (created, position);

UPDATE alembic_version SET version_num='r0037' WHERE alembic_version.version_num = 'r0036';

COMMIT;

-- migration: product_rename_index
BEGIN;

-- Running upgrade r0037 -> r0038

DROP INDEX product_by_name;

CREATE INDEX product_name_idx ON product (name);

UPDATE alembic_version SET version_num='r0038' WHERE alembic_version.version_num = 'r0037';

COMMIT;

-- migration: product_drop_index
BEGIN;

-- Running upgrade r0038 -> r0039

DROP INDEX product_by_time;

UPDATE alembic_version SET version_num='r0039' WHERE alembic_version.version_num = 'r0038';

COMMIT;

-- migration: product_comment
BEGIN;

-- Running upgrade r0039 -> r0041

COMMENT ON TABLE product IS 'Kept for seven years; don''t DROP TABLE it';

UPDATE alembic_version SET version_num='r0041' WHERE alembic_version.version_num = 'r0039';

COMMIT;

-- migration: product_unique
BEGIN;

-- Running upgrade r0041 -> r0042

ALTER TABLE product ADD UNIQUE (code);

UPDATE alembic_version SET version_num='r0042' WHERE alembic_version.version_num = 'r0041';

COMMIT;

-- migration: product_not_unique
BEGIN;

-- Running upgrade r0042 -> r0043

ALTER TABLE product DROP CONSTRAINT product_code_key;

UPDATE alembic_version SET version_num='r0043' WHERE alembic_version.version_num = 'r0042';

COMMIT;

-- migration: product_column_comment
BEGIN;

-- Running upgrade r0043 -> r0044

COMMENT ON COLUMN product.amount IS 'In euros';

UPDATE alembic_version SET version_num='r0044' WHERE alembic_version.version_num = 'r0043';

COMMIT;

-- migration: product_lengthen
BEGIN;

-- Running upgrade r0044 -> r0045

ALTER TABLE product ALTER COLUMN name TYPE VARCHAR(200);

UPDATE alembic_version SET version_num='r0045' WHERE alembic_version.version_num = 'r0044';

COMMIT;

-- migration: product_to_text
BEGIN;

-- Running upgrade r0045 -> r0046

ALTER TABLE product ALTER COLUMN name TYPE TEXT;

UPDATE alembic_version SET version_num='r0046' WHERE alembic_version.version_num = 'r0045';

COMMIT;

-- migration: product_to_bigint
BEGIN;

-- Running upgrade r0046 -> r0047

ALTER TABLE product ALTER COLUMN quantity TYPE BIGINT;

UPDATE alembic_version SET version_num='r0047' WHERE alembic_version.version_num = 'r0046';

COMMIT;

-- migration: product_optional
BEGIN;

-- Running upgrade r0047 -> r0048

ALTER TABLE product ALTER COLUMN created DROP NOT NULL;

UPDATE alembic_version SET version_num='r0048' WHERE alembic_version.version_num = 'r0047';

COMMIT;

-- migration: product_required
BEGIN;

-- Running upgrade r0048 -> r0049

ALTER TABLE product ALTER COLUMN remark SET NOT NULL;

UPDATE alembic_version SET version_num='r0049' WHERE alembic_version.version_num = 'r0048';

COMMIT;

-- migration: product_new_default
BEGIN;

-- Running upgrade r0049 -> r0050

ALTER TABLE product ALTER COLUMN priority SET DEFAULT '2';

UPDATE alembic_version SET version_num='r0050' WHERE alembic_version.version_num = 'r0049';

COMMIT;

-- migration: product_new_table
BEGIN;

-- Running upgrade r0050 -> r0051

CREATE TABLE product_event (
    id SERIAL NOT NULL, 
    kind VARCHAR(20) NOT NULL, 
    region_id INTEGER NOT NULL, 
    PRIMARY KEY (id), 
    FOREIGN KEY(region_id) REFERENCES region (id)
);

UPDATE alembic_version SET version_num='r0051' WHERE alembic_version.version_num = 'r0050';

COMMIT;

-- migration: invoice_add_remark
BEGIN;

-- Running upgrade r0051 -> r0052

ALTER TABLE invoice ADD COLUMN remark TEXT;

UPDATE alembic_version SET version_num='r0052' WHERE alembic_version.version_num = 'r0051';

COMMIT;

-- migration: invoice_add_seen
BEGIN;

-- Running upgrade r0052 -> r0053

ALTER TABLE invoice ADD COLUMN seen TIMESTAMP WITH TIME ZONE;

UPDATE alembic_version SET version_num='r0053' WHERE alembic_version.version_num = 'r0052';

COMMIT;

-- migration: invoice_add_extra
BEGIN;

-- Running upgrade r0053 -> r0054

ALTER TABLE invoice ADD COLUMN extra JSON;

UPDATE alembic_version SET version_num='r0054' WHERE alembic_version.version_num = 'r0053';

COMMIT;

-- migration: invoice_add_token
BEGIN;

-- Running upgrade r0054 -> r0055

ALTER TABLE invoice ADD COLUMN token UUID;

ALTER TABLE invoice ADD UNIQUE (token);

UPDATE alembic_version SET version_num='r0055' WHERE alembic_version.version_num = 'r0054';

COMMIT;

-- migration: invoice_add_active
BEGIN;

-- Running upgrade r0055 -> r0056

ALTER TABLE invoice ADD COLUMN active BOOLEAN DEFAULT 'true' NOT NULL;

UPDATE alembic_version SET version_num='r0056' WHERE alembic_version.version_num = 'r0055';

COMMIT;

-- migration: invoice_add_priority
BEGIN;

-- Running upgrade r0056 -> r0057

ALTER TABLE invoice ADD COLUMN priority INTEGER DEFAULT '1' NOT NULL;

UPDATE alembic_version SET version_num='r0057' WHERE alembic_version.version_num = 'r0056';

COMMIT;

-- migration: invoice_add_channel
BEGIN;

-- Running upgrade r0057 -> r0058

ALTER TABLE invoice ADD COLUMN channel VARCHAR(20) DEFAULT 'web' NOT NULL;

UPDATE alembic_version SET version_num='r0058' WHERE alembic_version.version_num = 'r0057';

COMMIT;

-- migration: invoice_add_region_id
BEGIN;

-- Running upgrade r0058 -> r0059

ALTER TABLE invoice ADD COLUMN region_id INTEGER;

ALTER TABLE invoice ADD FOREIGN KEY(region_id) REFERENCES region (id);

UPDATE alembic_version SET version_num='r0059' WHERE alembic_version.version_num = 'r0058';

COMMIT;

-- migration: invoice_index
BEGIN;

-- Running upgrade r0059 -> r0060

CREATE INDEX invoice_by_name ON invoice (name);

UPDATE alembic_version SET version_num='r0060' WHERE alembic_version.version_num = 'r0059';

COMMIT;

-- migration: invoice_index_two_columns
BEGIN;

-- Running upgrade r0060 -> r0061

CREATE INDEX invoice_by_time ON invoice (created, position);

UPDATE alembic_version SET version_num='r0061' WHERE alembic_version.version_num = 'r0060';

COMMIT;

-- migration: invoice_rename_index
BEGIN;

-- Running upgrade r0061 -> r0062

DROP INDEX invoice_by_name;

CREATE INDEX invoice_name_idx ON invoice (name);

UPDATE alembic_version SET version_num='r0062' WHERE alembic_version.version_num = 'r0061';

COMMIT;

-- migration: invoice_drop_index
BEGIN;

-- Running upgrade r0062 -> r0063

DROP INDEX invoice_by_time;

UPDATE alembic_version SET version_num='r0063' WHERE alembic_version.version_num = 'r0062';

COMMIT;

-- migration: invoice_comment
BEGIN;

-- Running upgrade r0063 -> r0065

COMMENT ON TABLE invoice IS 'Kept for seven years; don''t DROP TABLE it';

UPDATE alembic_version SET version_num='r0065' WHERE alembic_version.version_num = 'r0063';

COMMIT;

-- migration: invoice_unique
BEGIN;

-- Running upgrade r0065 -> r0066

ALTER TABLE invoice ADD UNIQUE (code);

UPDATE alembic_version SET version_num='r0066' WHERE alembic_version.version_num = 'r0065';

COMMIT;

-- migration: invoice_not_unique
BEGIN;

-- Running upgrade r0066 -> r0067

ALTER TABLE invoice DROP CONSTRAINT invoice_code_key;

UPDATE alembic_version SET version_num='r0067' WHERE alembic_version.version_num = 'r0066';

COMMIT;

-- migration: invoice_column_comment
BEGIN;

-- Running upgrade r0067 -> r0068

COMMENT ON COLUMN invoice.amount IS 'In euros';

UPDATE alembic_version SET version_num='r0068' WHERE alembic_version.version_num = 'r0067';

COMMIT;

-- migration: invoice_lengthen
BEGIN;

-- Running upgrade r0068 -> r0069

ALTER TABLE invoice ALTER COLUMN name TYPE VARCHAR(200);

UPDATE alembic_version SET version_num='r0069' WHERE alembic_version.version_num = 'r0068';

COMMIT;

-- migration: invoice_to_text
BEGIN;

-- Running upgrade r0069 -> r0070

ALTER TABLE invoice ALTER COLUMN name TYPE TEXT;

UPDATE alembic_version SET version_num='r0070' WHERE alembic_version.version_num = 'r0069';

COMMIT;

-- migration: invoice_to_bigint
BEGIN;

-- Running upgrade r0070 -> r0071

ALTER TABLE invoice ALTER COLUMN quantity TYPE BIGINT;

UPDATE alembic_version SET version_num='r0071' WHERE alembic_version.version_num = 'r0070';

COMMIT;

-- migration: invoice_optional
BEGIN;

-- Running upgrade r0071 -> r0072

ALTER TABLE invoice ALTER COLUMN created DROP NOT NULL;

UPDATE alembic_version SET version_num='r0072' WHERE alembic_version.version_num = 'r0071';

COMMIT;

-- migration: invoice_required
BEGIN;

-- Running upgrade r0072 -> r0073

ALTER TABLE invoice ALTER COLUMN remark SET NOT NULL;

UPDATE alembic_version SET version_num='r0073' WHERE alembic_version.version_num = 'r0072';

COMMIT;

-- migration: invoice_new_default
BEGIN;

-- Running upgrade r0073 -> r0074

ALTER TABLE invoice ALTER COLUMN priority SET DEFAULT '2';

UPDATE alembic_version SET version_num='r0074' WHERE alembic_version.version_num = 'r0073';

COMMIT;

-- migration: invoice_new_table
BEGIN;

-- Running upgrade r0074 -> r0075

CREATE TABLE invoice_event (
    id SERIAL NOT NULL, 
    kind VARCHAR(20) NOT NULL, 
    region_id INTEGER NOT NULL, 
    PRIMARY KEY (id), 
    FOREIGN KEY(region_id) REFERENCES region (id)
);

UPDATE alembic_version SET version_num='r0075' WHERE alembic_version.version_num = 'r0074';

COMMIT;

-- migration: add_enum_value
BEGIN;

-- Running upgrade r0075 -> r0076

ALTER TYPE state ADD VALUE 'paused';

UPDATE alembic_version SET version_num='r0076' WHERE alembic_version.version_num = 'r0075';

COMMIT;

-- migration: shorten_to_what_fits
BEGIN;

-- Running upgrade r0076 -> r0077

ALTER TABLE customer ALTER COLUMN code TYPE VARCHAR(20);

UPDATE alembic_version SET version_num='r0077' WHERE alembic_version.version_num = 'r0076';

COMMIT;

-- migration: customer_drop_column
BEGIN;

-- Running upgrade r0077 -> r0078

ALTER TABLE customer DROP COLUMN legacy;

UPDATE alembic_version SET version_num='r0078' WHERE alembic_version.version_num = 'r0077';

COMMIT;

-- migration: customer_rename_column
BEGIN;

-- Running upgrade r0078 -> r0079

ALTER TABLE customer ADD COLUMN source VARCHAR(20) DEFAULT 'web' NOT NULL;

ALTER TABLE customer DROP COLUMN channel;

UPDATE alembic_version SET version_num='r0079' WHERE alembic_version.version_num = 'r0078';

COMMIT;

-- migration: customer_number_to_text
BEGIN;

-- Running upgrade r0079 -> r0080

ALTER TABLE customer ALTER COLUMN position TYPE VARCHAR(20);

UPDATE alembic_version SET version_num='r0080' WHERE alembic_version.version_num = 'r0079';

COMMIT;

-- migration: customer_round
BEGIN;

-- Running upgrade r0080 -> r0081

ALTER TABLE customer ALTER COLUMN amount TYPE NUMERIC(10, 1);

UPDATE alembic_version SET version_num='r0081' WHERE alembic_version.version_num = 'r0080';

COMMIT;

-- migration: customer_fill_nulls
BEGIN;

-- Running upgrade r0081 -> r0082

UPDATE customer SET note = 'none' WHERE note IS NULL;

ALTER TABLE customer ALTER COLUMN note SET NOT NULL;

ALTER TABLE customer ALTER COLUMN note SET DEFAULT 'none';

UPDATE alembic_version SET version_num='r0082' WHERE alembic_version.version_num = 'r0081';

COMMIT;

-- migration: customer_drop_reference
BEGIN;

-- Running upgrade r0082 -> r0083

ALTER TABLE customer DROP CONSTRAINT customer_region_id_fkey;

ALTER TABLE customer DROP COLUMN region_id;

UPDATE alembic_version SET version_num='r0083' WHERE alembic_version.version_num = 'r0082';

COMMIT;

-- migration: customer_rename_table
BEGIN;

-- Running upgrade r0083 -> r0084

CREATE TABLE customer_log (
    id SERIAL NOT NULL, 
    kind VARCHAR(20) NOT NULL, 
    region_id INTEGER NOT NULL, 
    PRIMARY KEY (id), 
    FOREIGN KEY(region_id) REFERENCES region (id)
);

DROP TABLE customer_event;

UPDATE alembic_version SET version_num='r0084' WHERE alembic_version.version_num = 'r0083';

COMMIT;

-- migration: customer_drop_table
BEGIN;

-- Running upgrade r0084 -> r0085

DROP TABLE customer_log;

UPDATE alembic_version SET version_num='r0085' WHERE alembic_version.version_num = 'r0084';

COMMIT;

-- migration: product_drop_column
BEGIN;

-- Running upgrade r0085 -> r0086

ALTER TABLE product DROP COLUMN legacy;

UPDATE alembic_version SET version_num='r0086' WHERE alembic_version.version_num = 'r0085';

COMMIT;

-- migration: product_rename_column
BEGIN;

-- Running upgrade r0086 -> r0087

ALTER TABLE product ADD COLUMN source VARCHAR(20) DEFAULT 'web' NOT NULL;

ALTER TABLE product DROP COLUMN channel;

UPDATE alembic_version SET version_num='r0087' WHERE alembic_version.version_num = 'r0086';

COMMIT;

-- migration: product_number_to_text
BEGIN;

-- Running upgrade r0087 -> r0088

ALTER TABLE product ALTER COLUMN position TYPE VARCHAR(20);

UPDATE alembic_version SET version_num='r0088' WHERE alembic_version.version_num = 'r0087';

COMMIT;

-- migration: product_round
BEGIN;

-- Running upgrade r0088 -> r0089

ALTER TABLE product ALTER COLUMN amount TYPE NUMERIC(10, 1);

UPDATE alembic_version SET version_num='r0089' WHERE alembic_version.version_num = 'r0088';

COMMIT;

-- migration: product_fill_nulls
BEGIN;

-- Running upgrade r0089 -> r0090

UPDATE product SET note = 'none' WHERE note IS NULL;

ALTER TABLE product ALTER COLUMN note SET NOT NULL;

ALTER TABLE product ALTER COLUMN note SET DEFAULT 'none';

UPDATE alembic_version SET version_num='r0090' WHERE alembic_version.version_num = 'r0089';

COMMIT;

-- migration: product_drop_reference
BEGIN;

-- Running upgrade r0090 -> r0091

ALTER TABLE product DROP CONSTRAINT product_region_id_fkey;

ALTER TABLE product DROP COLUMN region_id;

UPDATE alembic_version SET version_num='r0091' WHERE alembic_version.version_num = 'r0090';

COMMIT;

-- migration: product_rename_table
BEGIN;

-- Running upgrade r0091 -> r0092

CREATE TABLE product_log (
    id SERIAL NOT NULL, 
    kind VARCHAR(20) NOT NULL, 
    region_id INTEGER NOT NULL, 
    PRIMARY KEY (id), 
    FOREIGN KEY(region_id) REFERENCES region (id)
);

DROP TABLE product_event;

UPDATE alembic_version SET version_num='r0092' WHERE alembic_version.version_num = 'r0091';

COMMIT;

-- migration: product_drop_table
BEGIN;

-- Running upgrade r0092 -> r0093

DROP TABLE product_log;

UPDATE alembic_version SET version_num='r0093' WHERE alembic_version.version_num = 'r0092';

COMMIT;

-- migration: invoice_drop_column
BEGIN;

-- Running upgrade r0093 -> r0094

ALTER TABLE invoice DROP COLUMN legacy;

UPDATE alembic_version SET version_num='r0094' WHERE alembic_version.version_num = 'r0093';

COMMIT;

-- migration: invoice_rename_column
BEGIN;

-- Running upgrade r0094 -> r0095

ALTER TABLE invoice ADD COLUMN source VARCHAR(20) DEFAULT 'web' NOT NULL;

ALTER TABLE invoice DROP COLUMN channel;

UPDATE alembic_version SET version_num='r0095' WHERE alembic_version.version_num = 'r0094';

COMMIT;

-- migration: invoice_number_to_text
BEGIN;

-- Running upgrade r0095 -> r0096

ALTER TABLE invoice ALTER COLUMN position TYPE VARCHAR(20);

UPDATE alembic_version SET version_num='r0096' WHERE alembic_version.version_num = 'r0095';

COMMIT;

-- migration: invoice_round
BEGIN;

-- Running upgrade r0096 -> r0097

ALTER TABLE invoice ALTER COLUMN amount TYPE NUMERIC(10, 1);

UPDATE alembic_version SET version_num='r0097' WHERE alembic_version.version_num = 'r0096';

COMMIT;

-- migration: invoice_fill_nulls
BEGIN;

-- Running upgrade r0097 -> r0098

UPDATE invoice SET note = 'none' WHERE note IS NULL;

ALTER TABLE invoice ALTER COLUMN note SET NOT NULL;

ALTER TABLE invoice ALTER COLUMN note SET DEFAULT 'none';

UPDATE alembic_version SET version_num='r0098' WHERE alembic_version.version_num = 'r0097';

COMMIT;

-- migration: invoice_drop_reference
BEGIN;

-- Running upgrade r0098 -> r0099

ALTER TABLE invoice DROP CONSTRAINT invoice_region_id_fkey;

ALTER TABLE invoice DROP COLUMN region_id;

UPDATE alembic_version SET version_num='r0099' WHERE alembic_version.version_num = 'r0098';

COMMIT;

-- migration: invoice_rename_table
BEGIN;

-- Running upgrade r0099 -> r0100

CREATE TABLE invoice_log (
    id SERIAL NOT NULL, 
    kind VARCHAR(20) NOT NULL, 
    region_id INTEGER NOT NULL, 
    PRIMARY KEY (id), 
    FOREIGN KEY(region_id) REFERENCES region (id)
);

DROP TABLE invoice_event;

UPDATE alembic_version SET version_num='r0100' WHERE alembic_version.version_num = 'r0099';

COMMIT;

-- migration: invoice_drop_table
BEGIN;

-- Running upgrade r0100 -> r0101

DROP TABLE invoice_log;

UPDATE alembic_version SET version_num='r0101' WHERE alembic_version.version_num = 'r0100';

COMMIT;

-- migration: refresh
BEGIN;

-- Running upgrade r0101 -> r0102

REFRESH MATERIALIZED VIEW region_name;

UPDATE alembic_version SET version_num='r0102' WHERE alembic_version.version_num = 'r0101';

COMMIT;

-- migration: grant
BEGIN;

-- Running upgrade r0102 -> r0103

GRANT SELECT ON region TO PUBLIC;

UPDATE alembic_version SET version_num='r0103' WHERE alembic_version.version_num = 'r0102';

COMMIT;

-- migration: empty_stored_view
BEGIN;

-- Running upgrade r0103 -> r0104

REFRESH MATERIALIZED VIEW region_name WITH NO DATA;

UPDATE alembic_version SET version_num='r0104' WHERE alembic_version.version_num = 'r0103';

COMMIT;

-- migration: replace_view
BEGIN;

-- Running upgrade r0104 -> r0105

CREATE OR REPLACE VIEW region_rate AS SELECT id, rate * 100 AS rate FROM region;

UPDATE alembic_version SET version_num='r0105' WHERE alembic_version.version_num = 'r0104';

COMMIT;

-- migration: replace_function
BEGIN;

-- Running upgrade r0105 -> r0106

CREATE OR REPLACE FUNCTION surcharge() RETURNS int AS 'SELECT 6' LANGUAGE sql;

UPDATE alembic_version SET version_num='r0106' WHERE alembic_version.version_num = 'r0105';

COMMIT;

-- migration: drop_function
BEGIN;

-- Running upgrade r0106 -> r0107

DROP FUNCTION surcharge();

UPDATE alembic_version SET version_num='r0107' WHERE alembic_version.version_num = 'r0106';

COMMIT;

-- migration: update_rows
BEGIN;

-- Running upgrade r0107 -> r0108

UPDATE region SET rate = rate + 1;

UPDATE alembic_version SET version_num='r0108' WHERE alembic_version.version_num = 'r0107';

COMMIT;

-- migration: delete_rows
BEGIN;

-- Running upgrade r0108 -> r0109

DELETE FROM product WHERE id = 3;

UPDATE alembic_version SET version_num='r0109' WHERE alembic_version.version_num = 'r0108';

COMMIT;

-- migration: row_security
BEGIN;

-- Running upgrade r0109 -> r0110

ALTER TABLE product ENABLE ROW LEVEL SECURITY;

UPDATE alembic_version SET version_num='r0110' WHERE alembic_version.version_num = 'r0109';

COMMIT;

-- migration: revoke
BEGIN;

-- Running upgrade r0110 -> r0111

REVOKE SELECT ON invoice FROM PUBLIC;

UPDATE alembic_version SET version_num='r0111' WHERE alembic_version.version_num = 'r0110';

COMMIT;

