// Draws a dossier from its proof (docs/reference/dossier.md). Every check, and every building
// block that is not defined here, comes from the scripts of integrations/verifier/verifier.html.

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

// Checking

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

// Words

/** @param {Record<string, string>} words @returns {Map<unknown, string>} */
const wording = (words) => new Map(Object.entries(words));

const DOSSIER_FAULTS = wording({
  'dossier-edited': 'Its contents were changed after it was signed.',
  'malformed-dossier': 'Its proof is not in the required form.',
});
const STANDINGS = new Map([
  ['stands', ['good', 'This decision still stands', 'Nothing that it rests on has been recalled or found to be wrong.']],
  ['accepted', ['good', 'This decision was questioned, and has been accepted', 'It was flagged for review, and people then approved leaving it as it is.']],
  ['flagged', ['bad', 'This decision is in question', 'It rests, or may rest, on something that was recalled or has changed.']],
  ['replaced', ['bad', 'This decision has been replaced', 'A later decision stands in its place.']],
  ['unknown', ['doubt', 'It is not known whether this decision stands', 'The record does not show enough to tell.']],
]);
const LINK_WORDS = wording({
  'conversation': 'An earlier turn of the same conversation.',
  'history': 'What it did was among the messages given to',
  'shared-history': 'It shares earlier messages with',
  'span-link': 'It handed work to',
  'follows': 'Its result was used by',
  'follows-ref': 'Its result was used by',
  'cites': 'Its record was read by',
  'same-trace': 'It came earlier in the same piece of work as',
  'written': 'It wrote to data that was later read by',
});
const FINDING_WORDS = wording({
  'stale': 'This decision used it.',
  'at-risk': 'This decision may have been affected.',
  'unknown': 'The record does not show whether this decision was affected.',
  'unaffected': 'This decision was not affected.',
  'superseded': 'This decision has since been replaced.',
});
const CHANGE_WORDS = wording({
  'recalled': 'was recalled', 'field-added': 'was added', 'field-removed': 'was removed', 'field-renamed': 'was renamed',
  'field-retyped': 'changed its type', 'asset-removed': 'was removed', 'deprecated': 'was deprecated', 'assertion-failed': 'failed a quality check',
  'freshness-incident': 'was out of date', 'definition-changed': 'was redefined', 'document-superseded': 'was superseded',
  'rights-revoked': 'lost its licence',
});
const GATE_WORDS = wording({ allow: 'allowed', warn: 'allowed, with a warning,', redact: 'allowed, with its reply redacted,', review: 'held', deny: 'refused' });
const OUTCOME_WORDS = wording({
  accepted: 'The decision was accepted as it is.', superseded: 'The decision was replaced by a new one.', ok: 'The approved call was made.',
  released: 'The approved call was released to the agent.', failed: 'The approved step failed.', skipped: 'The approved step was skipped.',
});
const RUN_WORDS = wording({ ok: 'It finished normally.', error: 'It ended with an error.', unknown: 'How it ended was not recorded.' });
const EFFECT_WORDS = wording({ read: 'It only reads.', reversible: 'Its effect can be undone.', irreversible: 'Its effect cannot be undone.' });
const RESULT_WORDS = wording({ error: 'It failed.', unknown: 'Its result was not recorded.' });
const VALUE_WORDS = wording({ input: 'Given', output: 'Returned', name_commitment: 'Its name', value: 'As recorded', text: 'The answer' });

const DATES = new Intl.DateTimeFormat('en-GB', { dateStyle: 'long', timeStyle: 'medium', timeZone: 'UTC' });

/** @param {unknown} time */
const dateOf = (time) => (parseTime(time) === undefined ? plain(time) : `${DATES.format(new Date(String(time)))} UTC`);

/** @param {unknown} id */
const shortOf = (id) => plain(id).split(':').at(-1)?.slice(0, 12) ?? '';

/** A name from a receipt, set apart from the page's own words. @param {unknown} name */
const named = (name) => el('b', el('bdi', plain(name) || '(name not recorded)'));

