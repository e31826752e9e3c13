package sqlscan

import (
	"fmt"
	"testing"
)

const typicalJoin = "SELECT o.customer_id, o.net_total, c.name FROM commerce.orders o JOIN commerce.customers c " +
	"ON c.id = o.customer_id WHERE c.segment = 'enterprise' AND o.created_at > $1 ORDER BY o.net_total LIMIT 10"

func BenchmarkJoin(b *testing.B) {
	opts := Options{System: "postgresql"}
	for _, c := range []struct {
		name string
		run  func()
	}{
		{"floor-tokenize", func() { newParser(typicalJoin, opts).release() }},
		{"Scan", func() { Scan(typicalJoin, opts) }},
		{"Detect", func() { Detect(typicalJoin, opts) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(typicalJoin)))
			for b.Loop() {
				c.run()
			}
		})
	}
}

func BenchmarkDetectProse(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		Detect("What is the status of my order?", Options{})
	}
}

// BenchmarkGrowth shows that throughput holds as awkward texts grow.
func BenchmarkGrowth(b *testing.B) {
	for _, name := range []string{"parentheses", "subqueries", "wide", "ctes"} {
		for _, n := range []int{1000, 10_000} {
			text := hugeTexts(n)[name]
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					Scan(text, Options{})
				}
			})
		}
	}
}
