package db

import (
	"context"
	"fmt"
	"math"
	"time"
)

// On PostgreSQL, receipts and terms are partitioned by position. Each partition is as
// large as the log before it, within these bounds. The lower keeps partitions few, since
// a search by term visits each one, and the upper bounds the work of one vacuum.
const minPartition, maxPartition = 1 << 22, 1 << 27

const (
	// partitionLead is how many positions ahead of the log a partition is made.
	partitionLead = minPartition / 4
	// analyzeAt is the size from which a sample shows that positions and ids are unique.
	analyzeAt = 1000
	// tendTimeout bounds work that can wait for the next append.
	tendTimeout = time.Minute
)

// partitions is what is known of them.
type partitions struct {
	// end is the first position that has none.
	end int64
	// analyzed is set once the partitioned tables have statistics of their own, which
	// autovacuum never gathers. Without them, joins on position are badly planned.
	analyzed bool
}

func (p *partitions) suffice(size int64) bool {
	return p != nil && size+partitionLead <= p.end && (p.analyzed || size < analyzeAt)
}

// Partitioned reports whether a lookup in receipts by anything but position visits several indexes.
func (s Session) Partitioned() bool { return s.dialect == postgres }

// ReceiptKeys names a table with the seq, id and trace_id of every receipt, in which a
// lookup takes as long however many partitions there are. No audit checks it, so a reader
// must not conclude from it that a receipt is absent.
func (s Session) ReceiptKeys() string {
	if s.Partitioned() {
		return "receipt_keys"
	}
	return "receipts"
}

// MakeRoom makes sure that a transaction can fill the positions below a size. It has
// nothing to make unless [DB.TendPartitions] has failed, or one append is very large.
func (d *DB) MakeRoom(tx Session, size int64) error {
	if known := d.partitions.Load(); !tx.Partitioned() || known != nil && size <= known.end {
		return nil
	}
	// What it makes is not remembered, as the transaction may be rolled back.
	_, err := extendPartitions(tx, size)
	return err
}

// TendPartitions makes the next partitions before a log of some size needs them. It holds
// up no reader and no append, and any number of processes can call it at once.
func (d *DB) TendPartitions(size int64) error {
	if d.dialect != postgres || d.partitions.Load().suffice(size) || !d.tending.TryLock() {
		return nil
	}
	defer d.tending.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), tendTimeout)
	defer cancel()
	found, err := readPartitions(d.Read(ctx))
	if err != nil {
		return err
	}
	d.partitions.Store(found)
	if found.suffice(size) {
		return nil
	}
	return d.Write(ctx, func(tx Session) error {
		// An operator's own VACUUM or ANALYZE of the whole table would keep it waiting.
		if err := tx.Exec(`SET LOCAL lock_timeout = 100`); err != nil {
			return err
		}
		current, err := extendPartitions(tx, size+partitionLead)
		if err != nil || current.analyzed || size < analyzeAt {
			return err
		}
		return tx.Exec(`ANALYZE receipts (seq, id, trace_id), terms`)
	})
}

func readPartitions(s Session) (*partitions, error) {
	p := new(partitions)
	_, err := s.Row(`SELECT max(substring(pg_get_expr(c.relpartbound, c.oid) FROM 'TO \D+(\d+)')::bigint),
			EXISTS (SELECT FROM pg_stats WHERE schemaname = current_schema() AND tablename = 'receipts' AND inherited)
		FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid WHERE i.inhparent = 'receipts'::regclass`, nil, &p.end, &p.analyzed)
	return p, err
}

// extendPartitions adds partitions until they hold the positions below a size.
func extendPartitions(tx Session, size int64) (*partitions, error) {
	p, err := readPartitions(tx)
	if err != nil || size <= p.end {
		return p, err
	}
	if err := tx.Serialize("partitions"); err != nil {
		return nil, err
	}
	// Another process may have had its turn first.
	if p, err = readPartitions(tx); err != nil {
		return nil, err
	}
	for p.end < size {
		from := p.end
		p.end += min(max(from, minPartition), maxPartition, math.MaxInt64-from)
		if err := addPartitions(tx, from, p.end); err != nil {
			return nil, fmt.Errorf("cannot make the partitions for position %d, for which Counterfoil's role must own its tables: %w", from, err)
		}
	}
	return p, nil
}

// addPartitions attaches new tables, since CREATE TABLE PARTITION OF would wait for every reader.
func addPartitions(tx Session, from, before int64) error {
	return tx.Exec(fmt.Sprintf(`
		CREATE TABLE receipts_%[1]d (LIKE receipts_first INCLUDING ALL) WITH (toast_tuple_target = 8160);
		CREATE TABLE terms_%[1]d (LIKE terms_first INCLUDING ALL);
		ALTER TABLE receipts ATTACH PARTITION receipts_%[1]d FOR VALUES FROM (%[1]d) TO (%[2]d);
		ALTER TABLE terms ATTACH PARTITION terms_%[1]d FOR VALUES FROM (%[1]d) TO (%[2]d)`, from, before))
}
