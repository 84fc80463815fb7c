// Work that waits: queues and timers.

import { action } from './actions.js';
import { call, get, path } from './api.js';
import { h } from './dom.js';
import { latest, levels, live, rates } from './live.js';
import { badge, bytesOf, counted, facts, finding, link, messageColumns, messageTable, narrowed, nextPage, number, plots, section, table, time } from './widgets.js';

export const queues = {
  title: 'Queues',
  view(_, __, query) {
    const [form, shown] = narrowed(live.activity.queues, query);
    return [form, table(shown, each => each.name, {
      Queue: each => link(path`#/queues/${each.name}`, each.name),
      Topics: each => each.bindings.join(', '),
      'Waiting#': each => number(each.counts?.ready),
      'In hand#': each => number(each.counts?.leased),
      'Delayed#': each => number(each.counts?.delayed),
      'Dead letters#': each => (each.counts?.parked ? badge('warn', number(each.counts.parked)) : number(each.counts?.parked)),
      'Done a second#': each => number(latest(rates(`done ${each.name}`))),
    }, 'There are no queues.')];
  },
};

export const queue = {
  title: 'Queue',
  async load(name) {
    const peek = parked => get(path`queues/${name}/messages`, { count: 20, parked }).then(page => page.messages);
    const info = await get(path`queues/${name}`);
    const [waiting, parked] = await Promise.all([peek(false), peek(true)]);
    return { info, waiting, parked };
  },
  view({ info, waiting, parked }, name) {
    const counts = info.counts ?? {};
    const tries = { 'Tries#': each => each.deliveries };
    return [
      facts({ Topics: info.bindings.join(', '), Waiting: number(counts.ready), 'In hand': number(counts.leased), Delayed: number(counts.delayed),
              Acknowledged: number(counts.acknowledged), 'Ack timeout': info.ack_timeout, 'Most tries': info.max_deliveries ?? 'no limit' }),
      plots({ Waiting: levels(`ready ${name}`), 'Stored a second': rates(`stored ${name}`), 'Acknowledged a second': rates(`done ${name}`) }),
      section('Dead letters',
        messageTable(parked, counts.dead_lettered ? `None is parked here. ${counted(counts.dead_lettered, 'dead letter')} went to where $dead/${name} is stored.` : 'There are none.', tries),
        h('div', { class: 'row' }, (counts.parked > 0 || counts.dead_lettered > 0) && action({
          verb: 'Redrive', question: `Redrive the dead letters of ${name}?`, harmless: true,
          consequence: 'They go back into the queue, and its workers get them again.',
          perform: () => call('POST', path`queues/${name}/redrive`).then(done =>
            [`Redriven: ${counted(done.redriven, 'message')}.`, ...done.warnings ?? []].join(' ')),
        }))),
      section('Next to be delivered', messageTable(waiting, 'No message is waiting.', tries)),
      section('Change', h('div', { class: 'row' },
        action({
          verb: 'Purge', question: `Purge the queue ${name}?`,
          consequence: `Every message that no worker holds is lost for good: now ${number(counts.ready + counts.delayed + counts.parked)}.`,
          perform: () => call('POST', path`queues/${name}/purge`).then(done => `Purged: ${counted(done.purged, 'message')}.`),
        }),
        action({
          verb: 'Delete the queue', question: `Delete the queue ${name}?`, then: '#/queues',
          consequence: 'All its messages are lost for good.',
          perform: () => call('DELETE', path`queues/${name}`).then(() => `The queue ${name} has been deleted.`),
        }))),
    ];
  },
};

export const timers = {
  title: 'Timers',
  load: (_, query) => get('timers', { from: query.from }),
  view: (page, _, query) => [
    h('div', null, page.undelivered > 0 && finding({
      tone: 'warn', what: `${counted(page.undelivered, 'message')} of timers that have fired are still on their way.`,
      todo: 'If this lasts, look for a full queue or a partition without a leader.',
    })),
    table(page.timers, each => bytesOf(each, 'timer'), {
      Due: each => [time(each.due), each.cron && h('div', { class: 'faint' }, `${each.cron} in ${each.zone}`)],
      Timer: each => bytesOf(each, 'timer'),
      ...messageColumns,
      Action: each => each.timer && action({
        verb: 'Cancel', question: `Cancel the timer ${each.timer}?`, consequence: 'Its message is never published.',
        perform: () => call('DELETE', path`timers/${each.timer}`).then(() => `The timer ${each.timer} has been cancelled.`),
      }),
    }, 'No timer is pending.', Infinity),
    nextPage(query, page.next),
  ],
};
