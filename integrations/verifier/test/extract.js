// Writes the page's scripts to one file for tsc, on the same lines as in the page.
import { mkdirSync, writeFileSync } from 'node:fs';
import { scripts } from './source.js';

const folder = new URL('../.cache/', import.meta.url);
mkdirSync(folder, { recursive: true });
writeFileSync(new URL('verifier.html.js', folder), scripts(() => true));