/** The name within a dataset's URN. @param {unknown} asset */
const assetName = (asset) => /^urn:li:dataset:\(urn:li:dataPlatform:[^,]*,(.*),\w+\)$/.exec(plain(asset))?.[1] ?? plain(asset);

/** @param {JsonObject} item */
const sourceName = (item) => assetName(item.urn ?? item.table ?? item.name);

/** @param {...unknown} sentences */
const note = (...sentences) => el('small', sentences.filter(Boolean).join(' '));

/** @param {string} tone @param {string} title @param {...Child} children */
const notice = (tone, title, ...children) => el(`div.banner.${tone}`, el('strong', title), ...children);

/** A heading with its content, or nothing if there is none. @param {string} title @param {...Child} children */
const topic = (title, ...children) => children.some(Boolean) && el('section', el('h3', title), ...children);

/** @param {string} tag @param {Child[]} entries */
function listOf(tag, entries) {
  const list = el(tag);
  for (const entry of entries) if (entry) list.append(entry);
  return list.childElementCount > 0 && list;
}

/** @param {Held} held @param {string} type */
const itemsOf = (held, type) => [...held.items.values()].filter((item) => item.type === type);

/** @param {string[]} names */
const distinct = (names) => [...new Set(names.filter(Boolean))].join(', ');

// Values

/** Longer values, and the messages of models, go to the end, so that the steps can be read as a story. */
const INLINE_BYTES = 400;

/** Shows all of a value, however long. @param {string} tag @param {Bytes} bytes */
function valueBox(tag, bytes) {
  const text = laxDecoder.decode(bytes);
  const isText = decodeUntilFault(bytes) === text;
  const box = el(tag, bytes.length === 0 && el('mark', 'empty'), !isText && el('mark', 'not text, shown in hex'));
  box.dir = 'auto';
  for (const [piece] of (isText ? text : toHex(bytes)).matchAll(/[^]{1,5000}/gu)) box.append(visible(piece, '\r\n\t'));
  return box;
}

/** Draws one decision. */
class DecisionView {
  /** @param {Dossier} dossier @param {Decision} decision @param {HTMLElement[]} appendix Takes the long values. */
  constructor(dossier, decision, appendix) {
    this.dossier = dossier;
    this.decision = decision;
    this.appendix = appendix;
    this.run = this.held(decision.receipt);
  }

  /** @param {string} id One that checkContents has found. */
  held(id) {
    return /** @type {Held} */ (this.dossier.receipts.get(id));
  }

  /** @param {string} kind */
  ofKind(kind) {
    return [...this.dossier.receipts.values()].filter(({ header }) => header.kind === kind);
  }

  /** @param {string} prefix */
  draw(prefix) {
    const { header, items } = this.run;
    const withheld = Number(header.size) - items.size;
    return el('article',
      el('h2', prefix, el('bdi', plain(header.agent) || 'An unnamed agent'), `, on ${dateOf(header.started)}`),
      this.standing(),
      withheld > 0 && notice('doubt', 'Details are missing', el('p', `${counted(withheld, 'part')} of this record cannot be shown, having been erased or withheld.`)),
      topic('The answer', ...this.answer()),
      topic('What it ran on', this.summary()),
      topic('What it did, in order', listOf('ol', [...items].map(([index, item]) => this.step(index, item)))),
      topic('The data that it used', this.data()),
      topic('Earlier decisions that it rests on', ...this.earlier()),
      topic('Who approved what', this.approvals() || el('p.soft', 'This dossier holds no approval or refusal by a person or a gate.')),
      topic('What was found later', this.findings()),
      topic('What the record could not see', listOf('ul', [header.gaps].flat().map((gap) => el('li', GAPS.get(plain(gap)) ?? plain(gap))))));
  }

  standing() {
    const { seal, contents } = this.dossier;
    const [tone, title, meaning] = STANDINGS.get(this.decision.standing) ?? [];
    return notice(tone, title, el('p', meaning),
      listOf('ul', (this.decision.reasons ?? []).map((reason) => el('li', `The issuer’s reason: ${plain(reason)}.`))),
      note(`This is the issuer’s signed statement, as of ${dateOf(seal.header.ended)}.`,
        contents.seen_until && `Changes to data had been assessed up to ${dateOf(contents.seen_until)}.`));
  }

