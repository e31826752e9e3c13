// Finds every set of vectors. Run as a program, it prints them for the browser test.
import { readFileSync, readdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/**
 * @typedef {object} Vector
 * @property {string} name
 * @property {Record<string, string>} files The paths of policy and input, and perhaps since and opening.
 * @property {{complete?: boolean, allowWithheldItems?: boolean}} flags
 * @property {Record<string, unknown>} expected Only what the vector states.
 */

export const vectorsPath = fileURLToPath(new URL('../../../testdata/vectors', import.meta.url));

/** dbom-v1 has no manifest; these are the verdicts in its README. */
const EXAMPLES = [
  { input: 'valid.dbom.json', opening: 'opening.json', verdict: 'valid', reasons: [], valid_receipts: 1 },
  { input: 'valid-partial.dbom.json', opening: 'opening.json', verdict: 'valid', reasons: [], valid_receipts: 1 },
  { input: 'untrusted.dbom.json', verdict: 'untrusted', reasons: ['unknown-issuer'], valid_receipts: 0 },
  { input: 'invalid-item-changed.dbom.json', verdict: 'invalid', reasons: ['root-mismatch'], valid_receipts: 0 },
  { input: 'bundle-complete.jsonl', complete: true, since: 'checkpoint-3.txt', verdict: 'valid', reasons: [], valid_receipts: 7 },
  { input: 'bundle-one.jsonl', since: 'checkpoint-3.txt', verdict: 'valid', reasons: [], valid_receipts: 1 },
  { input: 'bundle-one.jsonl', complete: true, verdict: 'untrusted', reasons: ['incomplete'], valid_receipts: 1 },
].map((example) => ({ ...example, name: `${example.input} ${example.verdict}`, policy: 'trust.json' }));

/** @param {string} folder @param {Record<string, any>} listed @returns {Vector} */
function toVector(folder, listed) {
  /** @param {string[]} names @param {(value: any) => any} convert */
  const pick = (names, convert) => Object.fromEntries(names.filter((name) => name in listed).map((name) => [name, convert(listed[name])]));
  return {
    name: `${basename(folder)}/${listed.name}`,
    files: pick(['policy', 'input', 'since', 'opening'], (path) => join(folder, path)),
    flags: { complete: listed.complete, allowWithheldItems: listed.allow_withheld_items },
    expected: pick(['verdict', 'reasons', 'valid_receipts', 'not_checked', 'notes', 'later'],
      (value) => (Array.isArray(value) ? value.toSorted() : value)),
  };
}

/** @type {Vector[]} */
export const vectors = readdirSync(vectorsPath, { recursive: true, encoding: 'utf8' })
  .filter((path) => basename(path) === 'manifest.json')
  .sort()
  .flatMap((path) => {
    /** @type {{dbom_vectors?: number, vectors: Record<string, any>[]}} */
    const manifest = JSON.parse(readFileSync(join(vectorsPath, path), 'utf8'));
    return manifest.dbom_vectors ? manifest.vectors.map((listed) => toVector(join(vectorsPath, dirname(path)), listed)) : [];
  })
  .concat(EXAMPLES.map((example) => toVector(join(vectorsPath, 'dbom-v1'), example)));

/** @param {string} path */
export const fileAt = (path) => new File([readFileSync(path)], basename(path));

/** @param {Pick<Vector, 'files' | 'flags'>} vector @returns {Job} */
export function jobOf({ files, flags }) {
  return {
    ...flags,
    policy: fileAt(files.policy),
    inputs: [fileAt(files.input)],
    since: files.since ? fileAt(files.since) : undefined,
    openings: files.opening ? [fileAt(files.opening)] : [],
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) console.log(JSON.stringify(vectors));
