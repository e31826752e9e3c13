import js from '@eslint/js';
import html from 'eslint-plugin-html';
import globals from 'globals';

export default [
  { ignores: ['.cache'] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: 'error',
      'prefer-const': 'error',
      'no-eval': 'error',
      // The format is defined in terms of control characters.
      'no-control-regex': 'off',
    },
  },
  {
    files: ['*.html', 'dossier.js'],
    plugins: { html },
    languageOptions: { sourceType: 'script', globals: globals.browser },
    rules: {
      'no-restricted-properties': ['error', ...['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'write'].map((property) => ({ property }))],
      'no-restricted-globals': ['error', 'fetch', 'XMLHttpRequest', 'WebSocket', 'EventSource', 'open', 'location', 'navigator'],
    },
  },
  // The tests and the dossier use the page's globals. The type check knows them, and catches a wrong name.
  { files: ['test/*.js', 'dossier.js'], rules: { 'no-undef': 'off' } },
  { files: ['test/summary.js'], languageOptions: { sourceType: 'script' } },
];
