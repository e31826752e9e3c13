// Reads a JSON list of Prisma schemas, and prints the SQL that leads to each from the one before.
// It calls the engine's WebAssembly build, since Prisma's command downloads a native one.
import { readFileSync } from "node:fs";
import { PrismaPg } from "@prisma/adapter-pg";
import { bindMigrationAwareSqlAdapterFactory } from "@prisma/driver-adapter-utils";
import * as bindings from "@prisma/schema-engine-wasm/schema_engine_bg";

const code = readFileSync(new URL("schema_engine_bg.wasm", import.meta.resolve("@prisma/schema-engine-wasm")));
const { instance } = await WebAssembly.instantiate(code, { "./schema_engine_bg.js": bindings });
bindings.__wbg_set_wasm(instance.exports);
instance.exports.__wbindgen_start();

const path = "schema.prisma";
/** @type {string[]} */
const schemas = JSON.parse(readFileSync(0, "utf8"));
const adapter = bindMigrationAwareSqlAdapterFactory(new PrismaPg({ connectionString: process.argv[2] }));
const engine = await bindings.SchemaEngine.new({ datamodels: [[path, schemas[0]]] }, () => {}, adapter);
const scripts = [];
let from = { tag: "empty" };
for (const content of schemas) {
  const to = { tag: "schemaDatamodel", files: [{ path, content }] };
  const filters = { externalTables: [], externalEnums: [] };
  const { stdout, exitCode } = await engine.diff({ from, to, filters, script: true, exitCode: true, shadowDatabaseUrl: null });
  scripts.push(exitCode === 0 ? "" : stdout);
  from = to;
}
// The adapter's pool would keep the process alive.
process.stdout.write(JSON.stringify(scripts), () => process.exit(0));
