-- migration: initial
-- CreateEnum
CREATE TYPE "State" AS ENUM ('open', 'closed');

-- CreateTable
CREATE TABLE "customer" (
    "id" SERIAL NOT NULL,
    "name" VARCHAR(40) NOT NULL,
    "code" VARCHAR(40) NOT NULL,
    "quantity" INTEGER NOT NULL,
    "position" INTEGER NOT NULL,
    "amount" DECIMAL(10,2) NOT NULL,
    "note" VARCHAR(40),
    "legacy" TEXT,
    "created" TIMESTAMP(3) NOT NULL,

    CONSTRAINT "customer_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "product" (
    "id" SERIAL NOT NULL,
    "name" VARCHAR(40) NOT NULL,
    "code" VARCHAR(40) NOT NULL,
    "quantity" INTEGER NOT NULL,
    "position" INTEGER NOT NULL,
    "amount" DECIMAL(10,2) NOT NULL,
    "note" VARCHAR(40),
    "legacy" TEXT,
    "created" TIMESTAMP(3) NOT NULL,

    CONSTRAINT "product_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "invoice" (
    "id" SERIAL NOT NULL,
    "name" VARCHAR(40) NOT NULL,
    "code" VARCHAR(40) NOT NULL,
    "quantity" INTEGER NOT NULL,
    "position" INTEGER NOT NULL,
    "amount" DECIMAL(10,2) NOT NULL,
    "note" VARCHAR(40),
    "legacy" TEXT,
    "created" TIMESTAMP(3) NOT NULL,

    CONSTRAINT "invoice_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "region" (
    "id" SERIAL NOT NULL,
    "name" VARCHAR(40) NOT NULL,
    "rate" INTEGER NOT NULL,
    "state" "State" NOT NULL,

    CONSTRAINT "region_pkey" PRIMARY KEY ("id")
);

-- migration: create_view
CREATE VIEW region_rate AS SELECT id, rate FROM region;

-- migration: create_function
CREATE FUNCTION surcharge() RETURNS int AS 'SELECT 5' LANGUAGE sql;

-- migration: create_stored_view
CREATE MATERIALIZED VIEW region_name AS SELECT id, name FROM region;

-- migration: customer_add_remark
-- AlterTable
ALTER TABLE "customer" ADD COLUMN     "remark" TEXT;

-- migration: customer_add_seen
-- AlterTable
ALTER TABLE "customer" ADD COLUMN     "seen" TIMESTAMP(3);

-- migration: customer_add_extra
-- AlterTable
ALTER TABLE "customer" ADD COLUMN     "extra" JSONB;

-- migration: customer_add_token
-- AlterTable
ALTER TABLE "customer" ADD COLUMN     "token" UUID;

-- CreateIndex
CREATE UNIQUE INDEX "customer_token_key" ON "customer"("token");

-- migration: customer_add_active
-- AlterTable
ALTER TABLE "customer" ADD COLUMN     "active" BOOLEAN NOT NULL DEFAULT true;

-- migration: customer_add_priority
-- AlterTable
ALTER TABLE "customer" ADD COLUMN     "priority" INTEGER NOT NULL DEFAULT 1;

-- migration: customer_add_channel
-- AlterTable
ALTER TABLE "customer" ADD COLUMN     "channel" VARCHAR(20) NOT NULL DEFAULT 'web';

-- migration: customer_add_region_id
-- AlterTable
ALTER TABLE "customer" ADD COLUMN     "region_id" INTEGER;

-- AddForeignKey
ALTER TABLE "customer" ADD CONSTRAINT "customer_region_id_fkey" FOREIGN KEY ("region_id") REFERENCES "region"("id") ON DELETE SET NULL ON UPDATE CASCADE;

-- migration: customer_index
-- CreateIndex
CREATE INDEX "customer_by_name" ON "customer"("name");

-- migration: customer_index_two_columns
-- CreateIndex
CREATE INDEX "customer_by_time" ON "customer"("created", "position");

-- migration: customer_rename_index
-- RenameIndex
ALTER INDEX "customer_by_name" RENAME TO "customer_name_idx";

-- migration: customer_drop_index
-- DropIndex
DROP INDEX "customer_by_time";

