// MQTT's sessions and Kafka's groups.

import { action } from './actions.js';
import { call, get, path } from './api.js';
import { h } from './dom.js';
import { badge, counted, facts, link, nextPage, number, queryForm, section, table } from './widgets.js';

const presence = each => (each.node ? badge('good', `on node ${each.node}`) : badge('', `away for ${number(each.away_seconds)} s`));

export const mqtt = {
  title: 'MQTT',
  async load(_, query) {
    const [store, page] = await Promise.all([get('mqtt'), get('mqtt/sessions', { prefix: query.prefix, from: query.from })]);
    return { counts: store.counts, page };
  },
  view: ({ counts, page }, _, query) => [
    facts({ Sessions: number(counts.sessions), Connected: number(counts.connected), 'In backlogs': number(counts.backlog),
            Retained: number(counts.retained), 'Dropped at the limit': number(counts.dropped_at_limit) }),
    (counts.sessions > 15 || query.prefix) && queryForm(query, { prefix: 'Client id starts with' }),
    table(page.sessions, each => `${each.user} ${each.client}`, {
      Client: each => link(path`#/mqtt/${each.client}?owner=${each.user}`, each.client),
      User: each => each.user,
      State: presence,
      'Subscriptions#': each => each.subscription_count,
      'Backlog#': each => number(each.backlog),
      'Dropped#': each => number(each.dropped),
    }, 'There are no sessions.'),
    nextPage(query, page.next),
  ],
};

export const mqttSession = {
  title: 'MQTT session',
  load: (client, { owner }) => get(path`mqtt/sessions/${client}`, { owner }),
  view: (session, client, { owner }) => [
    facts({ User: session.user || '–', State: presence(session), Backlog: number(session.backlog), Dropped: number(session.dropped),
            'Will\'s topic': session.will_topic ?? '–' }),
    section('Subscriptions', table(session.subscriptions, each => each.filter, { Filter: each => each.filter, 'QoS#': each => each.qos }, 'It has none.')),
    section('Change', h('div', { class: 'row' },
      session.node && action({
        verb: 'Disconnect', question: `Disconnect ${client}?`, consequence: 'Its will is published, and it may connect again.',
        perform: () => call('POST', path`mqtt/sessions/${client}/disconnect`, { owner }).then(() => `${client} has been disconnected.`),
      }),
      action({
        verb: 'End the session', question: `End the session of ${client}?`, then: '#/mqtt',
        consequence: `Its subscriptions and the ${counted(session.backlog, 'message')} in its backlog are lost for good.`,
        perform: () => call('DELETE', path`mqtt/sessions/${client}`, { owner }).then(() => `The session of ${client} has ended.`),
      }))),
  ],
};

export const kafka = {
  title: 'Kafka',
  load: (_, query) => get('kafka/groups', { from: query.from }),
  view: (page, _, query) => [
    table(page.groups, each => each.name, {
      Group: each => each.name,
      State: each => badge({ stable: 'good', empty: '' }[each.state] ?? 'warn', each.state),
      Members: each => each.members.map(member => h('div', null, `${member.client} at ${member.host}`)),
      Lag: each => each.topics.map(({ topic, lag }) => h('div', null, `${number(lag)} in `, link(path`#/streams/${topic}`, topic))),
    }, 'There are no consumer groups.', Infinity),
    nextPage(query, page.next),
  ],
};