  answer() {
    const [index] = [...this.run.items].find(([, item]) => item.type === 'output') ?? [];
    if (index === undefined) return [el('p.soft', 'The record has no answer.')];
    const text = this.dossier.values.get(placeOf(this.run.id, index, 'text'));
    const others = this.values(index, ['value'], 'the answer');
    if (text) return [valueBox('blockquote', text), note('The signed record proves that this was the answer, word for word.'), ...others];
    return others.length ? others : [el('p.soft', 'The answer can be proved from the record, but this dossier does not show it.')];
  }

  /** @param {number} index @param {string[]} members @param {string} of */
  values(index, members, of) {
    return members.flatMap((member) => {
      const value = this.dossier.values.get(placeOf(this.run.id, index, member));
      const label = VALUE_WORDS.get(member) ?? member;
      if (!value) return [];
      const isMessages = member !== 'name_commitment' && this.run.items.get(index)?.type === 'model';
      if (value.length <= INLINE_BYTES && !isMessages) return el('figure', el('figcaption', label), valueBox('pre', value));
      const number = this.appendix.length + 1;
      this.appendix.push(el('figure', el('figcaption', el('b', `Value ${number}. `), `${label}: ${of}, in record ${shortOf(this.run.id)}`), valueBox('pre', value)));
      return note(`${label}: see value ${number}, at the end.`);
    });
  }

  summary() {
    const { run } = this;
    const { service, environment, status, ended } = run.header;
    /** @param {string} type */
    const versions = (type) => distinct(itemsOf(run, type).map(({ name, version }) => [name, version && `version ${plain(version)}`].filter(Boolean).join(' ')));
    return facts([
      ['Agents', versions('agent')],
      ['Models', distinct(itemsOf(run, 'model').map((item) => plain(item.response_model ?? item.name)))],
      ['Prompts', versions('prompt')],
      ['Service', distinct([plain(service), plain(environment)])],
      ['On behalf of', itemsOf(run, 'subject').length > 0 && 'A person whom the record names only by a code'],
      ['Ended', `${dateOf(ended)}. ${RUN_WORDS.get(status) ?? ''}`],
      ['Record', el('code', run.id)],
    ]);
  }

  /** @param {number} index @param {JsonObject} item */
  step(index, item) {
    const words = this.stepWords(item);
    if (!words) return undefined;
    const members = ['name_commitment', 'input', 'output'];
    const values = this.values(index, members, `the ${plain(item.type)} ${plain(item.name)} at ${dateOf(item.started)}`);
    const unshown = members.filter((member) => isCommitment(item[member])).length - values.length;
    const notes = [
      RESULT_WORDS.get(item.status), EFFECT_WORDS.get(item.effect),
      item.decision && `It was ${plain(item.decision)}${item.decided_by ? ` by a ${plain(item.decided_by)}` : ''}.`,
      unshown > 0 && this.dossier.values.size > 0 && `${counted(unshown, 'value')} not shown.`,
    ];
    return el('li', ...words, notes.some(Boolean) && note(...notes), ...values);
  }

  /** @param {JsonObject} item @returns {Child[] | undefined} */
  stepWords(item) {
    switch (item.type) {
      case 'agent': return ['The agent ', named(item.name), ' began its work.'];
      case 'model': return ['It asked the model ', named(item.name), '.'];
      case 'tool': return [item.decision === 'refused' ? 'It asked to use the tool ' : 'It used the tool ', named(item.name), '.'];
      case 'retrieval': return ['It searched ', named(item.name), '.'];
      case 'evaluation': return ['It was assessed by ', named(item.name), `, with the result: ${distinct([plain(item.label), plain(item.score)]) || 'not recorded'}.`];
      case 'pause': return ['It stopped to wait for a person.'];
      default: return undefined;
    }
  }

