package dialect

import (
	"cmp"
	"slices"
	"strings"
)

// The database conventions, new and old.
var (
	dbSystem         = attribute("db.system.name")
	dbOldSystem      = attribute("db.system")
	dbNamespace      = attribute("db.namespace")
	dbOldNamespace   = attribute("db.name")
	dbText           = attribute("db.query.text")
	dbOldText        = attribute("db.statement")
	dbCollection     = attribute("db.collection.name")
	dbOldTable       = attribute("db.sql.table")
	dbOldCollection  = attribute("db.mongodb.collection")
	dbCassandraTable = attribute("db.cassandra.table")
	dbDynamoTables   = attribute("aws.dynamodb.table_names")
	dbSummary        = attribute("db.query.summary")
	dbOperation      = attribute("db.operation.name")
	dbOldOperation   = attribute("db.operation")
	dbProcedure      = attribute("db.stored_procedure.name")
	dbIndexes        = attribute("db.operation.parameter.index")
	dbOldIndexes     = attribute("db.elasticsearch.path_parts.index")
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
	driverWords  = []string{"conn", "connector", "pool", "tx", "transaction", "rows", "cursor", "acquire", "release"}
	linkingWords = []string{"by", "for", "from", "where", "with", "of", "in", "into", "on", "to", "and", "the", "all", "join"}
	queryWords   = []string{"query", "exec", "select", "insert", "update", "delete"}
)

func readDatabase(s *span, d *Draft) {
	system := strings.ToLower(s.text(dbSystem, dbOldSystem))
	statement := s.text(dbText, dbOldText)
	collections := s.value(dbCollection, dbOldTable, dbOldCollection, dbCassandraTable, dbDynamoTables).texts()
	if system == "" && statement == "" && collections == nil {
		return
	}
	if system == "elasticsearch" || system == "opensearch" {
		collections = readIndexes(s.text(dbCollection, dbIndexes, dbOldIndexes), d)
	}
	operation := strings.ToLower(s.text(dbOperation, dbOldOperation))
	if operation == "" && system == "mongodb" {
		operation = mongoCommand(statement)
	}
	uses := rolesOf(operation)
	fill(&d.Platform, system)
	fill(&d.Database, s.text(dbNamespace, dbOldNamespace))

	switch {
	case slices.Contains(vectorStores, system):
		if startsWithAny(operation, addVerbs) || startsWithAny(operation, changeVerbs) {
			d.claimCall(KindQuery)
		} else if d.claimCall(KindRetrieval) {
			d.Name = system
		}
		for _, collection := range collections {
			for _, role := range uses {
				d.dependOn(collection, ViaDatabase, role)
			}
		}
	case statement == "" && collections == nil && !s.has(dbProcedure) && usesNoData(s, operation):
	default:
		d.claimCall(KindQuery)
		d.Statement = statement
		d.GivesText = system == "mongodb" && containsAny(statement, []string{"$vectorSearch", "$search", "$text"})
		d.IsSQL = slices.Contains(sqlSystems, system)
		if collections == nil {
			readSummary(s.text(dbSummary), d)
		}
		for _, collection := range collections {
			for _, role := range uses {
				d.addCollection(collection, role)
			}
		}
		// One name or a summary leaves out what was joined, and what a function read.
		named := statement == "" && len(d.Collections) > 0 && (d.IsSQL || collections == nil)
		if named || usesOtherCollections(system, operation, statement) {
			d.Gaps |= GapOpaqueQuery
		}
	}
}

// readIndexes splits the target of a search, as in "orders,returns-*,-returns-old".
func readIndexes(target string, d *Draft) (indexes []string) {
	for index := range strings.SplitSeq(target, ",") {
		switch index = strings.TrimSpace(index); {
		case index == "" || index[0] == '-':
		case index == "_all" || strings.ContainsAny(index, "*<"): // a pattern, or date math
			d.Gaps |= GapOpaqueQuery
		default:
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// usesNoData reports whether a span with no query only manages a connection.
// A missing text does not prove that, since a Collector can remove it.
func usesNoData(s *span, operation string) bool {
	operation = cmp.Or(operation, strings.ToLower(s.text(dbSummary)))
	if operation != "" {
		return slices.Contains(housekeeping, operation)
	}
	// With no operation, a span is named after its table or its database.
	return !containsAny(strings.ToLower(s.Name), queryWords) && slices.ContainsFunc(Words(s.Name), func(word string) bool {
		return slices.Contains(housekeeping, word) || slices.Contains(driverWords, word) || strings.HasSuffix(word, "connection")
	})
}

// readSummary reads verbs and their tables, as in "INSERT a SELECT b c". An
// application can word a summary itself, and then it names no table.
func readSummary(summary string, d *Draft) {
	const longest = 255 // where the conventions cut it
	role := ""
	for word := range strings.FieldsSeq(summary) {
		switch {
		case word == "SELECT":
			role = RoleInput
		case word == "INSERT" || word == "UPDATE" || word == "DELETE" || word == "MERGE":
			role = RoleTarget
		case role == "" || !IsIdentifier(word) || slices.Contains(linkingWords, strings.ToLower(word)) || len(summary) >= longest:
			d.Collections = nil
			return
		default:
			d.addCollection(word, role)
		}
	}
}

func (d *Draft) addCollection(table, role string) {
	d.Collections = append(d.Collections, Dependency{Table: table, Via: ViaDatabase, Role: role, State: StateObserved})
}
