// Checks a dossier's proof (docs/reference/dossier.md), and draws nothing. What is not defined
// in this folder comes from the scripts of integrations/verifier/verifier.html.

/** @typedef {{receipt: string, link: string, by: string}} EarlierRun */
/** @typedef {{receipt: string, standing: string, reasons?: string[], verdicts?: string[], earlier?: EarlierRun[], earlier_left_out?: boolean}} Decision */
/** @typedef {{receipt: string, item: number, member: string, nonce: string, text?: string, bytes?: string}} StatedValue */
/** @typedef {{dbom_dossier: number, ref?: string, seen_until?: string, decisions: Decision[], values: StatedValue[]}} Contents */
/** @typedef {{id: string, header: JsonObject, items: Map<number, JsonObject>, entry: Entry}} Held A receipt of the bundle. */
/**
 * @typedef {object} Dossier What has passed the checks.
 * @property {Receipt} seal
 * @property {Contents} contents
 * @property {Map<string, Held>} receipts
 * @property {Map<string, Bytes>} values By their place.
 * @property {Checkpoint} [checkpoint]
 * @property {{signers: string[], name: string, digest: string}} [policy] Absent until a policy has accepted it.
 */

/** Reasons that keep the page from showing anything. */
class Refusal extends Error {
  /** @param {Verdict} verdict @param {Reason[]} reasons */
  constructor(verdict, reasons) {
    super(verdict);
    this.verdict = verdict;
    this.reasons = reasons;
  }
}

/** @param {string} receipt @param {number} item @param {string} member */
const placeOf = (receipt, item, member) => `${receipt} ${item} ${member}`;

/** With no policy, only what shows tampering is refused. @param {string} proof @param {File} [policyFile] @returns {Promise<Dossier>} */
async function checkDossier(proof, policyFile) {
  const [, sealLine = '', contentsLine = '', ...bundleLines] = proof.split('\n');
  const bundleText = bundleLines.join('\n');
  const seal = await checkSeal(sealLine, `${contentsLine}\n${bundleText}`);
  const contents = /** @type {Contents} */ (parseStrict(encoder.encode(contentsLine)));
  if (contents.dbom_dossier !== 1 || !contents.decisions.length) throw new Fault('malformed-dossier');

  const report = await verify({ policy: policyFile ?? new File(['{"dbom_trust":1}'], 'none'), inputs: [new File([bundleText], 'bundle')] });
  const [input] = report.inputs;
  if (report.errors.length) throw new Refusal(policyFile ? 'untrusted' : 'invalid', report.errors);
  if (!input.bundle) throw new Fault('malformed-dossier');
  const reasons = outcomesIn(report).filter(({ verdict }) => verdict === report.verdict).flatMap((outcome) => outcome.reasons);
  if (report.verdict === 'invalid') throw new Refusal('invalid', reasons);

  /** @type {Map<string, Held>} */
  const receipts = new Map();
  for (const entry of input.entries) {
    const content = await contentOf(input, entry);
    if (content) receipts.set(entry.id, { ...content, id: entry.id, entry });
  }
  /** @type {Dossier} */
  const dossier = { seal, contents, receipts, values: new Map(), checkpoint: input.bundle.checkpoint };
  await checkContents(dossier);
  if (!policyFile) return dossier;

  // The seal is in no log.
  const sealed = judge(seal, { ...await readPolicy(policyFile), requireLog: false });
  if (report.verdict !== 'valid' || sealed.verdict !== 'valid') throw new Refusal('untrusted', [...sealed.reasons, ...reasons]);
  const digest = toHex(await sha256(await readBytes(policyFile, 0, policyFile.size)));
  return { ...dossier, policy: { signers: sealed.signers, name: policyFile.name, digest } };
}

/** @param {string} line @param {string} signed The rest of the proof. */
async function checkSeal(line, signed) {
  const seal = await checkIntact(parseStrict(encoder.encode(line)));
  const { kind, status, size } = seal.header;
  const digest = `sha256:${toHex(await sha256(signed))}`;
  if (kind !== 'outcome' || status !== 'dossier' || size !== 1 || seal.items.get(0)?.subject !== digest) throw new Fault('dossier-edited');
  return seal;
}

/** Makes sure that every run it names is there, and opens each value. @param {Dossier} dossier */
async function checkContents({ contents, receipts, values }) {
  for (const { receipt, standing, earlier = [] } of contents.decisions) {
    const ids = [receipt, ...earlier.flatMap((run) => [run.receipt, run.by])];
    if (!STANDINGS.has(standing) || ids.some((id) => receipts.get(id)?.header.kind !== 'run')) throw new Fault('malformed-dossier');
  }
  for (const { receipt, item, member, nonce, text = '', bytes = '' } of contents.values) {
    const run = receipts.get(receipt);
    const raw = fromBase64(bytes);
    if (!run || !raw || !isHex(nonce, 32)) throw new Fault('malformed-dossier');
    const opening = { name: '', receipt, item, member, nonce: fromHex(nonce), value: joinBytes(text, raw) };
    const outcome = await tryOpening(opening, { id: run.id, header: /** @type {Header} */ (run.header), items: run.items, keys: [] });
    if (outcome !== 'holds') throw new Fault(outcome);
    values.set(placeOf(receipt, item, member), opening.value);
  }
}
