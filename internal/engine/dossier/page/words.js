// The page's words for what receipts state, and the small elements that hold them.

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
