import { action } from './actions.js';
import { call, get, path } from './api.js';
import { h } from './dom.js';
import { latest, levels, live, rates } from './live.js';
import { counted, facts, link, messageTable, narrowed, number, plots, queryForm, section, table, withQuery } from './widgets.js';

const pageSize = 50;

export const streams = {
  title: 'Streams',
  view(_, __, query) {
    const [form, shown] = narrowed(live.activity.streams, query);
    return [form, table(shown, each => each.name, {
      Stream: each => link(path`#/streams/${each.name}`, each.name),
      Topics: each => each.bindings.join(', '),
      'Partitions#': each => each.partitions,
      'Messages#': each => number(each.kept),
      'A second#': each => number(latest(rates(`stored ${each.name}`))),
      'Consumers#': each => number(each.stored === null ? null : each.consumers.length),
      'Most lag#': each => number(each.consumers.length && each.stored !== null ? Math.max(...each.consumers.map(consumer => consumer.lag)) : null),
    }, 'There are no streams.')];
  },
};

function consumerTable(name, consumers) {
  return table(consumers, each => each.name, {
    Consumer: each => each.name,
    Application: each => each.application,
    'Trackers#': each => each.trackers,
    'Lag#': each => number(each.lag),
    Action: each => each.trackers === 0 && action({
      verb: 'Delete', question: `Delete the consumer ${each.name}?`,
      consequence: `Its positions are lost. It has ${counted(each.lag, 'message')} still to handle.`,
      perform: () => call('DELETE', path`streams/${name}/consumers/${each.name}`).then(() => `The consumer ${each.name} has been deleted.`),
    }),
  }, 'It has no consumers.');
}

const readsOn = query => query.from || query.contains || query.filter;

export const stream = {
  title: 'Stream',
  still: true,
  async load(name, query) {
    const info = await get(path`streams/${name}`);
    const partitions = query.partition ? 1 : info.partitions.length;
    const last = Math.ceil(pageSize / partitions);
    const page = await get(path`streams/${name}/messages`, readsOn(query)
      ? { ...query, count: pageSize }
      : { ...query, from: `-${last}`, count: last * partitions });
    const ends = new Map(info.partitions.map(each => [each.partition, each.next]));
    const more = page.next.split('_').slice(1).map(each => each.split('.').map(Number)).some(([partition, offset]) => offset < ends.get(partition));
    if (!readsOn(query)) page.messages.sort((one, other) => other.timestamp.localeCompare(one.timestamp) || other.offset - one.offset);
    return { info, page, more };
  },
  view({ info, page, more }, name, query) {
    const now = live.activity?.streams.find(each => each.name === name);
    const slowest = [...now?.consumers ?? []].sort((one, other) => other.lag - one.lag).slice(0, 7).sort((one, other) => one.name.localeCompare(other.name));
    const sagaLink = each => link(path`#/saga/${`${name}${each.partition ? `/${each.partition}` : ''}:${each.offset}`}`, 'Follow');
    return [
      facts({ Topics: info.bindings.join(', '), Partitions: info.partitions.length, Replicas: info.replicas,
              Messages: number(now?.kept), Retention: info.retention ?? 'for ever' }),
      plots({ 'Stored a second': rates(`stored ${name}`),
              ...Object.fromEntries(slowest.map(each => [`Lag of ${each.name}`, levels(`lag ${name} ${each.name}`)])) }),
      section('Consumers', consumerTable(name, now?.consumers ?? [])),
      section('Messages',
        queryForm(query, { contains: 'Contains', filter: 'Topic filter', from: 'From: start, an offset or a time', partition: 'Partition' }, 'Show'),
        h('p', { class: 'faint' }, readsOn(query) ? 'The oldest first.' : 'The latest when this was last shown, the newest first.'),
        messageTable(page.messages, more ? 'None so far. There is more to search.' : 'There are none.', name.startsWith('$') ? { Saga: sagaLink } : {}),
        h('div', { class: 'row' }, readsOn(query) && [more && link(withQuery({ ...query, from: page.next }), 'Go on'), link(withQuery({}), 'The latest')])),
      section('Change', action({
        verb: 'Delete the stream', question: `Delete the stream ${name}?`, then: '#/streams',
        consequence: `Its ${counted(now?.kept, 'message')} and its consumers are lost for good.`,
        perform: () => call('DELETE', path`streams/${name}`).then(() => `The stream ${name} has been deleted.`),
      })),
    ];
  },
};
