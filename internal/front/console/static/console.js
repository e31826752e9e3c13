// What makes the pages quicker to use. Each of them works without it.
'use strict';

/**
 * Asks for a page, and returns its main part. That is null if it led to another, as to sign in.
 * @param {string} address
 * @param {AbortSignal} [signal]
 * @returns {Promise<HTMLElement | null>}
 */
async function fetchMain(address, signal) {
  const response = await fetch(address, { signal });
  if (response.redirected) return null;
  return new DOMParser().parseFromString(await response.text(), 'text/html').querySelector('main');
}

/**
 * Reports whether someone has begun to fill in a form in an element.
 * @param {HTMLElement} element
 * @returns {boolean}
 */
function isInUse(element) {
  return 'edited' in element.dataset || element.querySelector(':is(input, select, textarea):focus') !== null || String(getSelection()) !== '';
}

/** Keeps a page up to date for as long as it says that it is counting or waiting. */
async function refresh() {
  const main = document.querySelector('main');
  if (!main?.dataset.refresh) return;
  // The server gives up a count that no page asks about.
  if (!document.hidden || main.dataset.refresh === 'counting') {
    // A server that is down is asked again at the next turn.
    const next = await fetchMain(location.href).catch(() => null);
    // Mere progress is not worth the place of someone who is on the keyboard.
    const minor = next?.dataset.refresh === 'watching' || (next?.dataset.refresh && main.querySelector(':focus'));
    if (next && !minor && (main.dataset.refresh === 'watching' || !isInUse(main))) main.replaceWith(next);
  }
  setTimeout(refresh, 1500);
}

/**
 * Makes one line of the suggestions.
 * @param {string} address
 * @param {string} title
 * @param {string} detail
 * @returns {HTMLLIElement}
 */
function suggestion(address, title, detail) {
  const link = Object.assign(document.createElement('a'), { href: address, textContent: title });
  link.append(Object.assign(document.createElement('small'), { textContent: detail }));
  const line = document.createElement('li');
  line.append(link);
  return line;
}

/**
 * Shows the first results of the search page while someone types.
 * @param {HTMLInputElement} input
 * @param {HTMLElement} list
 */
function suggest(input, list) {
  let asking = new AbortController();
  let timer = 0;
  const ask = async () => {
    const address = `/search?${new URLSearchParams({ q: input.value })}`;
    const main = await fetchMain(address, asking.signal).catch(() => null);
    if (!main) return;
    const lines = [...main.querySelectorAll('section')].flatMap((section) => {
      const matched = section.querySelector('[data-matched]')?.textContent ?? '';
      return [...section.querySelectorAll('a.lead')].slice(0, 4).map((link) => suggestion(link.getAttribute('href') ?? '', link.textContent ?? '', matched));
    });
    list.replaceChildren(...lines.slice(0, 9), suggestion(address, 'All results', main.dataset.refresh ? 'Still counting' : ''));
    list.hidden = document.activeElement !== input;
  };
  input.addEventListener('input', () => {
    asking.abort();
    asking = new AbortController();
    clearTimeout(timer);
    if (input.value.trim().length < 2) list.hidden = true;
    else timer = window.setTimeout(ask, 150);
  });
  input.form?.addEventListener('keydown', (event) => {
    const stops = [input, ...list.querySelectorAll('a')];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && !list.hidden) {
      event.preventDefault();
      stops.at((stops.findIndex((stop) => stop === document.activeElement) + step) % stops.length)?.focus();
    } else if (event.key === 'Escape') {
      list.hidden = true;
      input.focus();
    }
  });
  // Some browsers do not focus a link that is clicked, so the list would go before the click.
  list.addEventListener('mousedown', (event) => event.preventDefault());
  input.form?.addEventListener('focusout', (event) => {
    if (!(event.relatedTarget instanceof Node && input.form?.contains(event.relatedTarget))) list.hidden = true;
  });
}

/**
 * Returns the bar of a chart that sets a window, if an event happened on one.
 * @param {Event} event
 * @returns {SVGElement | null}
 */
function barAt(event) {
  return event.target instanceof Element ? event.target.closest('.chart.picks a') : null;
}

/**
 * Sets a form's window to the bars between two, in either order, and returns the form.
 * @param {SVGElement} one
 * @param {SVGElement} other
 * @returns {HTMLFormElement | null}
 */
function chooseWindow(one, other) {
  const form = one.closest('form');
  const bars = /** @type {SVGElement[]} */ ([...(one.parentElement?.querySelectorAll(':scope > a') ?? [])]);
  const [first, last] = [bars.indexOf(one), bars.indexOf(other)].sort((a, b) => a - b);
  bars.forEach((bar, i) => bar.classList.toggle('chosen', i >= first && i <= last));
  for (const [name, value] of [['start', bars[first].dataset.from], ['end', bars[last].dataset.until]]) {
    const field = form?.querySelector(`[name=${name}]`);
    if (field instanceof HTMLInputElement) field.value = value ?? '';
  }
  return form;
}

/** Lets a window be dragged out on a chart. The form is sent, so that what is ticked in it counts. */
function pickWindows() {
  /** @type {SVGElement | null} */
  let anchor = null;
  document.addEventListener('mousedown', (event) => {
    anchor = event.button === 0 ? barAt(event) : null;
    if (!anchor) return;
    event.preventDefault();
    chooseWindow(anchor, anchor);
  });
  document.addEventListener('mouseover', (event) => {
    const bar = barAt(event);
    if (anchor && bar) chooseWindow(anchor, bar);
  });
  document.addEventListener('mouseup', () => {
    anchor?.closest('form')?.requestSubmit();
    anchor = null;
  });
  document.addEventListener('click', (event) => {
    const bar = barAt(event);
    if (!bar) return;
    event.preventDefault();
    if (event.detail === 0) chooseWindow(bar, bar)?.requestSubmit(); // It came from the keyboard.
  });
}

/** Has the button that accepts decisions say how many rows are ticked. */
function countTicked() {
  const button = document.getElementById('propose');
  if (!button) return;
  button.dataset.all ??= button.textContent ?? '';
  const ticked = document.querySelectorAll('[form=accept]:checked').length;
  button.textContent = ticked ? `Propose to accept the ${ticked} ticked` : button.dataset.all;
}

const search = document.getElementById('find');
const suggestions = document.getElementById('suggestions');
if (search instanceof HTMLInputElement && suggestions) {
  suggest(search, suggestions);
  document.addEventListener('keydown', (event) => {
    const typing = event.target instanceof Element && event.target.matches('input:not([type=checkbox]), textarea, select');
    if (event.key !== '/' || typing || event.metaKey || (event.ctrlKey && !event.altKey)) return;
    event.preventDefault();
    search.focus();
    search.select();
  });
}

document.addEventListener('input', (event) => {
  if (!(event.target instanceof Element)) return;
  event.target.closest('main')?.setAttribute('data-edited', '');
  // A preview is of the form as it was, so it must not be opened once the form says otherwise.
  if (event.target.closest('form#cause')) document.getElementById('open')?.setAttribute('hidden', '');
  countTicked();
});
addEventListener('pageshow', countTicked);
pickWindows();
setTimeout(refresh, 700);
