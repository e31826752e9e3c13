// Gives the same damaged files to this verifier and to the counterfoil-verify program, and compares what they say.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { Mutator } from './mutate.js';
import { jobOf, vectors } from './vectors.js';

/** @typedef {import('./vectors.js').Vector} Vector */

const seed = process.env.COUNTERFOIL_TEST_SEED ?? '1';
/** The quick tier tries fewer mutants in each comparison. */
const mostMutants = process.env.COUNTERFOIL_TEST_TIER === 'integration' ? 100 : Infinity;
const folder = mkdtempSync(join(tmpdir(), 'differential-'));
after(() => rmSync(folder, { recursive: true }));

const program = join(folder, process.platform === 'win32' ? 'verify.exe' : 'verify');
const build = spawnSync('go', ['build', '-o', program, '../../../cmd/counterfoil-verify'], { cwd: new URL('.', import.meta.url), encoding: 'utf8' });
assert.equal(build.status, 0, `go build: ${build.error ?? build.stderr}`);

const conformance = vectors.filter(({ name }) => name.startsWith('conformance/'));

/** @param {string} name */
const vectorNamed = (name) => conformance.find((vector) => vector.name === `conformance/${name}`) ?? assert.fail(name);

/** @param {string} name */
const inputOf = (name) => readFileSync(vectorNamed(name).files.input);

/** @param {string} subject @param {string} verdict @param {...string[]} lists */
const sentence = (subject, verdict, ...lists) => [subject, verdict, ...lists.map((list) => [...new Set(list)].sort())].join(' | ');

/** @param {Pick<Vector, 'files' | 'flags'>} vector */
async function oursFor(vector) {
  const report = await verify(jobOf(vector));
  /** @param {{code: string}[]} list */
  const codes = (list) => list.map(({ code }) => code);
  /** @param {string} subject @param {Outcome | undefined} outcome */
  const ifFailed = (subject, outcome) => (outcome?.reasons.length ? [sentence(subject, outcome.verdict, codes(outcome.reasons))] : []);
  return [
    ...report.inputs.flatMap(({ entries }) => entries).map((entry) => {
      const { verdict, reasons, notes } = entry.judgement;
      return sentence('receipt', verdict, codes(reasons), ...(verdict === 'valid' ? [notCheckedIn(entry), codes(notes), codes(entry.later ?? [])] : []));
    }),
    ...ifFailed('bundle', report.inputs[0]?.bundle),
    ...ifFailed('checkpoint', report.kept),
    ...ifFailed('opening', report.openings[0]),
  ].sort();
}

/** Runs the program once on many inputs, and returns what it said of each. @param {Pick<Vector, 'files' | 'flags'>} vector @param {string[]} inputs */
function theirsFor({ files, flags }, inputs) {
  const options = Object.entries({ trust: files.policy, since: files.since, opening: files.opening, complete: flags.complete, 'allow-withheld-items': flags.allowWithheldItems })
    .filter(([, value]) => value).map(([name, value]) => `--${name}=${value}`);
  const run = spawnSync(program, ['--json', ...options, ...inputs], { encoding: 'utf8', maxBuffer: 2 ** 28 });
  assert.ok(run.status !== null && !run.stderr.includes('panic:'), `${run.error ?? run.stderr}`);
  const lines = run.stdout.split('\n').filter(Boolean).map((line) => JSON.parse(line));
  return inputs.map((input) => lines.filter((line) => line.file === input || !inputs.includes(line.file)).map((line) => {
    const later = (line.later ?? []).map((/** @type {Notice} */ notice) => notice.code);
    return sentence(line.subject, line.verdict, line.reasons, ...(line.verdict === 'valid' ? [line.not_checked ?? [], line.notes ?? [], later] : []));
  }).sort());
}

/**
 * @param {string} title @param {number} count How many mutants of each base.
 * @param {Vector[]} bases @param {string} use Which of a vector's files to replace.
 * @param {(mutator: Mutator, original: Buffer) => Buffer | string | Promise<string>} mutate
 */
