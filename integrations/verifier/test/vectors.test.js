import assert from 'node:assert/strict';
import { test } from 'node:test';
import './source.js';
import { fileAt, jobOf, vectors } from './vectors.js';

test('the published vectors are found', () => assert.ok(vectors.length > 170, `only ${vectors.length}`));

for (const vector of vectors) {
  test(vector.name, async () => {
    const got = await summarize(jobOf(vector));
    assert.deepEqual(got, { ...got, ...vector.expected });

    /** @type {Record<string, RegExp>} */
    const roles = { policy: /^policy$/, since: /^checkpoint$/, opening: /^opening$/, input: /^(receipts|bundle)$/ };
    for (const [use, path] of Object.entries(vector.files)) assert.match(await classify(fileAt(path)), roles[use]);
  });
}
