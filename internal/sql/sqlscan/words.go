package sqlscan

import "strings"

// class is the set of roles that a known word can have.
type class uint32

const (
	reserved      class = 1 << iota // never a name
	noAlias                         // a name, but an alias only after AS
	grammar                         // means something in certain places only
	opener                          // starts a statement
	constant                        // a value
	niladic                         // a value in some dialects, a column in others
	datePart                        // DAY, MONTH
	dateFunction                    // takes a bare date part or type
	builtin                         // a common function, whose call is a sign of SQL
	aggregate                       // a common aggregate function
	rowFunction                     // a table function that reads no table
	typeWord                        // continues the name of a type
	commonType                      // the name of a type
	english                         // frequent in prose, unheard of as a name
	typicalColumn                   // frequent as a column
	typicalTable                    // frequent as a table
)

var vocabulary = map[class]string{
	reserved: `select from where group having order union intersect join inner cross natural on using as and or
		not when then else into for case distinct in is like between create`,
	noAlias: `limit offset fetch except minus left right full outer set values returning window qualify with
		lateral end tablesample pivot unpivot straight_join connect start option prewhere settings lock output
		insert update delete merge drop alter truncate declare exec execute use force ignore asof semi anti
		partition match_recognize cluster distribute sort table asc desc go`,
	grammar: `all any some array at time zone local by collate conflict constraint do nothing duplicate key escape
		exists filter first last next nulls only over percent recursive materialized row rows range groups ties
		top unbounded preceding following current exclude no others within respect interval cast try_cast
		safe_cast extract ilike rlike regexp glob similar to div mod xor isnull notnull overlaps of share nowait
		skip locked mode rollup cube grouping sets ordinality apply index view if temp temporary unlogged global
		transient external unique matched source target overriding system value low_priority high_priority
		delayed quick sql_calc_found_rows sql_no_cache distinctrow both leading trailing placing separator
		binary variadic prior symmetric unknown search cycle depth breadth stdin stdout verbose plan query
		format cascade restrict rename column add references dual final view concurrently repeatable seed
		transaction tran work isolation read write deferred immediate exclusive tables columns fields json
		system_time against cursor inherits clone data identity restart continue extended formatted excluded
		inserted deleted overwrite abort fail schema database sample struct siblings nocycle wait operator
		pg_catalog safe secure xmlelement try catch aggregate extend`,
	opener: `select with insert update delete merge replace upsert create alter drop truncate copy explain describe
		desc table values begin start commit rollback end abort savepoint release set reset show use call exec
		execute do declare prepare deallocate discard grant revoke vacuum analyze refresh lock pragma listen
		unlisten notify close go unlock`,
	constant: `null true false current_date current_time current_timestamp localtime localtimestamp current_user
		session_user default`,
	niladic: `user sysdate systimestamp rownum rowid current_schema current_catalog current_role system_user ctid
		oid _rowid _rowid_ identitycol rowguidcol`,
	datePart: `year years quarter month months week weeks day days hour hours minute minutes second seconds
		millisecond microsecond nanosecond dayofweek dayofyear weekday isoweek isoyear epoch yy yyyy qq mm wk dd
		hh mi ss ms day_hour day_minute day_second hour_minute hour_second minute_second year_month`,
	dateFunction: `dateadd datediff datediff_big datepart datename datetrunc date_trunc date_part date_diff
		timestampadd timestampdiff timestamp_diff timestamp_trunc datetime_diff datetime_trunc time_diff
		time_trunc timeadd last_day convert try_convert`,
	builtin: `count sum avg min max coalesce nullif ifnull nvl round floor ceil abs lower upper length concat trim
		substring substr position overlay now version getdate date datetime strftime to_char to_date random rand
		greatest least row_number rank string_agg array_agg group_concat current_database database schema
		current_schema current_setting set_config pg_sleep sleep pg_backend_pid pg_is_in_recovery
		pg_advisory_lock pg_advisory_unlock pg_advisory_xact_lock pg_try_advisory_lock pg_notify nextval currval
		lastval last_insert_id last_insert_rowid scope_identity sqlite_version current_version gen_random_uuid
		uuid newid md5 json_build_object jsonb_build_object json_agg jsonb_agg row_to_json to_json to_jsonb row array
		any all some exists if replace left right`,
	aggregate: `count sum avg min max string_agg array_agg group_concat`,
	rowFunction: `unnest generate_series generate_subscripts generate_array generate_date_array json_each jsonb_each
		json_each_text jsonb_each_text json_tree json_array_elements jsonb_array_elements
		json_array_elements_text jsonb_array_elements_text json_object_keys jsonb_object_keys json_to_record
		jsonb_to_record json_to_recordset jsonb_to_recordset jsonb_path_query regexp_split_to_table
		regexp_matches string_to_table string_split split_to_table flatten explode posexplode openjson
		generator range numbers`,
	commonType: `int integer bigint smallint serial bigserial int64 float double real numeric decimal text varchar
		varchar2 nvarchar char bool boolean date time timestamp timestamptz datetime json jsonb uuid inet bytea point`,
	typeWord: `precision varying unsigned signed integer`,
	english: `the an my your our his her their its this that these those me you us him them it we they please below
		above here there which what whom whose each every another one ones something anything everything
		everyone someone anyone today tomorrow yesterday was were are will would should could been but because
		about thanks mine yours dropdown`,
	typicalColumn: `id name email status total amount price title description type count quantity qty sku
		username revenue salary balance category region country city age score code version timestamp uuid
		segment tier currency department role slug`,
	typicalTable: `users customer customers orders products employee employees accounts invoice invoices payments
		transactions refunds sales inventory subscriptions sessions departments suppliers shipments`,
}

type entry struct {
	word  string
	class class
}

// dictionary is an open-addressed table keyed by a hash that the lexer computes
// as it reads a word, so a look-up copies and folds nothing.
var dictionary = func() *[dictionarySize]entry {
	var table [dictionarySize]entry
	for c, words := range vocabulary {
		for word := range strings.FieldsSeq(words) {
			var h uint32
			for i := range len(word) {
				h = mix(h, word[i])
			}
			i := slot(h)
			for table[i].word != "" && table[i].word != word {
				i = (i + 1) % dictionarySize
			}
			table[i] = entry{word, table[i].class | c}
		}
	}
	return &table
}()

const (
	dictionaryBits = 11
	dictionarySize = 1 << dictionaryBits
)

func mix(h uint32, c byte) uint32 { return h*31 + uint32(c|0x20) }

func slot(h uint32) uint32 { return h * 0x9e3779b1 >> (32 - dictionaryBits) }

// lookup returns the entry of word, whose hash is h, or an empty one.
func lookup(word string, h uint32) *entry {
	for i := slot(h); ; i = (i + 1) % dictionarySize {
		e := &dictionary[i]
		if e.word == "" || equalASCII(word, e.word) {
			return e
		}
	}
}

func equalASCII(word, lower string) bool {
	if len(word) != len(lower) {
		return false
	}
	for i := range len(word) {
		if word[i]|0x20 != lower[i]|0x20 {
			return false
		}
	}
	return true
}
