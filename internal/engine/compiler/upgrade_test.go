package compiler_test

import (
	"encoding/hex"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

// upgradeSpans are read differently by profile 2: it counts the early query and the request.
func upgradeSpans() []span {
	return []span{
		plain(9, 0, 0, 200).with("session.id", "s"), database(2, 9, 1, 2, "SELECT id FROM customers"), agent(1, 9, 10, 50, "a"),
		tool(3, 1, 11, 20, "t", "SELECT id FROM orders WHERE id = 1"),
		plain(4, 3, 12, 13).with("http.request.method", "GET", "url.full", "https://prices.example/"),
	}
}

// What profile 1 stored for upgradeSpans. Never change these.
const (
	factsOfProfile1 = "01000000000000000000000000000000010000000000000009000000000000000005e18172ab479a8d8080d09de9ceb8fd188084fffce9ceb8fd1800" +
		"0000000001000000000000000000000000000000010000000000000002000000000000000905e18172ab479a8dc0848d9ee9ceb8fd188089ca9ee9ce" +
		"b8fd18801c0007000200000000000000000000000a706f737467726573716c0000000000000000000000000000000001385a4acf905ac80818000109" +
		"637573746f6d6572730901089aa68a5955694a7800010000000000010000000000000000000000000000000100000000000000010000000000000009" +
		"05e18172ab479a8d80adb2a2e9ceb8fd1880e1bbb5e9ceb8fd1880180001000201610000016100000000000000000000000000000000000000000000" +
		"00000000000001000000000000000000000000000000010000000000000003000000000000000105e18172ab479a8dc0b1efa2e9ceb8fd1880da94a7" +
		"e9ceb8fd188018000500020174000000000000000000000000000000000000000000000004746578744af92f646a61584b7cb35747077b800aa7111f" +
		"e1a3ab9bc4421a2efeb127f3890474657874360aeabb9abed6750603c3218a396a5d37981df37b7a4360b02a96128a8f44c4000001b44fe0b8e859a8" +
		"bd220001066f72646572730101089aa68a5955694a780001000000000001000000000000000000000000000000010000000000000004000000000000" +
		"000305e18172ab479a8d80b6aca3e9ceb8fd18c0bae9a3e9ceb8fd180000000000"
	fingerprintOfProfile1 = "000100000004000000000000000145680f56822c6a2b00000000000000032ab0c08d7a8e7620"
)

func TestFactsOfProfile1StillSeal(t *testing.T) {
	old := must(compiler.DecodeFacts(nil, must(hex.DecodeString(factsOfProfile1))))
	if hex.EncodeToString(store(old)) != factsOfProfile1 {
		t.Error("storing the facts again changed them")
	}
	doc := compileFacts(t, old)[0]
	if got := outline(doc); doc.Header.Profile != 1 || got != "a [db-span:customers agent:a tool-sql:orders tool:t] [content-not-captured]" {
		t.Errorf("got profile %d and %s", doc.Header.Profile, got)
	}
	fresh := reduce(request(upgradeSpans()...))
	if outcome(append(old, fresh...)) != outcome(fresh) {
		t.Error("spans that were sent again are not read as new ones would be")
	}
}

func TestNewRulesAloneAmendNothing(t *testing.T) {
	earlier := [][]byte{must(hex.DecodeString(fingerprintOfProfile1))}
	known, amends, err := compiler.Group(reduce(request(upgradeSpans()...)))[0].Follow(earlier)
	if known != 0 || err != nil {
		t.Errorf("the same spans: got %d, %v, %v", known, amends, err)
	}
	late := append(upgradeSpans(), database(5, 3, 14, 15, ordersSQL))
	known, amends, err = compiler.Group(reduce(request(late...)))[0].Follow(earlier)
	if known != -1 || len(amends) != 1 || err != nil {
		t.Errorf("a late query: got %d, %v, %v", known, amends, err)
	}
}
