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

func dialectOf(system string) dialect {
	switch strings.ToLower(system) {
	case "postgresql", "postgres", "cockroachdb":
		return postgres
	case "mysql", "mariadb", "tidb":
		return mysql
	case "mssql", "microsoft.sql_server", "sqlserver", "mssqlcompact":
		return mssql
	case "oracle", "oracle.db":
		return oracle
	case "sqlite", "sqlite3":
		return sqlite
	case "snowflake":
		return snowflake
	case "bigquery", "gcp.bigquery", "spanner", "gcp.spanner":
		return bigquery
	case "spark", "databricks", "hive":
		return spark
	}
	return unknown
}
