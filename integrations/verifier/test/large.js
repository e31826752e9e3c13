// Makes a bundle of any size under the conformance vectors' default policy. Run as a program, it prints one.
import { sign } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { testKey } from './mutate.js';
import { vectorsPath } from './vectors.js';

/** The log holds one receipt many times, which costs a verifier as much as many receipts. @param {number} size */
export async function largeBundle(size) {
  const receipt = readFileSync(join(vectorsPath, 'conformance/receipts/plain.dbom.json'), 'utf8').trim();
  const { id } = JSON.parse(receipt);
  const tree = new Tree();
  for (let i = 0; i < size; i++) tree.addLeaf(id);
  const text = `example.org/conformance\n${size}\n${Buffer.from(await tree.root(), 'hex').toString('base64')}\n`;
  const signature = Buffer.concat([Buffer.from('cc9645ef', 'hex'), sign(null, Buffer.from(text), testKey('log').secret)]);
  const checkpoint = `${text}\n\u2014 example.org/conformance ${signature.toString('base64')}\n`;
  return `${JSON.stringify({ checkpoint, dbom_bundle: 1 })}\n${`${receipt}\n`.repeat(size)}`;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) process.stdout.write(await largeBundle(Number(process.argv[2])));