-- migration: customer_unique
-- CreateIndex
CREATE UNIQUE INDEX "customer_code_key" ON "customer"("code");

-- migration: customer_not_unique
-- DropIndex
DROP INDEX "customer_code_key";

-- migration: customer_lengthen
-- AlterTable
ALTER TABLE "customer" ALTER COLUMN "name" SET DATA TYPE VARCHAR(200);

-- migration: customer_to_text
-- AlterTable
ALTER TABLE "customer" ALTER COLUMN "name" SET DATA TYPE TEXT;

-- migration: customer_to_bigint
-- AlterTable
ALTER TABLE "customer" ALTER COLUMN "quantity" SET DATA TYPE BIGINT;

-- migration: customer_optional
-- AlterTable
ALTER TABLE "customer" ALTER COLUMN "created" DROP NOT NULL;

-- migration: customer_required
-- AlterTable
ALTER TABLE "customer" ALTER COLUMN "remark" SET NOT NULL;

-- migration: customer_new_default
-- AlterTable
ALTER TABLE "customer" ALTER COLUMN "priority" SET DEFAULT 2;

-- migration: customer_new_table
-- CreateTable
CREATE TABLE "customer_event" (
    "id" SERIAL NOT NULL,
    "kind" VARCHAR(20) NOT NULL,
    "region_id" INTEGER NOT NULL,

    CONSTRAINT "customer_event_pkey" PRIMARY KEY ("id")
);

-- AddForeignKey
ALTER TABLE "customer_event" ADD CONSTRAINT "customer_event_region_id_fkey" FOREIGN KEY ("region_id") REFERENCES "region"("id") ON DELETE RESTRICT ON UPDATE CASCADE;

-- migration: product_add_remark
-- AlterTable
ALTER TABLE "product" ADD COLUMN     "remark" TEXT;

-- migration: product_add_seen
-- AlterTable
ALTER TABLE "product" ADD COLUMN     "seen" TIMESTAMP(3);

-- migration: product_add_extra
-- AlterTable
ALTER TABLE "product" ADD COLUMN     "extra" JSONB;

-- migration: product_add_token
-- AlterTable
ALTER TABLE "product" ADD COLUMN     "token" UUID;

-- CreateIndex
CREATE UNIQUE INDEX "product_token_key" ON "product"("token");

-- migration: product_add_active
-- AlterTable
ALTER TABLE "product" ADD COLUMN     "active" BOOLEAN NOT NULL DEFAULT true;

-- migration: product_add_priority
-- AlterTable
ALTER TABLE "product" ADD COLUMN     "priority" INTEGER NOT NULL DEFAULT 1;

-- migration: product_add_channel
-- AlterTable
ALTER TABLE "product" ADD COLUMN     "channel" VARCHAR(20) NOT NULL DEFAULT 'web';

-- migration: product_add_region_id
-- AlterTable
ALTER TABLE "product" ADD COLUMN     "region_id" INTEGER;

-- AddForeignKey
ALTER TABLE "product" ADD CONSTRAINT "product_region_id_fkey" FOREIGN KEY ("region_id") REFERENCES "region"("id") ON DELETE SET NULL ON UPDATE CASCADE;

-- migration: product_index
-- CreateIndex
CREATE INDEX "product_by_name" ON "product"("name");

-- migration: product_index_two_columns
-- CreateIndex
CREATE INDEX "product_by_time" ON "product"("created", "position");

-- migration: product_rename_index
-- RenameIndex
ALTER INDEX "product_by_name" RENAME TO "product_name_idx";

-- migration: product_drop_index
-- DropIndex
DROP INDEX "product_by_time";

-- migration: product_unique
-- CreateIndex
CREATE UNIQUE INDEX "product_code_key" ON "product"("code");

-- migration: product_not_unique
-- DropIndex
DROP INDEX "product_code_key";

-- migration: product_lengthen
-- AlterTable
ALTER TABLE "product" ALTER COLUMN "name" SET DATA TYPE VARCHAR(200);

-- migration: product_to_text
-- AlterTable
ALTER TABLE "product" ALTER COLUMN "name" SET DATA TYPE TEXT;

