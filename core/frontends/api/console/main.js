// The frame of the console: the login, the choice of a screen, and the polling.
//
// A screen has a `title` and a `view(data, name, query)`. With `load(name, query)` it has data of
// its own, which is loaded again at each poll unless the screen is `still`.

import { actions } from './actions.js';
import { basicLogin, caller, get } from './api.js';
import { cluster } from './cluster.js';
import { h, update } from './dom.js';
import { failure, failures, saga } from './failures.js';
import { findings, sentence, troubleFinding, verdict } from './findings.js';
import { flow } from './flow.js';
import { forget, live, sources } from './live.js';
import { overview } from './overview.js';
import { kafka, mqtt, mqttSession } from './protocols.js';
import { queue, queues, timers } from './queues.js';
import { stream, streams } from './streams.js';
import { button, empty, finding } from './widgets.js';

const pollInterval = 2000;

/** By the first level of the address: the screen, and that of one named thing. */
const screens = new Map(Object.entries({
  '': [overview], cluster: [cluster], flow: [flow], streams: [streams, stream], queues: [queues, queue],
  timers: [timers], failures: [failures, failure], mqtt: [mqtt, mqttSession], kafka: [kafka], saga: [null, saga],
}));

let session = null;
let loginError = null;
let place = null;
let outcome = null;
/** Rises when what is on its way is no longer wanted. */
let era = 0;
const loading = new Set();

function locate() {
  const [where, query] = location.hash.slice(2).split(/\?(.*)/s);
  const [first, name] = where.split('/').map(level => new URLSearchParams(`=${level}`).get(''));
  const screen = screens.get(first)?.[name ? 1 : 0] ?? overview;
  return { first, name, screen, query: Object.fromEntries(new URLSearchParams(query)), data: null, error: null };
}

function loginForm() {
  const onsubmit = event => {
    event.preventDefault();
    const { user, password } = event.target.elements;
    caller.authorization = basicLogin(user.value, password.value);
    greet();
  };
  if (!session?.has_users) {
    return h('div', { class: 'login' }, h('h1', null, 'Weir'), loginError ? finding({ tone: 'bad', what: loginError })
      : empty(session ? 'This node has no users yet, so it admits only a browser with a certificate.' : 'Looking…'));
  }
  return h('form', { class: 'login', onsubmit },
    h('h1', null, 'Log in to Weir'),
    h('label', null, 'User', h('input', { name: 'user', autocomplete: 'username', required: true })),
    h('label', null, 'Password', h('input', { name: 'password', type: 'password', autocomplete: 'current-password', required: true })),
    h('button', null, 'Log in'),
    h('div', { role: 'alert' }, loginError && finding({ tone: 'bad', what: loginError })));
}

function header([tone, words]) {
  const onchange = event => {
    caller.namespace = event.target.value;
    begin();
  };
  return h('header', null,
    h('a', { class: 'skip', href: '#', onclick: event => { event.preventDefault(); document.querySelector('main').focus(); } }, 'Skip to the content'),
    h('strong', null, 'Weir'),
    h('nav', null, [...screens].filter(([, [list]]) => list).map(([first, [list]]) =>
      h('a', { href: `#/${first}`, 'aria-current': first === place.first && 'page' }, list.title))),
    h('div', { class: 'who' },
      h('a', { class: `badge ${tone}`, href: '#/', role: 'status' }, words),
      session.namespaces.length > 1 && h('select', { 'aria-label': 'Namespace', onchange },
        session.namespaces.map(name => h('option', { value: name, selected: name === caller.namespace }, name))),
      h('span', { class: 'faint' }, `${session.user ? `${session.user} on ` : ''}node ${session.node}`),
      caller.authorization && button('Log out', () => location.reload())));
}

function content() {
  const { screen, name, query, data, error } = place;
  const ready = screen.load ? data : live.status && live.activity;
  return h('main', { tabindex: -1, class: live.trouble && 'stale', 'data-key': `${place.first}/${name}` },
    screen !== overview && h('h1', { 'data-key': 'title' }, name ? `${screen.title} ${name}` : screen.title),
    h('div', { role: 'alert', 'data-key': 'notices' },
      live.trouble && screen !== overview && finding(troubleFinding()),
      outcome && finding(outcome),
      error && !live.trouble && finding({ tone: 'bad', what: sentence(error.message) })),
    h('div', { 'data-key': 'view' }, ready || screen === overview ? screen.view(data, name, query) : !error && !live.trouble && empty('Looking…')));
}

function render() {
  const state = session?.admitted && verdict(findings());
  document.title = state ? `${state[1]} – Weir` : 'Weir';
  update(document.getElementById('page'), h('div', { id: 'page' }, state ? [header(state), content()] : loginForm()));
}

/** Runs one load of this name at a time. `load` gives a function that applies its result. */
async function refresh(name, load) {
  const key = `${era} ${name}`;
  if (loading.has(key)) return;
  loading.add(key);
  const began = era;
  // The status says when the node is out of reach.
  const apply = await load().catch(() => () => {});
  loading.delete(key);
  if (began !== era) return;
  apply();
  render();
}

function loadScreen() {
  const shown = place;
  if (!shown.screen.load || actions.busy) return;
  refresh(location.hash, async () => {
    const result = await shown.screen.load(shown.name, shown.query).then(data => ({ data, error: null }), error => ({ error }));
    return () => Object.assign(shown, result);
  });
}

function poll() {
  if (!session?.admitted) return;
  for (const [name, load] of Object.entries(sources)) refresh(name, load);
  if (!place.screen.still || !place.data) loadScreen();
}

function begin() {
  ++era;
  forget();
  place = locate();
  outcome = null;
  render();
  poll();
}

async function greet() {
  try {
    session = await get('session');
    loginError = null;
    caller.namespace ??= session.admitted ? (session.namespaces.includes(session.home) ? session.home : session.namespaces[0]) : null;
  } catch (error) {
    loginError = sentence(error.message);
    if (!session) setTimeout(greet, pollInterval);
  }
  begin();
  if (!session?.admitted) document.querySelector('input')?.focus();
}

caller.onRefusedLogin = () => {
  session = { admitted: false, has_users: true };
  caller.authorization = caller.namespace = null;
  render();
};

actions.onOutcome = latest => {
  outcome = latest;
  if (latest.then) location.hash = latest.then;
  else if (!actions.busy) {
    ++era;
    loadScreen();
    poll();
  }
  render();
  scrollTo(0, 0);
};

addEventListener('hashchange', () => {
  const before = place;
  place = locate();
  const same = before.screen === place.screen && before.name === place.name;
  if (same) place.data = before.data;
  if (outcome?.then !== location.hash) outcome = null;
  ++era;
  render();
  if (!same) {
    document.querySelector('main')?.focus();
    scrollTo(0, 0);
  }
  if (session?.admitted) loadScreen();
});

setInterval(poll, pollInterval);
greet();