function compare(title, count, bases, use, mutate) {
  test(title, async () => {
    const mutator = new Mutator(`${seed} ${title}`);
    const differences = [];
    const outcomes = new Set();
    for (const base of bases) {
      const original = readFileSync(base.files[use]);
      const mutants = [];
      for (let i = 0; i < Math.min(count, mostMutants / bases.length); i++) {
        const path = join(folder, `${i}.jsonl`);
        writeFileSync(path, await mutate(mutator, original));
        mutants.push({ ...base, files: { ...base.files, [use]: path } });
      }
      const theirs = use === 'input'
        ? theirsFor(base, mutants.map(({ files }) => files.input))
        : mutants.flatMap((mutant) => theirsFor(mutant, [mutant.files.input]));
      for (const [i, mutant] of mutants.entries()) {
        const ours = await oursFor(mutant);
        outcomes.add(ours.join());
        if (!isDeepStrictEqual(ours, theirs[i])) differences.push({ base: base.name, ours, theirs: theirs[i], file: readFileSync(mutant.files[use], 'latin1') });
      }
    }
    assert.ok(outcomes.size > 2, 'the mutants hardly differ');
    assert.equal(differences.length, 0, `with seed ${seed}, the first is ${JSON.stringify(differences[0], null, 2)}`);
  });
}

/** @param {Mutator} mutator @param {Buffer} original */
const damageBytes = (mutator, original) => mutator.bytes(original);

/** @param {Mutator} mutator @param {Buffer} original */
const changeMember = (mutator, original) => JSON.stringify(mutator.member(JSON.parse(String(original))));

const receipts = ['plain', 'reordered', 'escaped', 'partly-withheld', 'two-signatures'].map(vectorNamed);
const bundles = conformance.filter(({ name, files, expected }) => name.includes('/bundle-') && !files.opening
  && !name.includes('crlf') && expected.verdict !== 'invalid');

compare('damaged bytes in a receipt', 100, [...receipts, vectorNamed('json-lines'), vectorNamed('utf-16le')], 'input', damageBytes);
compare('UTF-16 with and without its mark', 20, receipts, 'input',
  (mutator, original) => Buffer.from(mutator.pick(['', '\ufeff']) + mutator.bytes(original), 'utf16le'));
compare('a changed member in a receipt', 80, receipts, 'input', changeMember);
compare('a changed receipt signed again', 200, ['plain', 'two-signatures', 'log-required'].map(vectorNamed), 'input',
  async (mutator) => JSON.stringify(await mutator.resigned(JSON.parse(String(inputOf('plain'))))));
compare('changed lines in a bundle', 8, bundles, 'input', (mutator, original) => mutator.lines(String(original)));
compare('changed lines among approvals', 8, vectors.filter(({ name, expected }) => name.startsWith('approvals/bundle-') && expected.verdict === 'valid'),
  'input', (mutator, original) => mutator.lines(String(original)));
const witnessed = ['dated', 'selection', 'retired-late'].map((name) => vectors.find((vector) => vector.name === `witnesses/${name}`) ?? assert.fail(name));
compare('changed lines among evidence', 25, witnessed, 'input', (mutator, original) => mutator.lines(String(original)));
compare('damaged bytes among evidence', 40, witnessed, 'input', damageBytes);
compare('a changed policy with witnesses', 30, witnessed.slice(0, 1), 'policy', changeMember);
compare('damaged bytes in a bundle', 8, bundles, 'input', damageBytes);
compare('a changed policy', 50, ['bundle-revoked-key-history', 'bundle-revoked-log-key-below-pin'].map(vectorNamed), 'policy', changeMember);
compare('a damaged kept checkpoint', 60, [vectorNamed('bundle-one-receipt')], 'since', damageBytes);
compare('a changed opening', 60, [vectorNamed('opening-answer')], 'opening', changeMember);
