// What is wrong, and what to do about it. Each finding is { tone, what, todo, link }.

import { path } from './api.js';
import { latest, levels, live, partitionName, someOf } from './live.js';
import { counted } from './widgets.js';

const day = 24 * 3600 * 1000;

const remedies = [
  [/reserve|free|full/, 'Free space on that disk, or delete old messages. Writes go on by themselves then.'],
  [/damage|lost|rebuil/, 'The cluster repairs this from other replicas. Read that node\'s log if it lasts.'],
  [/program/, 'Start that node with the same programs as the others.'],
  [/fewer replicas/, 'Start the nodes that are down, or add one. The cluster then makes the replicas.'],
];

function* clusterFindings({ nodes, partitions, catalog_leader: leader, problems, warnings }) {
  const link = '#/cluster';
  if (leader === null) {
    yield { tone: 'bad', link, what: 'The cluster has no leader, so nothing can be created, moved or repaired.',
            todo: 'Bring a majority of the nodes back. If they are up, mend the network between them. If their disks are lost, see "Losing a majority" in the manual.' };
  }
  const leaderless = partitions.filter(each => each.leader === null).map(partitionName);
  if (leaderless.length) {
    yield { tone: 'bad', link, what: `No node leads ${someOf(leaderless)}, so reads and writes there wait.`,
            todo: 'An election takes a few seconds. If this lasts, bring back a majority of the nodes with a replica.' };
  }
  for (const node of nodes.filter(each => !each.reachable && each.replicas > 0)) {
    const serving = leader !== null && !leaderless.length;
    yield { tone: 'bad', link, what: `Node ${node.id} at ${node.address} is down, or out of reach.${serving ? ' The others serve every partition.' : ''}`,
            todo: `Start it, or mend its network${serving ? `, and take no other node away meanwhile. If it is gone for good, run: weir node remove ${node.id}` : '.'}` };
  }
  for (const problem of problems.filter(each => !/^node \d+ is down/.test(each))) {
    const todo = remedies.find(([sign]) => sign.test(problem))?.[1];
    yield { tone: 'warn', link, what: sentence(problem), todo: todo ?? 'This passes once the replicas have caught up. Read that node\'s log if it lasts.' };
  }
  for (const warning of warnings) yield { tone: 'note', link, what: sentence(warning) };
  const down = new Set(nodes.filter(each => !each.reachable).map(each => each.id));
  const moving = partitions.filter(each => each.handoff);
  const stuck = moving.filter(each => each.handoff.to.some(node => down.has(node)));
  const names = some => someOf(some.map(partitionName));
  if (stuck.length) {
    yield { tone: 'warn', link, what: `A node is down that ${names(stuck)} should move to.`, todo: 'Start that node, or abort the handoff.' };
  } else if (moving.length) {
    yield { tone: 'note', link, what: `On the move: ${names(moving)}.`, todo: 'Nothing: clients go on working.' };
  }
}

/** The values of the last `span` milliseconds, or none if the page has not been open for so long. */
function recent(key, span) {
  const points = levels(key);
  const first = points.findLastIndex(([time]) => time <= Date.now() - span);
  return first < 0 ? [] : points.slice(first).map(([, value]) => value);
}

function* workFindings({ streams, queues }) {
  for (const stream of streams) {
    const link = path`#/streams/${stream.name}`;
    for (const { name, application, lag, trackers } of stream.consumers) {
      const lags = recent(`lag ${stream.name} ${name}`, 30_000);
      const behind = `The consumer ${name} is ${counted(lag, 'message')} behind in ${stream.name}`;
      if (lag > 0 && trackers === 0 && application) {
        yield { tone: 'warn', link, what: `${behind}, and nothing runs it.`,
                todo: `Start the application ${application}. If that has no such handler any more, delete the consumer.` };
      } else if (trackers > 0 && lags[0] > 0 && lags.every(each => each >= lags[0])) {
        yield { tone: 'warn', link, what: `${behind}, and is not catching up.`,
                todo: 'Look for a handler that hangs, or run more instances.' };
      }
    }
  }
  const parking = [], dead = [], unserved = [];
  for (const { name, bindings, counts } of queues.filter(each => each.counts)) {
    const done = recent(`done ${name}`, 10_000);
    if (counts.parked > 0) parking.push([name, counts.parked]);
    if (counts.ready > 0 && bindings.every(each => each.startsWith('$dead/'))) dead.push([name, counts.ready]);
    else if (counts.leased === 0 && done[0] === latest(levels(`done ${name}`)) && recent(`ready ${name}`, 10_000).every(each => each > 0)) {
      unserved.push([name, counts.ready]);
    }
  }
  yield* aboutQueues(parking, count => `given up on ${counted(count, 'message')}`, 'Look at the dead letters, mend what made the workers fail, and redrive them.');
  yield* aboutQueues(dead, count => counted(count, 'dead letter'), 'Mend what made the workers fail, and redrive the queues that they came from.');
  yield* aboutQueues(unserved, count => `${counted(count, 'message')}, and no worker takes any`, 'Start the workers.');
}

/** One finding for all the queues, given as [name, count], that have the same trouble. */
function* aboutQueues(queues, trouble, todo) {
  if (!queues.length) return;
  const names = queues.sort((one, other) => other[1] - one[1]).map(([name]) => name);
  const count = queues.reduce((total, [, each]) => total + each, 0);
  yield names.length === 1
    ? { tone: 'warn', todo, link: path`#/queues/${names[0]}`, what: `The queue ${names[0]} has ${trouble(count)}.` }
    : { tone: 'warn', todo, link: '#/queues', what: `The queues ${someOf(names)} have ${trouble(count)}.` };
}

function* failureFindings(failures) {
  const open = failures.filter(each => !each.retried && Date.now() - Date.parse(each.timestamp) < day);
  if (!open.length) return;
  yield { tone: 'warn', link: '#/failures',
          what: `Handlers have failed on ${open.length >= 100 ? 'at least ' : ''}${counted(open.length, 'message')} in the last day: ${someOf([...new Set(open.map(each => each.handler))])}.`,
          todo: 'Read the reasons, mend the cause, and retry each.' };
}

export const sentence = text => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? '' : '.');

export function troubleFinding() {
  const others = live.status?.nodes.map(node => `${node.id} on ${node.address.replace(/:\d+$/, '')}`).join(', ');
  const since = live.heard ? ` What is shown is from ${new Date(live.heard).toLocaleTimeString()}.` : '';
  return { tone: 'bad', what: `The console is out of touch: ${live.trouble.message}.${since}`,
           todo: `Check this node, or open the console of another, at its --http port.${others ? ` The nodes were ${others}.` : ''}` };
}

const rank = { bad: 0, warn: 1, note: 2 };

export function findings() {
  return [
    ...live.trouble ? [troubleFinding()] : [],
    ...live.status ? clusterFindings(live.status) : [],
    ...failureFindings(live.failures),
    ...live.activity ? workFindings(live.activity) : [],
  ].sort((one, other) => rank[one.tone] - rank[other.tone]);
}

/** The worst tone, and a few words for it. */
export function verdict(all) {
  if (all.some(each => each.tone === 'bad')) return ['bad', 'Something is broken'];
  if (all.some(each => each.tone === 'warn')) return ['warn', 'Something needs attention'];
  return live.status && live.activity ? ['good', 'All is well'] : ['', 'Looking…'];
}
