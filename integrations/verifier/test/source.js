// Loads the scripts of verifier.html, exactly as the page has them.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { runInThisContext } from 'node:vm';

export const pagePath = fileURLToPath(new URL('../verifier.html', import.meta.url));

/**
 * The page with everything but its scripts blanked, so that line numbers stay true.
 * @param {(id: string) => boolean} wanted
 */
export function scripts(wanted) {
  return readFileSync(pagePath, 'utf8').replace(/<script id="([^"]+)">(.*?)<\/script>|[^\n]/gs,
    (all, id, code) => (id && wanted(id) ? code : all.replace(/[^\n]/g, '')));
}

// Only the scripts whose id starts with "page" need a document.
runInThisContext(scripts((id) => !id.startsWith('page')), { filename: pagePath });
runInThisContext(readFileSync(new URL('summary.js', import.meta.url), 'utf8'));