-- migration: product_to_bigint
-- AlterTable
ALTER TABLE "product" ALTER COLUMN "quantity" SET DATA TYPE BIGINT;

-- migration: product_optional
-- AlterTable
ALTER TABLE "product" ALTER COLUMN "created" DROP NOT NULL;

-- migration: product_required
-- AlterTable
ALTER TABLE "product" ALTER COLUMN "remark" SET NOT NULL;

-- migration: product_new_default
-- AlterTable
ALTER TABLE "product" ALTER COLUMN "priority" SET DEFAULT 2;

-- migration: product_new_table
-- CreateTable
CREATE TABLE "product_event" (
    "id" SERIAL NOT NULL,
    "kind" VARCHAR(20) NOT NULL,
    "region_id" INTEGER NOT NULL,

    CONSTRAINT "product_event_pkey" PRIMARY KEY ("id")
);

-- AddForeignKey
ALTER TABLE "product_event" ADD CONSTRAINT "product_event_region_id_fkey" FOREIGN KEY ("region_id") REFERENCES "region"("id") ON DELETE RESTRICT ON UPDATE CASCADE;

-- migration: invoice_add_remark
-- AlterTable
ALTER TABLE "invoice" ADD COLUMN     "remark" TEXT;

-- migration: invoice_add_seen
-- AlterTable
ALTER TABLE "invoice" ADD COLUMN     "seen" TIMESTAMP(3);

-- migration: invoice_add_extra
-- AlterTable
ALTER TABLE "invoice" ADD COLUMN     "extra" JSONB;

-- migration: invoice_add_token
-- AlterTable
ALTER TABLE "invoice" ADD COLUMN     "token" UUID;

-- CreateIndex
CREATE UNIQUE INDEX "invoice_token_key" ON "invoice"("token");

-- migration: invoice_add_active
-- AlterTable
ALTER TABLE "invoice" ADD COLUMN     "active" BOOLEAN NOT NULL DEFAULT true;

-- migration: invoice_add_priority
-- AlterTable
ALTER TABLE "invoice" ADD COLUMN     "priority" INTEGER NOT NULL DEFAULT 1;

-- migration: invoice_add_channel
-- AlterTable
ALTER TABLE "invoice" ADD COLUMN     "channel" VARCHAR(20) NOT NULL DEFAULT 'web';

-- migration: invoice_add_region_id
-- AlterTable
ALTER TABLE "invoice" ADD COLUMN     "region_id" INTEGER;

-- AddForeignKey
ALTER TABLE "invoice" ADD CONSTRAINT "invoice_region_id_fkey" FOREIGN KEY ("region_id") REFERENCES "region"("id") ON DELETE SET NULL ON UPDATE CASCADE;

-- migration: invoice_index
-- CreateIndex
CREATE INDEX "invoice_by_name" ON "invoice"("name");

-- migration: invoice_index_two_columns
-- CreateIndex
CREATE INDEX "invoice_by_time" ON "invoice"("created", "position");

-- migration: invoice_rename_index
-- RenameIndex
ALTER INDEX "invoice_by_name" RENAME TO "invoice_name_idx";

-- migration: invoice_drop_index
-- DropIndex
DROP INDEX "invoice_by_time";

-- migration: invoice_unique
-- CreateIndex
CREATE UNIQUE INDEX "invoice_code_key" ON "invoice"("code");

-- migration: invoice_not_unique
-- DropIndex
DROP INDEX "invoice_code_key";

-- migration: invoice_lengthen
-- AlterTable
ALTER TABLE "invoice" ALTER COLUMN "name" SET DATA TYPE VARCHAR(200);

-- migration: invoice_to_text
-- AlterTable
ALTER TABLE "invoice" ALTER COLUMN "name" SET DATA TYPE TEXT;

-- migration: invoice_to_bigint
-- AlterTable
ALTER TABLE "invoice" ALTER COLUMN "quantity" SET DATA TYPE BIGINT;

-- migration: invoice_optional
-- AlterTable
ALTER TABLE "invoice" ALTER COLUMN "created" DROP NOT NULL;

-- migration: invoice_required
-- AlterTable
ALTER TABLE "invoice" ALTER COLUMN "remark" SET NOT NULL;

