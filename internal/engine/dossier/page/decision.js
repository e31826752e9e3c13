// Draws one decision of a dossier that has passed the checks.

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
