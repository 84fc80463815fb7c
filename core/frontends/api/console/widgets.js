// The parts that screens are made of.

import { h } from './dom.js';

export const number = value => value == null ? '–' : value.toLocaleString('en', { maximumFractionDigits: value < 10 ? 1 : 0 });
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
export const badge = (tone, text) => h('span', { class: `badge ${tone}` }, text);
export const link = (href, text) => h('a', { href }, text);
export const empty = text => h('p', { class: 'empty' }, text);
export const section = (title, ...content) => h('section', { 'data-key': title }, h('h2', null, title), content);
export const button = (text, onclick, danger = false) => h('button', { type: 'button', class: danger && 'danger', onclick }, text);

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${number(bytes / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

export function time(when) {
  const date = new Date(when);
  const today = date.toDateString() === new Date().toDateString();
  return h('time', { title: date.toISOString() }, today ? date.toLocaleTimeString() : date.toLocaleString());
}

export const facts = pairs => h('dl', { class: 'facts' },
  Object.entries(pairs).map(([name, value]) => h('div', null, h('dt', null, name), h('dd', null, value))));

export const finding = ({ tone, what, todo, link: target }) => h('div', { class: `finding ${tone}` },
  h('strong', null, what), target && [' ', link(target, 'Show')], todo && h('p', null, 'What to do: ', todo));

/** `columns` maps each heading to a function of a row. A heading that ends in # is of numbers. */
export function table(rows, keyOf, columns, ifEmpty, mostRows = 200) {
  if (!rows.length) return empty(ifEmpty);
  const cells = (tag, content) => Object.entries(columns).map(([heading, cell]) =>
    h(tag, { class: heading.endsWith('#') && 'number' }, content(heading.replace(/#$/, ''), cell)));
  return [
    h('div', { class: 'scroll', tabindex: 0 }, h('table', null,
      h('thead', null, h('tr', null, cells('th', heading => heading))),
      h('tbody', null, rows.slice(0, mostRows).map(row =>
        h('tr', { 'data-key': `row ${keyOf(row)}` }, cells('td', (_, cell) => cell(row))))))),
    rows.length > mostRows && h('p', { class: 'faint' }, `These are the first ${mostRows} of ${number(rows.length)}.`),
  ];
}

/** Goes to this screen with another query. */
export function withQuery(query) {
  const given = Object.entries(query).filter(([, value]) => value);
  return `${location.hash.split('?')[0]}?${new URLSearchParams(given)}`;
}

/** A form whose fields become the screen's query. `labels` maps each field's name to its label. */
export function queryForm(query, labels, verb = 'Find') {
  const onsubmit = event => {
    event.preventDefault();
    const target = withQuery(Object.fromEntries(new FormData(event.target)));
    if (target === location.hash) dispatchEvent(new Event('hashchange'));
    else location.hash = target;
  };
  return h('form', { class: 'row', 'data-key': 'query', onsubmit },
    Object.entries(labels).map(([name, label]) => h('label', null, label, h('input', { name, value: query[name] }))),
    h('button', null, verb));
}

/** The rows whose name has the query's text, and a form for that text if there are many. */
export function narrowed(rows, query, nameOf = row => row.name) {
  const form = (rows.length > 15 || query.name) && queryForm(query, { name: 'Name contains' });
  return [form, rows.filter(row => nameOf(row).includes(query.name ?? ''))];
}

/** `points` are [time, value], where a null leaves a gap. */
export function plot(title, points) {
  const most = Math.max(1, ...points.map(([, value]) => value ?? 0));
  const end = points.at(-1)?.[0] ?? 0;
  const span = Math.max(60_000, end - (points[0]?.[0] ?? 0));
  const line = points.map(([at, value], place) => value === null ? ''
    : `${points[place - 1]?.[1] == null ? 'M' : 'L'}${(100 - (end - at) / span * 100).toFixed(2)} ${(100 - value / most * 100).toFixed(1)}h0`);
  const now = number(points.at(-1)?.[1]);
  return h('figure', null,
    h('figcaption', null, h('span', null, title), h('strong', null, now)),
    h('div', { class: 'axis' }, number(most)),
    h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': `${title}: ${now} now` },
      h('path', { d: line.join('') })),
    h('div', { class: 'axis' }, h('span', null, `${Math.round(span / 60_000)} min ago`), h('span', null, 'now')));
}

export const plots = all => h('div', { class: 'plots' }, Object.entries(all).map(([title, points]) => plot(title, points)));

/** Lays JSON out without parsing its numbers, which could round them. Other text stays as it is. */
function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const line = step => '\n' + '  '.repeat(Math.min(20, depth += step));
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, token =>
    ({ '{': () => '{' + line(1), '[': () => '[' + line(1), '}': () => line(-1) + '}', ']': () => line(-1) + ']',
       ',': () => ',' + line(0), ':': () => ': ' })[token]?.() ?? token.trim());
}

/** A field that the API gives as NAME or as NAME_base64. */
export const bytesOf = (object, name) => object[name] ?? (object[`${name}_base64`] && `base64:${object[`${name}_base64`]}`);
export const headerOf = (message, name) => message.headers.find(each => each.name === name)?.value;

export function payload(message) {
  const mostShown = 100_000;
  const whole = bytesOf(message, 'payload') ?? '';
  const text = whole.length > mostShown ? `${whole.slice(0, mostShown)}… and ${number(whole.length - mostShown)} more characters` : whole;
  const notes = [['id', bytesOf(message, 'id')], ...message.headers.map(each => [bytesOf(each, 'name'), bytesOf(each, 'value') ?? ''])];
  return h('details', null,
    h('summary', null, h('code', null, text.length > 90 ? `${text.slice(0, 90)}…` : text || '(no payload)')),
    h('pre', null, indented(text)),
    h('pre', { class: 'faint' }, notes.filter(([, value]) => value != null).map(pair => pair.join(': ')).join('\n')));
}

export const messageColumns = {
  Topic: each => [each.topic, h('div', { class: 'faint' }, headerOf(each, 'weir-type'))],
  Key: each => bytesOf(each, 'key'),
  Payload: payload,
};

export const messageTable = (messages, ifEmpty, more = {}) => table(messages, each => `${each.partition}:${each.offset}`, {
  Stored: each => time(each.timestamp),
  'Partition#': each => each.partition,
  'Offset#': each => each.offset,
  ...messageColumns,
  ...more,
}, ifEmpty);

export const nextPage = (query, next) => h('div', { class: 'row' },
  query.from && link(withQuery({ ...query, from: null }), 'First page'),
  next && link(withQuery({ ...query, from: next }), 'Next page'));