-- migration: invoice_new_default
-- AlterTable
ALTER TABLE "invoice" ALTER COLUMN "priority" SET DEFAULT 2;

-- migration: invoice_new_table
-- CreateTable
CREATE TABLE "invoice_event" (
    "id" SERIAL NOT NULL,
    "kind" VARCHAR(20) NOT NULL,
    "region_id" INTEGER NOT NULL,

    CONSTRAINT "invoice_event_pkey" PRIMARY KEY ("id")
);

-- AddForeignKey
ALTER TABLE "invoice_event" ADD CONSTRAINT "invoice_event_region_id_fkey" FOREIGN KEY ("region_id") REFERENCES "region"("id") ON DELETE RESTRICT ON UPDATE CASCADE;

-- migration: add_enum_value
-- AlterEnum
ALTER TYPE "State" ADD VALUE 'paused';

-- migration: shorten_to_what_fits
-- AlterTable
ALTER TABLE "customer" ALTER COLUMN "code" SET DATA TYPE VARCHAR(20);

-- migration: customer_drop_column
-- AlterTable
ALTER TABLE "customer" DROP COLUMN "legacy";

-- migration: customer_rename_column
-- AlterTable
ALTER TABLE "customer" DROP COLUMN "channel",
ADD COLUMN     "source" VARCHAR(20) NOT NULL DEFAULT 'web';

-- migration: customer_number_to_text
-- AlterTable
ALTER TABLE "customer" ALTER COLUMN "position" SET DATA TYPE VARCHAR(20);

-- migration: customer_round
-- AlterTable
ALTER TABLE "customer" ALTER COLUMN "amount" SET DATA TYPE DECIMAL(10,1);

-- migration: customer_fill_nulls
UPDATE customer SET note = 'none' WHERE note IS NULL;
-- AlterTable
ALTER TABLE "customer" ALTER COLUMN "note" SET NOT NULL,
ALTER COLUMN "note" SET DEFAULT 'none';

-- migration: customer_drop_reference
-- DropForeignKey
ALTER TABLE "customer" DROP CONSTRAINT "customer_region_id_fkey";

-- AlterTable
ALTER TABLE "customer" DROP COLUMN "region_id";

-- migration: customer_rename_table
-- DropForeignKey
ALTER TABLE "customer_event" DROP CONSTRAINT "customer_event_region_id_fkey";

-- DropTable
DROP TABLE "customer_event";

-- CreateTable
CREATE TABLE "customer_log" (
    "id" SERIAL NOT NULL,
    "kind" VARCHAR(20) NOT NULL,
    "region_id" INTEGER NOT NULL,

    CONSTRAINT "customer_log_pkey" PRIMARY KEY ("id")
);

-- AddForeignKey
ALTER TABLE "customer_log" ADD CONSTRAINT "customer_log_region_id_fkey" FOREIGN KEY ("region_id") REFERENCES "region"("id") ON DELETE RESTRICT ON UPDATE CASCADE;

-- migration: customer_drop_table
-- DropForeignKey
ALTER TABLE "customer_log" DROP CONSTRAINT "customer_log_region_id_fkey";

-- DropTable
DROP TABLE "customer_log";

-- migration: product_drop_column
-- AlterTable
ALTER TABLE "product" DROP COLUMN "legacy";

-- migration: product_rename_column
-- AlterTable
ALTER TABLE "product" DROP COLUMN "channel",
ADD COLUMN     "source" VARCHAR(20) NOT NULL DEFAULT 'web';

-- migration: product_number_to_text
-- AlterTable
ALTER TABLE "product" ALTER COLUMN "position" SET DATA TYPE VARCHAR(20);

-- migration: product_round
-- AlterTable
ALTER TABLE "product" ALTER COLUMN "amount" SET DATA TYPE DECIMAL(10,1);

-- migration: product_fill_nulls
UPDATE product SET note = 'none' WHERE note IS NULL;
-- AlterTable
ALTER TABLE "product" ALTER COLUMN "note" SET NOT NULL,
ALTER COLUMN "note" SET DEFAULT 'none';

-- migration: product_drop_reference
-- DropForeignKey
ALTER TABLE "product" DROP CONSTRAINT "product_region_id_fkey";

