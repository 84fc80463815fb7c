// Handlers' failures, and the sagas that they belong to.

import { action, agrees } from './actions.js';
import { call, get, path } from './api.js';
import { h } from './dom.js';
import { badge, counted, facts, finding, headerOf, link, payload, queryForm, section, table, time } from './widgets.js';

const mostSteps = 300;

const state = each => (each.retried ? badge('good', 'retried') : badge('warn', 'not retried'));

export const failures = {
  title: 'Failures',
  load: (_, query) => get('errors', { consumer: query.consumer, count: 200 }),
  view: ({ errors }, _, query) => [
    (errors.length > 15 || query.consumer) && queryForm(query, { consumer: 'Only this consumer\'s' }),
    table([...errors].reverse(), each => each.id, {
      Failure: each => link(path`#/failures/${each.id}`, each.id),
      When: each => time(each.timestamp),
      Handler: each => [each.handler, h('div', { class: 'faint' }, each.type)],
      Reason: each => h('pre', null, each.reason.slice(0, 300)),
      State: state,
    }, 'No handler has failed.'),
  ],
};

/** Each message is a box, joined by a line to the one that caused it. */
function diagram({ steps, warnings }, marked) {
  const lists = [h('ul', { class: 'saga' })];
  const began = Date.parse(steps[0].timestamp);
  for (const step of steps.slice(0, mostSteps)) {
    const type = headerOf(step, 'weir-type') ?? step.topic;
    const effects = h('ul');
    lists[step.depth].append(h('li', { 'data-key': step.place },
      h('div', { class: `step ${step.topic === '$error' ? 'bad' : step.place === marked ? 'warn' : ''}` },
        h('strong', null, type === 'weir.Retry' ? `Retry of ${headerOf(step, 'weir-retry-type')}` : type),
        h('span', { class: 'faint' }, ` ${step.place}, after ${(Date.parse(step.timestamp) - began) / 1000} s`),
        payload(step)),
      effects));
    lists[step.depth + 1] = effects;
  }
  return [
    warnings?.map(what => finding({ tone: 'note', what })),
    h('div', { class: 'scroll', tabindex: 0 }, lists[0]),
    steps.length > mostSteps && h('p', { class: 'faint' }, `These are the first ${mostSteps} of ${counted(steps.length, 'step')}.`),
  ];
}

async function retry(report) {
  const repeats = report.sent && await agrees('Repeat what it has sent?',
    `${report.handler} had sent something before it failed, and a retry sends that again. The saga shows what.`, 'Retry anyway');
  if (report.sent && !repeats) return 'Nothing has been retried.';
  const done = await call('POST', path`errors/${report.id}/retry`, { repeat_effects: repeats });
  return done.replayed ? `It had been retried already, as ${done.retry}.` : `The handler gets the message again, as ${done.retry}.`;
}

export const failure = {
  title: 'Failure',
  still: true,
  async load(id) {
    const [report, trace] = await Promise.all([get(path`errors/${id}`), get(path`trace/${id}`, {}, 5000).catch(() => null)]);
    return { report, trace };
  },
  view: ({ report, trace }) => [
    facts({ When: time(report.timestamp), Consumer: report.consumer, Handler: report.handler, Message: `${report.type} at ${report.message}`, State: state(report) }),
    h('div', { class: 'finding bad' }, h('pre', null, report.reason)),
    h('div', { class: 'row' },
      !report.retried && action({
        verb: 'Retry', question: `Retry ${report.message}?`, harmless: true, perform: () => retry(report),
        consequence: `Only ${report.handler} gets the message again.`,
      }),
      h('button', { onclick: () => dispatchEvent(new Event('hashchange')) }, 'Look again')),
    section('Its saga', trace ? diagram(trace, report.message)
      : h('p', { class: 'empty' }, 'It could not be read at once. ', link(path`#/saga/${report.id}`, 'Wait for it'))),
  ],
};

export const saga = {
  title: 'The saga of',
  still: true,
  load: place => get(path`trace/${place}`, {}, 600_000),
  view: diagram,
};