  data() {
    const drawn = new Set();
    return listOf('ul', [...this.run.items].filter(([, item]) => item.type === 'dependency').map(([index, item]) => {
      const verb = item.via === 'tool-result' ? 'It was shown the name of '
        : wording({ 'write': 'It wrote to ', 'read-write': 'It read and changed ' }).get(item.access) ?? (item.via === 'service' ? 'It called ' : 'It read ');
      const columns = isStrings(item.columns) && `Columns: ${item.columns.join(', ')}${item.column_coverage === 'complete' ? '' : ', and perhaps others'}.`;
      const notes = [columns, item.state === 'declared' && 'This use was declared, and not seen.', item.status === 'error' && 'The attempt failed.'];
      const values = this.values(index, ['name_commitment', 'output'], sourceName(item));
      const entry = el('li', verb, named(sourceName(item)), '.', notes.some(Boolean) && note(...notes), ...values);
      const key = JSON.stringify([item.urn, entry.textContent]);
      return !drawn.has(key) && drawn.add(key) && entry;
    }));
  }

  earlier() {
    const { earlier = [], earlier_left_out: leftOut } = this.decision;
    const list = listOf('ol', earlier.map(({ receipt, link, by }) => {
      const run = this.held(receipt);
      const later = by === this.run.id ? 'this decision' : `record ${shortOf(by)}`;
      const words = LINK_WORDS.get(link) ?? 'It is linked to';
      const tools = distinct(itemsOf(run, 'tool').map(({ name }) => plain(name)));
      const data = distinct(itemsOf(run, 'dependency').map(sourceName));
      return el('li', named(run.header.agent), `, on ${dateOf(run.header.started)}`,
        note(link === 'conversation' ? words : `${words} ${later}.`, tools && `Tools: ${tools}.`, data && `Data: ${data}.`, `Record ${shortOf(receipt)}.`));
    }));
    const more = 'It may also rest on runs that are left out, because they may concern other people or are too many.';
    const showsTurns = itemsOf(this.run, 'link').some(({ via }) => via === 'earlier-turns');
    const none = showsTurns ? 'Its messages show earlier turns, of which this dossier has no record.' : 'The issuer lists none.';
    return [list, leftOut ? el('p.soft', more) : !list && el('p.soft', none)];
  }

  /** The findings about this run, each with the part of a campaign that holds it. */
  ownFindings() {
    return this.ofKind('campaign').flatMap((campaign) =>
      itemsOf(campaign, 'finding').filter(({ receipt }) => receipt === this.run.id).map((finding) => ({ campaign, finding })));
  }

  approvals() {
    const { id, header } = this.run;
    const verdicts = this.ofKind('verdict').filter((verdict) => this.decision.verdicts?.includes(verdict.id) && verdict.header.trace_id === header.trace_id);
    /** @type {Set<unknown>} */
    const held = new Set(verdicts.flatMap((verdict) => verdict.header.plan ?? []));
    const releases = this.ownFindings().map(({ finding }) => finding.accepted_in);
    const outcomes = this.ofKind('outcome').filter((outcome) =>
      held.has(outcome.header.plan) || releases.includes(outcome.id) || [outcome.header.accepts, outcome.header.supersedes].flat().includes(id));
    const cited = outcomes.flatMap((outcome) => outcome.header.approvals);
    const approvals = this.ofKind('approval').filter((approval) => held.has(approval.header.plan) || cited.includes(approval.id));
    const inLogOrder = [...this.dossier.receipts.values()];
    return listOf('ol', inLogOrder.map((each) => {
      if (verdicts.includes(each)) return this.verdict(each);
      if (approvals.includes(each)) return this.approval(each, verdicts, outcomes);
      return outcomes.includes(each) && this.outcome(each);
    }));
  }

  /** @param {Held} held */
  verdict({ id, header }) {
    const rules = isStrings(header.rules) && header.rules.length > 0 && `Rules: ${header.rules.join(', ')}.`;
    return el('li', `A gate ${GATE_WORDS.get(header.verdict) ?? plain(header.verdict)} the call of `, named(header.operation),
      header.verdict === 'review' ? ' for review.' : '.',
      note(`${dateOf(header.ended)}.`, header.shadow && 'This was only recorded, and not enforced.', rules, `Record ${shortOf(id)}.`));
  }