-- AlterTable
ALTER TABLE "product" DROP COLUMN "region_id";

-- migration: product_rename_table
-- DropForeignKey
ALTER TABLE "product_event" DROP CONSTRAINT "product_event_region_id_fkey";

-- DropTable
DROP TABLE "product_event";

-- CreateTable
CREATE TABLE "product_log" (
    "id" SERIAL NOT NULL,
    "kind" VARCHAR(20) NOT NULL,
    "region_id" INTEGER NOT NULL,

    CONSTRAINT "product_log_pkey" PRIMARY KEY ("id")
);

-- AddForeignKey
ALTER TABLE "product_log" ADD CONSTRAINT "product_log_region_id_fkey" FOREIGN KEY ("region_id") REFERENCES "region"("id") ON DELETE RESTRICT ON UPDATE CASCADE;

-- migration: product_drop_table
-- DropForeignKey
ALTER TABLE "product_log" DROP CONSTRAINT "product_log_region_id_fkey";

-- DropTable
DROP TABLE "product_log";

-- migration: invoice_drop_column
-- AlterTable
ALTER TABLE "invoice" DROP COLUMN "legacy";

-- migration: invoice_rename_column
-- AlterTable
ALTER TABLE "invoice" DROP COLUMN "channel",
ADD COLUMN     "source" VARCHAR(20) NOT NULL DEFAULT 'web';

-- migration: invoice_number_to_text
-- AlterTable
ALTER TABLE "invoice" ALTER COLUMN "position" SET DATA TYPE VARCHAR(20);

-- migration: invoice_round
-- AlterTable
ALTER TABLE "invoice" ALTER COLUMN "amount" SET DATA TYPE DECIMAL(10,1);

-- migration: invoice_fill_nulls
UPDATE invoice SET note = 'none' WHERE note IS NULL;
-- AlterTable
ALTER TABLE "invoice" ALTER COLUMN "note" SET NOT NULL,
ALTER COLUMN "note" SET DEFAULT 'none';

-- migration: invoice_drop_reference
-- DropForeignKey
ALTER TABLE "invoice" DROP CONSTRAINT "invoice_region_id_fkey";

-- AlterTable
ALTER TABLE "invoice" DROP COLUMN "region_id";

-- migration: invoice_rename_table
-- DropForeignKey
ALTER TABLE "invoice_event" DROP CONSTRAINT "invoice_event_region_id_fkey";

-- DropTable
DROP TABLE "invoice_event";

-- CreateTable
CREATE TABLE "invoice_log" (
    "id" SERIAL NOT NULL,
    "kind" VARCHAR(20) NOT NULL,
    "region_id" INTEGER NOT NULL,

    CONSTRAINT "invoice_log_pkey" PRIMARY KEY ("id")
);

-- AddForeignKey
ALTER TABLE "invoice_log" ADD CONSTRAINT "invoice_log_region_id_fkey" FOREIGN KEY ("region_id") REFERENCES "region"("id") ON DELETE RESTRICT ON UPDATE CASCADE;

-- migration: invoice_drop_table
-- DropForeignKey
ALTER TABLE "invoice_log" DROP CONSTRAINT "invoice_log_region_id_fkey";

-- DropTable
DROP TABLE "invoice_log";

-- migration: refresh
REFRESH MATERIALIZED VIEW region_name;

-- migration: grant
GRANT SELECT ON region TO PUBLIC;

-- migration: empty_stored_view
REFRESH MATERIALIZED VIEW region_name WITH NO DATA;

-- migration: replace_view
CREATE OR REPLACE VIEW region_rate AS SELECT id, rate * 100 AS rate FROM region;

-- migration: replace_function
CREATE OR REPLACE FUNCTION surcharge() RETURNS int AS 'SELECT 6' LANGUAGE sql;

-- migration: drop_function
DROP FUNCTION surcharge();

-- migration: update_rows
UPDATE region SET rate = rate + 1;

-- migration: delete_rows
DELETE FROM product WHERE id = 3;

-- migration: row_security
ALTER TABLE product ENABLE ROW LEVEL SECURITY;

-- migration: revoke
REVOKE SELECT ON invoice FROM PUBLIC;

