package sqlscan

import "strings"

// dialect is a family of systems that quote and resolve names alike. Each is one
// bit, so that a rule can name several.
type dialect uint16

const (
	unknown dialect = 1 << iota
	postgres
	mysql
	mssql
	oracle
	sqlite
	snowflake
	bigquery
	spark
)

func (d dialect) in(set dialect) bool { return d&set != 0 }

// An engine is a system with functions and forms of its own.
type engine uint8

const (
	anyEngine engine = iota
	postgresEngine
	mysqlEngine
	mssqlEngine
	oracleEngine
	sqliteEngine
	snowflakeEngine
	bigqueryEngine
	sparkEngine
	duckdbEngine
	clickhouseEngine
	redshiftEngine
	trinoEngine
	engineCount
)

// engines gives each its file in builtins. One whose quoting no dialect has is read
// with the caution that an unknown system gets.
var engines = [engineCount]struct {
	name    string
	dialect dialect
}{
	anyEngine:        {"unknown", unknown},
	postgresEngine:   {"postgres", postgres},
	mysqlEngine:      {"mysql", mysql},
	mssqlEngine:      {"mssql", mssql},
	oracleEngine:     {"oracle", oracle},
	sqliteEngine:     {"sqlite", sqlite},
	snowflakeEngine:  {"snowflake", snowflake},
	bigqueryEngine:   {"bigquery", bigquery},
	sparkEngine:      {"spark", spark},
	duckdbEngine:     {"duckdb", postgres},
	clickhouseEngine: {"clickhouse", unknown},
	redshiftEngine:   {"redshift", unknown},
	trinoEngine:      {"trino", unknown},
}

func engineOf(system string) engine {
	switch strings.ToLower(system) {
	case "postgresql", "postgres", "cockroachdb":
		return postgresEngine
	case "mysql", "mariadb", "tidb":
		return mysqlEngine
	case "mssql", "microsoft.sql_server", "sqlserver", "mssqlcompact":
		return mssqlEngine
	case "oracle", "oracle.db":
		return oracleEngine
	case "sqlite", "sqlite3":
		return sqliteEngine
	case "snowflake":
		return snowflakeEngine
	case "bigquery", "gcp.bigquery", "spanner", "gcp.spanner":
		return bigqueryEngine
	case "spark", "databricks", "hive":
		return sparkEngine
	case "duckdb", "motherduck":
		return duckdbEngine
	case "clickhouse":
		return clickhouseEngine
	case "redshift", "aws.redshift":
		return redshiftEngine
	case "trino", "presto", "athena", "aws.athena":
		return trinoEngine
	}
	return anyEngine
}

func dialectOf(system string) dialect { return engines[engineOf(system)].dialect }

// mayBe reports whether the text may have been written for e.
func (p *parser) mayBe(e engine) bool { return p.engine == e || p.engine == anyEngine }
