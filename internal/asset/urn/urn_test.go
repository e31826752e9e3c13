package urn

import (
	"slices"
	"strings"
	"testing"
)

const orders = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.orders,PROD)"

func TestParseSplitsAtTheOuterCommas(t *testing.T) {
	flow := "urn:li:dataFlow:(airflow,daily,prod)"
	for s, want := range map[string][]string{
		orders:                                        {"dataset", "urn:li:dataPlatform:postgres", "shop.orders", "PROD"},
		"urn:li:tag:a b:c":                            {"tag", "a b:c"},
		"urn:li:dataJob:(" + flow + ",run)":           {"dataJob", flow, "run"},
		SchemaField(orders, "f(a,b)"):                 {"schemaField", orders, "f%28a%2Cb%29"},
		SchemaField(orders, strings.Repeat("x", 600)): {"schemaField", orders, strings.Repeat("x", 600)},
	} {
		u, err := Parse(s)
		if got := append([]string{u.Type}, u.Parts...); err != nil || !slices.Equal(got, want) {
			t.Errorf("Parse(%q) = %q, %v; want %q", s, got, err, want)
		}
	}
}

func TestParseRefusesWhatDataHubWould(t *testing.T) {
	for _, s := range []string{
		"", "orders", "urn:li:tag", "urn:li:tag:", "urn:li::x", "urn:li:a/b:x", " urn:li:tag:a", "urn:li:tag:a ",
		"urn:li:tag:a␟b", "urn:li:tag:a\nb", "urn:li:tag:\xff", "urn:li:tag:" + strings.Repeat("é", 90),
		"urn:li:dataset:orders", "urn:li:dataset:(postgres,orders,PROD)", "urn:li:chart:(a)",
		strings.Replace(orders, "PROD", "prod", 1), strings.Replace(orders, "shop.orders", "", 1),
		strings.TrimSuffix(orders, ")"), "urn:li:chart:(a),(b)", "urn:li:schemaField:(orders,id)",
		strings.Repeat("urn:li:schemaField:(", 20) + orders + strings.Repeat(",f)", 20),
	} {
		if Valid(s) {
			t.Errorf("%q was accepted", s)
		}
	}
}

func TestParseFieldPath(t *testing.T) {
	for path, want := range map[string]FieldPath{
		"address.zip":  {V1: "address.zip"},
		"[Order Date]": {V1: "[Order Date]"},
		"[version=2.0].[type=struct].address.[type=string].zip":         {V1: "address.zip"},
		"[version=2.0].[type=com.shop.Order].[type=int[]].sizes":        {V1: "sizes"},
		"[version=2.0].[key=True].[type=UserKey].[type=long].id":        {V1: "id", Key: true},
		"[version=2.0].[type=union].[type=A].choice.[type=string].[x]y": {V1: "choice.[x]y"},
		"[version=2.0].[key=True].[type=string]":                        {Key: true},
	} {
		if got := ParseFieldPath(path); got != want {
			t.Errorf("ParseFieldPath(%q) = %+v, want %+v", path, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(orders)
	f.Add(SchemaField(orders, "[version=2.0].[type=long].id"))
	f.Add("[version=2.0].[key=True].[type=long].id")
	f.Fuzz(func(t *testing.T, s string) {
		if dataset, ok := ParseDataset(s); ok && dataset.String() != s {
			t.Errorf("%q was rebuilt as %q", s, dataset)
		}
		if field := ParseFieldPath(s); len(field.V1) > len(s) {
			t.Errorf("%q grew into %q", s, field.V1)
		}
	})
}
