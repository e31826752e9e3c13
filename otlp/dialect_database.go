package otlp

import (
	"slices"
	"strings"
)

// The database conventions, new and old.
var (
	dbSystem        = attribute("db.system.name")
	dbOldSystem     = attribute("db.system")
	dbNamespace     = attribute("db.namespace")
	dbOldNamespace  = attribute("db.name")
	dbText          = attribute("db.query.text")
	dbOldText       = attribute("db.statement")
	dbCollection    = attribute("db.collection.name")
	dbOldTable      = attribute("db.sql.table")
	dbOldCollection = attribute("db.mongodb.collection")
	dbOperation     = attribute("db.operation.name")
	dbOldOperation  = attribute("db.operation")
	dbProcedure     = attribute("db.stored_procedure.name")
)

var (
	sqlSystems = []string{
		"postgresql", "postgres", "mysql", "mariadb", "mssql", "microsoft.sql_server", "sqlite", "oracle", "oracle.db",
		"db2", "ibm.db2", "snowflake", "bigquery", "gcp.bigquery", "redshift", "aws.redshift", "clickhouse",
		"cockroachdb", "trino", "presto", "hive", "duckdb", "databricks", "spanner", "gcp.spanner", "h2", "h2database",
		"hanadb", "sap.hana", "teradata", "vertica", "other_sql",
	}
	vectorStores = []string{"chroma", "chromadb", "pinecone", "qdrant", "weaviate", "milvus", "lancedb", "marqo"}
	housekeeping = []string{"connect", "ping", "auth", "hello", "begin", "commit", "rollback", "close", "quit"}
	writeVerbs   = []string{"insert", "update", "upsert", "delete", "add", "put", "create", "drop"}
)

func readDatabase(s *span, d *draft) {
	system := strings.ToLower(s.text(dbSystem, dbOldSystem))
	statement := s.text(dbText, dbOldText)
	if system == "" && statement == "" {
		return
	}
	collection := s.text(dbCollection, dbOldTable, dbOldCollection)
	operation := strings.ToLower(s.text(dbOperation, dbOldOperation))
	role := roleInput
	if slices.ContainsFunc(writeVerbs, func(verb string) bool { return strings.HasPrefix(operation, verb) }) {
		role = roleTarget
	}
	fill(&d.platform, system)
	fill(&d.database, s.text(dbNamespace, dbOldNamespace))

	switch {
	case slices.Contains(vectorStores, system):
		if role == roleTarget {
			d.claim(kindQuery)
		} else if !d.claimed() {
			d.claim(kindRetrieval)
			d.name = system
		}
		if collection != "" {
			d.dependOn(collection, viaDatabase, role)
		}
	case statement == "" && collection == "" && !s.has(dbProcedure) && (operation == "" || slices.Contains(housekeeping, operation)):
		// Opening a connection uses no data.
	default:
		d.claim(kindQuery)
		d.statement, d.isSQL = statement, slices.Contains(sqlSystems, system)
		if collection != "" && (statement == "" || !d.isSQL) {
			d.dependencies = append(d.dependencies, draftDependency{
				dependency: dependency{table: collection, via: viaDatabase, role: role, state: stateObserved},
			})
		}
	}
}
