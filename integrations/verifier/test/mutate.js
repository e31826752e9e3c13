// Seeded damage to receipts, bundles and policies.
import { createHash, createPrivateKey, createPublicKey, sign } from 'node:crypto';
import './source.js';

/** @param {string | Buffer} data */
const digest = (data) => createHash('sha256').update(data).digest();

/** The vectors' README publishes how its test keys are made. @param {string} name */
export function testKey(name) {
  const pkcs8 = Buffer.concat([Buffer.from('302e020100300506032b657004220420', 'hex'), digest(`dbom test ${name}`)]);
  const secret = createPrivateKey({ key: pkcs8, format: 'der', type: 'pkcs8' });
  const key = `ed25519:${createPublicKey(secret).export({ format: 'der', type: 'spki' }).subarray(-32).toString('hex')}`;
  return { key, secret };
}

const KEYS = ['issuer', 'second', 'issuer again', 'approver', 'retired', 'windowed', 'revoked', 'stranger'].map(testKey);
const ID = `dbom:sha256:${'ab'.repeat(32)}`;
const VALUES = [
  null, true, 0, 1, -1, 2, 4, 17, 100_001, 2 ** 53 - 1, '', 'x', '\u202e\0', [], {}, [null], ['b', 'a'], ['a', 'a'], ['\uffff', '😀'],
  ['😀', '\uffff'], ['agent'], ['critical'], ['plan'], [ID], ID, 'ab'.repeat(8), 'ab'.repeat(16), ['ab'.repeat(16)], 'ab'.repeat(32),
  'AB'.repeat(32), 'run', 'verdict', 'campaign', 'approval', 'outcome', 'finding', 'active', 'retired', 'revoked', 'approver',
  '2026-03-15T00:00:00Z', '2028-02-29T23:59:59.999999999Z', '2027-02-29T00:00:00Z', '2026-12-31T23:59:60Z', '2026-12-01T24:00:00Z',
  '0000-01-01T00:00:00Z', '2026-12-01t09:00:00z', '2026-03-15T01:00:00.50+01:00', `ed25519:${'00'.repeat(32)}`,
  `ed25519:02${'00'.repeat(31)}`, { hash: 'ab'.repeat(32), withheld: 1 }, { size: 0, root: digest('').toString('hex') },
  ...KEYS.map(({ key }) => key),
];
const NAMES = [
  'extra', '__proto__', 'critical', 'refs', 'amends', 'service', 'environment', 'plan', 'supersedes', 'withheld', 'type', 'hash',
  'campaign', 'counts', 'used', 'receipt', 'reason', 'state', 'header', 'not_before', 'not_after', 'trusted_through', 'status',
];
const SNIPPETS = [
  ...'{}[]",:\\ \n\r\t\0-.e019é', '\\u0041', '\\ud800', '\\udc00', '\\ud83d\\ude00', '\ufeff', '.0', 'e1', 'null', '"a":1,"a":1,', '['.repeat(33),
].map((text) => Buffer.from(text)).concat(['ff', 'c0af', 'eda080', 'efbf'].map((hex) => Buffer.from(hex, 'hex')));

export class Mutator {
  draws = 0;

  /** @param {string} seed */
  constructor(seed) {
    this.seed = seed;
  }

  /** @param {number} limit */
  below(limit) {
    return digest(`${this.seed} ${this.draws++}`).readUInt32BE() % limit;
  }

  /** @template T @param {T[]} list */
  pick(list) {
    return list[this.below(list.length)];
  }

  /** Inserts, overwrites, removes or cuts off bytes. @param {Buffer} data */
  bytes(data) {
    const at = 1 + this.below(data.length - 1);
    const [before, none, snippet] = [data.subarray(0, at), Buffer.alloc(0), this.pick(SNIPPETS)];
    const [inserted, removed] = this.pick([[snippet, 0], [snippet, 1], [none, 1], [none, this.below(40)], [none, data.length]]);
    return Buffer.concat([before, /** @type {Buffer} */ (inserted), data.subarray(at + Number(removed))]);
  }

  /** Changes, adds or removes one member somewhere in a JSON value. @param {any} json */
  member(json) {
    /** @param {any} value @returns {any[]} */
    const containers = (value) => (value && typeof value === 'object' ? [value, ...Object.values(value).flatMap(containers)] : []);
    const target = this.pick(containers(json));
    const names = Object.keys(target);
    const fresh = Array.isArray(target) ? String(target.length) : this.pick(NAMES);
    const name = names.length && this.below(3) ? this.pick(names) : fresh;
    if (this.below(5)) {
      const value = structuredClone(this.pick(VALUES));
      Object.defineProperty(target, name, { value, enumerable: true, writable: true, configurable: true });
    } else if (Array.isArray(target)) {
      target.splice(Number(name), 1);
    } else {
      delete target[name];
    }
    return json;
  }

  /** Changes a receipt and signs it again, to reach the checks behind the hashes. @param {any} receipt */
  async resigned({ header, items }) {
    const signers = [...new Set([this.pick([KEYS[0], this.pick(KEYS)]), ...KEYS.filter(() => !this.below(6))])];
    if (!this.below(3)) header.kind = this.pick(['verdict', 'campaign', 'approval', 'outcome']);
    if (header.kind !== 'run') for (const name of ['trace_id', 'span_id', 'agent', 'status', 'profile']) delete header[name];
    if (this.below(2)) this.member(items);
    const tree = new Tree();
    for (const item of items) tree.addLeaf(canonical(item));
    Object.assign(header, { issuer: signers[0].key, size: tree.size, root: await tree.root() });
    if (this.below(2)) this.member(header);
    const signed = Buffer.from(canonical(header));
    const message = Buffer.concat([Buffer.from(`DSSEv1 35 application/vnd.dbom.header.v1+json ${signed.length} `), signed]);
    const signatures = signers.map(({ key, secret }) => ({ key, sig: sign(null, message, secret).toString('hex') }));
    return { header, id: `dbom:sha256:${digest(signed).toString('hex')}`, items, signatures };
  }

  /** Removes, repeats, moves or edits one line of a bundle. @param {string} text */
  lines(text) {
    const lines = text.trimEnd().split('\n');
    const at = this.below(lines.length);
    const elsewhere = () => 1 + this.below(lines.length);
    this.pick([
      () => lines.splice(elsewhere(), 1),
      () => lines.splice(elsewhere(), 0, lines[at]),
      () => lines.splice(elsewhere(), 0, ...lines.splice(elsewhere(), 1)),
      () => lines.splice(at, 1, JSON.stringify(this.member(JSON.parse(lines[at])))),
    ])();
    return `${lines.join('\n')}\n`;
  }
}