  /** @param {Held} held @param {Held[]} verdicts @param {Held[]} outcomes */
  approval({ id, header, entry }, verdicts, outcomes) {
    const call = verdicts.find((verdict) => verdict.header.plan === header.plan);
    const status = outcomes.find((outcome) => outcome.header.plan === header.plan)?.header.status;
    const [signer] = entry.judgement.signers;
    const attested = header.attested !== undefined;
    // A policy's name for a key outranks the name that its holder claims.
    const who = attested || signer === undefined ? header.approver : keyName(signer);
    const what = call ? ['the call of ', named(call.header.operation)] : [status === 'superseded' ? 'replacing a decision' : 'leaving a decision as it is'];
    const how = attested ? 'The issuer’s server attests that this person had signed in.'
      : signer === undefined ? 'The name is the signer’s own claim until you choose a trust policy.' : 'The name is your policy’s for the key that signed.';
    return el('li', named(who), header.decision === 'approve' ? ' approved ' : ' rejected ', ...what, ', as asked by ', named(header.requester), '.',
      note(`${dateOf(header.ended)}.`, how, `Record ${shortOf(id)}.`));
  }

  /** @param {Held} held */
  outcome({ id, header }) {
    const settled = [header.accepts, header.supersedes].flat().filter(Boolean);
    const words = OUTCOME_WORDS.get(header.status) ?? `The approved step ended as: ${plain(header.status)}.`;
    const answer = wording({ same: 'Its answer is the same.', changed: 'Its answer is different.' }).get(header.answer);
    return el('li', settled.length && !settled.includes(this.run.id) ? words.replace('The decision', 'An earlier decision') : words,
      note(`${dateOf(header.ended)}.`, header.successor && `The new decision is record ${shortOf(header.successor)}.`, answer, `Record ${shortOf(id)}.`));
  }

  findings() {
    return listOf('ul', this.ownFindings().map(({ campaign, finding }) => {
      const [origin] = isStrings(finding.chain) ? finding.chain : [];
      const source = origin && (this.dossier.receipts.has(origin) ? `It came in through record ${shortOf(origin)}, listed above.` : 'It came in through a run that is left out.');
      const opener = isObject(campaign.header.recall) && campaign.header.recall.opened_by;
      return el('li', ...causeOf(campaign.header, finding), '. ', FINDING_WORDS.get(finding.state) ?? plain(finding.state),
        note(source, finding.accepted_in && 'That has since been settled.', opener && `Recalled by ${plain(opener)}.`, `Record ${shortOf(campaign.id)}.`));
    }));
  }
}

/** @param {JsonObject} campaign @param {JsonObject} finding @returns {Child[]} */
function causeOf({ asset, recall }, { field, change }) {
  if (asset) return ['The data ', named([assetName(asset), field].filter(Boolean).join('.')), ` ${CHANGE_WORDS.get(change) ?? (recall ? 'was recalled' : 'changed')}`];
  const cause = isObject(recall) ? recall : {};
  const kind = ['model', 'prompt', 'tool', 'agent'].find((name) => cause[name]);
  if (kind) return [`The ${kind} `, named(cause[kind]), ' was recalled'];
  if (cause.instructions) return ['A set of instructions was recalled'];
  return [cause.document ? 'A document was recalled' : 'A decision was recalled'];
}

// The page

