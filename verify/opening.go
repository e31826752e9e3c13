package verify

import "github.com/counterfoil-dev/counterfoil/receipt"

// Opening judges whether a valid receipt commits to an opening's value. The
// result carries the receipt only if it does.
func Opening(opening *receipt.Opening, of Result) Result {
	if of.Verdict != Valid || of.Receipt == nil || of.ID != opening.Receipt {
		reason := Reason{"opening-without-receipt", "the receipt that it opens was not given, or is not valid"}
		return Result{Verdict: Untrusted, ID: opening.Receipt, Reasons: []Reason{reason}}
	}
	err := of.Receipt.CheckOpening(opening)
	if err == nil {
		return of
	}
	result := Result{Verdict: Invalid, ID: of.ID, Reasons: []Reason{reasonOf(err)}}
	if result.Reasons[0].Code == "opening-item-withheld" {
		result.Verdict = Untrusted
	}
	return result
}
