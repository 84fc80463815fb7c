// What the console knows of the cluster, and what it has seen happen since the page was opened.

import { get } from './api.js';

const keptSamples = 300;
const keptEvents = 100;

export const live = {};

export function forget() {
  Object.assign(live, { status: null, activity: null, failures: [], trouble: null, heard: null, samples: [], events: [] });
}

const sum = numbers => numbers.reduce((total, each) => total + (each ?? 0), 0);

function sampleOf({ streams, queues }) {
  const values = new Map();
  for (const stream of streams) {
    values.set(`stored ${stream.name}`, stream.stored);
    if (stream.stored === null) values.set(`lag ${stream.name}`, null);
    for (const consumer of stream.consumers) values.set(`lag ${stream.name} ${consumer.name}`, consumer.lag);
  }
  for (const { name, counts } of queues) {
    values.set(`stored ${name}`, counts && sum(Object.values(counts)));
    values.set(`ready ${name}`, counts?.ready ?? null);
    values.set(`done ${name}`, counts?.acknowledged ?? null);
  }
  return { time: Date.now(), values };
}

/** The points of a key, such as "ready jobs", as [time, value]. A value that was unknown is null. */
export const levels = key => live.samples.map(({ time, values }) => [time, values.get(key) ?? null]);

/** Likewise for its growth in a second. */
export function rates(key) {
  const points = levels(key);
  return points.slice(1).map(([time, value], place) => {
    const [then, before] = points[place];
    return [time, value === null || before === null ? null : Math.max(0, value - before) * 1000 / (time - then)];
  });
}

export const latest = points => points.at(-1)?.[1] ?? null;

/** Adds up the `levels` or `rates` of all keys of one kind. A sum with an unknown part is unknown. */
export function total(series, kind) {
  const ofKind = key => key.startsWith(`${kind} `);
  const all = [...new Set(live.samples.flatMap(({ values }) => [...values.keys()].filter(ofKind)))].map(series);
  const gaps = new Set(live.samples.filter(({ values }) => [...values].some(([key, value]) => ofKind(key) && value === null)).map(each => each.time));
  return series('').map(([time], place) => [time, gaps.has(time) ? null : sum(all.map(points => points[place][1]))]);
}

export const partitionName = each => `${each.name}/${each.partition}`;

function changes(before, now) {
  const found = [];
  for (const node of now.nodes) {
    const old = before.nodes.find(each => each.id === node.id);
    if (!old) found.push(`Node ${node.id} has been added.`);
    else if (old.reachable !== node.reachable) found.push(`Node ${node.id} is ${node.reachable ? 'back' : 'down'}.`);
    else if (old.state !== node.state) found.push(`Node ${node.id} is ${node.state}.`);
  }
  for (const old of before.nodes) {
    if (!now.nodes.some(each => each.id === old.id)) found.push(`Node ${old.id} has been removed.`);
  }
  const earlier = new Map(before.partitions.map(each => [partitionName(each), each]));
  const led = new Map();
  for (const each of now.partitions) {
    const name = partitionName(each);
    const old = earlier.get(name);
    if (!old) continue;
    if (old.epoch !== each.epoch) found.push(`${name} has moved to nodes ${each.replicas.join(', ')}.`);
    else if (each.handoff && !old.handoff) found.push(`${name} is moving to nodes ${each.handoff.to.join(', ')}.`);
    if (old.leader !== each.leader) led.set(each.leader, [...led.get(each.leader) ?? [], name]);
  }
  for (const [leader, names] of led) {
    found.push(`${leader ? `Node ${leader} now leads` : 'No node leads'} ${someOf(names)}.`);
  }
  return found;
}

export function someOf(names) {
  return names.slice(0, 3).join(', ') + (names.length > 3 ? ` and ${names.length - 3} more` : '');
}

/** Each of these gives a function that applies what it has learned. */
export const sources = {
  async status() {
    const status = await get('status', {}, 15_000).catch(error => error);
    return () => {
      live.trouble = status instanceof Error ? status : null;
      if (live.trouble) return;
      const time = Date.now();
      if (live.status) live.events.unshift(...changes(live.status, status).map(text => ({ time, text })));
      live.events.splice(keptEvents);
      Object.assign(live, { status, heard: time });
    };
  },

  async activity() {
    const activity = await get('activity', {}, 15_000);
    return () => {
      live.activity = activity;
      live.samples = [...live.samples.slice(1 - keptSamples), sampleOf(activity)];
    };
  },

  async failures() {
    const any = live.activity?.streams.some(each => each.name === '$error' && each.kept > 0);
    const errors = any ? (await get('errors')).errors : [];
    return () => { live.failures = errors; };
  },
};