/** @param {Dossier} dossier */
function drawDossier(dossier) {
  const { contents: { decisions }, checkpoint, seal, policy, values } = dossier;
  /** @type {HTMLElement[]} */
  const appendix = [];
  const articles = decisions.map((decision, i) =>
    new DecisionView(dossier, decision, appendix).draw(decisions.length > 1 ? `${i + 1} of ${decisions.length}: ` : ''));
  return [...articles, el('footer',
    el('h2', 'How far you can rely on this'),
    el('p', 'The issuer keeps a signed record of each run of its agents. Those records are inside this file, and the page is drawn from them. ',
      values.size > 0 && 'Each value that it shows matches a fingerprint in a record. ',
      'That shows what the issuer recorded. It does not show that the agent reported everything, or that the decision was right.'),
    el('p', 'Whether a decision stands, and that nothing relevant was left out, are the issuer’s signed word. So are the times.'),
    el('p', 'A page cannot vouch for its own program. To rule out a forged one, check the file with: ', el('code', 'counterfoil-verify --trust trust.json FILE')),
    facts([
      ['Signed with', el('code', seal.header.issuer)],
      ['Log', checkpoint && `${checkpoint.origin}, with ${counted(checkpoint.size, 'record')}`],
      ['Trust policy', policy ? el('span', `${policy.name}, SHA-256 `, el('code', policy.digest)) : 'None was chosen'],
    ]),
    topic('Messages and longer values', ...appendix))];
}

/** @param {Dossier} dossier */
function drawCheck({ policy }) {
  if (policy) {
    return notice('good', 'Checked: genuine and unchanged',
      el('p', `It was signed with a key that your trust policy accepts (${policy.signers.map(keyName).join(', ')}), and nothing in it has changed since.`));
  }
  return notice('doubt', 'Not checked yet: anyone could have made this page',
    el('p', 'Its parts agree with each other. To learn who signed it, choose the issuer’s trust policy, usually trust.json. ',
      'Get that file from a source you trust, and not together with this one. Nothing leaves this device.'));
}

/** @param {unknown} error */
function drawFailure(error) {
  const { verdict, reasons } = error instanceof Refusal ? error
    : { verdict: 'invalid', reasons: [error instanceof Fault ? reasonOf(error) : { code: 'malformed-dossier' }] };
  const codes = new Map(reasons.map(({ code, detail }) => [code, detail]));
  const list = listOf('ul', [...codes].map(([code, detail]) => el('li', DOSSIER_FAULTS.get(code) ?? MEANINGS.get(code), ' ', el('code', code), detail && note(detail))));
  return verdict === 'invalid'
    ? notice('bad', 'Check failed: this file was changed or damaged', el('p', 'Nothing in it can be relied on, so nothing is shown. Ask for it again.'), list)
    : notice('bad', 'Check failed: this trust policy does not accept the dossier', el('p', 'Nothing is shown. Make sure that you chose the issuer’s current policy.'), list);
}

const PROOF = document.getElementById('proof')?.textContent ?? '';
let latestCheck = 0;

/** @param {boolean} printable */
function drawActions(printable) {
  const input = Object.assign(document.createElement('input'), { type: 'file', id: 'policy' });
  input.addEventListener('change', async () => {
    await showDossier(input.files?.[0]);
    document.getElementById('policy')?.focus();
  });
  return el('div.actions', el('label.button', 'Choose a trust policy', input), printable && button('Print', () => window.print()));
}

/** Replaces the whole body, so that nothing added to the file is shown beside the proof. @param {File} [policy] */
async function showDossier(policy) {
  const turn = ++latestCheck;
  let check, ref;
  /** @type {HTMLElement[]} */
  let parts = [];
  try {
    const dossier = await checkDossier(PROOF, policy);
    parts = drawDossier(dossier);
    check = drawCheck(dossier);
    ref = dossier.contents.ref;
  } catch (error) {
    check = drawFailure(error);
  }
  if (turn !== latestCheck) return;
  check.id = 'check';
  check.setAttribute('role', 'status');
  check.append(drawActions(parts.length > 0));
  const title = el('h1', 'What an AI agent decided, and on what basis');
  const reference = ref && el('p.soft', 'Reference: ', named(ref));
  document.body.replaceChildren(el('header', el('p.brand', 'Decision dossier'), title, reference), el('main', check, ...parts));
}

ed25519Works().then((works) => {
  if (works) return showDossier();
  return document.body.replaceChildren(notice('bad', 'This browser cannot check the dossier',
    el('p', 'Use Chrome or Edge 137, Firefox 129, Safari 17 or later, and open the dossier as a file or over HTTPS.')));
});
