// Draws the page around the decisions, and starts the check.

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
