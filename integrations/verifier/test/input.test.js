// What the vectors are too small to reach: streaming, limits and the forms in which people save files.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { largeBundle } from './large.js';
import { Mutator } from './mutate.js';
import { fileAt, vectorsPath } from './vectors.js';

/** @param {string} path */
const vector = (path) => readFileSync(join(vectorsPath, 'conformance', path), 'utf8');
const receipt = vector('receipts/plain.dbom.json').trim();
const policy = fileAt(join(vectorsPath, 'conformance/policies/default.json'));

/** @param {...BlobPart} parts @returns {Job} */
const jobFor = (...parts) => ({ policy, inputs: [new File(parts, 'input')] });

/** @param {Job} job */
async function brief(job) {
  const { verdict, valid_receipts: valid, reasons } = await summarize(job);
  return [verdict, valid, ...reasons].join(' ');
}

/** @param {string} text */
const utf16 = (text) => Buffer.from(text, 'utf16le');

const indentedBundle = (await largeBundle(3)).trim().split('\n').map((line) => JSON.stringify(JSON.parse(line), null, 2)).join('\n');

/** @type {[string, BlobPart, string][]} */
const FORMS = [
  ['an indented bundle', indentedBundle, 'valid 3'],
  ['joined files with byte-order marks', `\ufeff${receipt}\r\n\ufeff${receipt}`, 'valid 2'],
  ['UTF-16LE without a mark', utf16(receipt), 'invalid 0 malformed-json'],
  ['UTF-16BE without a mark', utf16(receipt).swap16(), 'error 0 no-receipts'],
  ['UTF-16 with a lone surrogate', utf16(`\ufeff${receipt.replace('renewals', '\ud800')}\n${receipt}`), 'invalid 1 malformed-json'],
  ['UTF-16 with half a unit at the end', Buffer.concat([utf16(`\ufeff${receipt}`), Buffer.from(' ')]), 'invalid 1 malformed-json'],
  ['a bad number before a bad byte', Buffer.from('{"header":1.5,"b":"\xff"}', 'latin1'), 'invalid 0 bad-number'],
  ['a trace', '{"resourceSpans":[{"n":1.5}]}', 'error 0 no-receipts'],
  ['a file that is not JSON', '%PDF-1.7', 'error 0 no-receipts'],
];
for (const [name, data, expected] of FORMS) test(name, async () => assert.equal(await brief(jobFor(data)), expected));

test('a surrogate pair survives the edge of a chunk', async () => {
  const text = vector('receipts/unicode.dbom.json');
  const pair = text.search(/[\ud800-\udbff]/);
  assert.ok(pair > 0);
  assert.equal(await brief(jobFor(utf16(`\ufeff${' '.repeat(CHUNK_BYTES / 2 - pair - 1)}${text}`))), 'valid 1');
});

test('a text over the limit spoils only itself', async () => {
  assert.equal(await brief(jobFor('{', Buffer.alloc(MAX_TEXT_BYTES - 1, ' '), '}\n', receipt)), 'invalid 1 too-large');
});

test('an unusable file keeps a good one from giving a valid verdict', async () => {
  assert.equal(await brief({ policy, inputs: [new File([receipt], 'good'), new File([], 'empty')] }), 'error 1 no-receipts');
});

test('a large bundle is streamed with progress, and can be stopped', async () => {
  const job = { ...jobFor(await largeBundle(1100)), complete: true };
  /** @type {number[]} */
  const counts = [];
  assert.equal(await brief({ ...job, onProgress: ({ receipts }) => counts.push(receipts) }), 'valid 1100');
  assert.ok(counts.some((count) => count > 0 && count < 1100), String(counts));

  const stop = new AbortController();
  await assert.rejects(verify({ ...job, signal: stop.signal, onProgress: () => stop.abort() }), { name: 'AbortError' });
});

test('the JSON reader agrees with JSON.parse on damaged input, or names a stricter rule', () => {
  const mutator = new Mutator('json');
  const original = Buffer.from(vector('receipts/escaped.dbom.json'));
  /** @param {() => unknown} parse */
  const attempt = (parse) => {
    try {
      return canonical(parse());
    } catch (error) {
      return /** @type {Error} */ (error);
    }
  };
  let accepted = 0;
  for (let i = 0; i < 3000; i++) {
    const bytes = new Uint8Array(mutator.bytes(mutator.bytes(original)));
    const [ours, theirs] = [attempt(() => parseStrict(bytes)), attempt(() => JSON.parse(strictDecoder.decode(bytes)))];
    if (typeof ours === 'string') {
      assert.equal(ours, theirs);
      accepted++;
    } else if (reasonOf(ours).code === 'malformed-json' && typeof theirs === 'string') {
      assert.match(theirs, /\\ud[89a-f]/, 'only a lone surrogate is malformed here and not there');
    }
  }
  assert.ok(accepted > 100);
});
