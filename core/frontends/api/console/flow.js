// How topics flow to destinations, and on to consumers and workers.

import { path } from './api.js';
import { h } from './dom.js';
import { latest, live, rates } from './live.js';
import { counted, empty, narrowed, number } from './widgets.js';

const box = { width: 250, height: 44, pitch: 54, gap: 90, top: 30 };
const mostDestinations = 60;

const left = column => 10 + column * (box.width + box.gap);
const top = row => box.top + row * box.pitch;
const shortened = text => ([...text].length > 30 ? `${[...text].slice(0, 29).join('')}…` : text);

function node(column, row, { name, note, tone }) {
  return h('g', { class: tone, transform: `translate(${left(column)} ${top(row)})`, 'aria-label': `${name}: ${note}` },
    h('rect', { width: box.width, height: box.height, rx: 7 }),
    h('text', { x: 10, y: 18 }, shortened(name)),
    h('text', { x: 10, y: 35, class: 'faint' }, note));
}

function edge(column, from, to, moving) {
  const [x, y, end] = [left(column) + box.width, top(from) + box.height / 2, top(to) + box.height / 2];
  const middle = x + box.gap / 2;
  return h('path', { class: moving && 'moving', d: `M${x} ${y}C${middle} ${y} ${middle} ${end} ${x + box.gap} ${end}m-7 -5l7 5l-7 5` });
}

function destinations({ streams, queues }) {
  const ofStream = stream => ({
    ...stream, kind: 'stream',
    readers: stream.consumers.map(each => ({
      name: each.name, note: `${number(each.lag)} behind, ${counted(each.trackers, 'tracker')}`,
      tone: each.lag > 0 && each.trackers === 0 && each.application && 'warn',
    })),
  });
  const ofQueue = queue => ({
    ...queue, kind: 'queue',
    readers: [{ name: 'Workers', note: `${number(queue.counts?.ready)} waiting, ${number(queue.counts?.leased)} in hand` }],
  });
  return [...streams.map(ofStream), ...queues.map(ofQueue)];
}

function diagram(all) {
  const parts = ['Topics', 'Streams and queues', 'Consumers and workers'].map((title, column) =>
    h('text', { x: left(column), y: 16, class: 'faint' }, title));
  const filterRows = new Map();
  let row = 0;
  for (const each of all) {
    const rate = latest(rates(`stored ${each.name}`));
    let free = row;
    for (const filter of each.bindings) {
      if (!filterRows.has(filter)) {
        parts.push(node(0, free, { name: filter, note: filter.startsWith('$dead/') ? 'dead letters' : 'filter' }));
        filterRows.set(filter, free++);
      }
      parts.push(edge(0, filterRows.get(filter), row, rate > 0));
    }
    // A link in a picture is not an HTML element.
    const anchor = document.createElementNS('http://www.w3.org/2000/svg', 'a');
    anchor.setAttribute('href', path`#/${each.kind}s/${each.name}`);
    anchor.append(node(1, row, { name: each.name, note: `${each.kind}, ${number(rate)} a second` }));
    parts.push(anchor, each.readers.map((reader, place) => [edge(1, row, row + place, rate > 0), node(2, row + place, reader)]));
    row = Math.max(free, row + Math.max(1, each.readers.length));
  }
  return h('div', { class: 'scroll', tabindex: 0 }, h('svg', { class: 'flow', width: left(2) + box.width + 10, height: top(row) }, parts));
}

export const flow = {
  title: 'Flow',
  view(_, __, query) {
    const [form, shown] = narrowed(destinations(live.activity), query);
    return [
      form,
      shown.length ? diagram(shown.slice(0, mostDestinations)) : empty('There is no stream or queue to draw.'),
      shown.length > mostDestinations && h('p', { class: 'faint' }, `These are the first ${mostDestinations} of ${number(shown.length)}.`),
    ];
  },
};
