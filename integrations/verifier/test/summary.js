'use strict';
// A classic script, run after the page's own under Node and in Chromium.
/* exported summarize */

/** Verifies, and states the result in the terms of a vector's manifest. @param {Job} job */
async function summarize(job) {
  const report = await verify(job);
  const valid = report.inputs.flatMap((input) => input.entries).filter((entry) => entry.judgement.verdict === 'valid');
  /** @param {{code: string}[]} list */
  const codes = (list) => [...new Set(list.map(({ code }) => code))].sort();
  return {
    verdict: report.verdict,
    reasons: codes([...report.errors, ...outcomesIn(report).flatMap((outcome) => outcome.reasons)]),
    valid_receipts: valid.length,
    not_checked: [...new Set(valid.flatMap(notCheckedIn))].sort(),
    notes: codes(valid.flatMap((entry) => entry.judgement.notes)),
    later: codes(valid.flatMap((entry) => entry.later ?? [])),
  };
}
