import { action } from './actions.js';
import { call } from './api.js';
import { live, partitionName } from './live.js';
import { badge, narrowed, number, section, size, table, time } from './widgets.js';

function replicas({ members, lost, leader }) {
  return members.map(({ node, lag }) => lost.includes(node) ? badge('bad', `${node} lost`)
    : lag === null ? badge('bad', `${node} silent`)
    : node === leader ? badge('good', `${node} leads`)
    : badge(lag > 1000 ? 'warn' : '', lag > 0 ? `${node}, ${number(lag)} behind` : node));
}

const bytes = all => Math.max(0, ...all.map(each => each.bytes));
const health = each => (each.leader === null ? 0 : each.lost.length || each.members.some(member => member.lag === null) ? 1 : 2);

export const cluster = {
  title: 'Cluster',
  view(_, __, query) {
    const { nodes, partitions, catalog_leader: leader } = live.status;
    const [form, shown] = narrowed(partitions, query);
    return [
      section('Nodes', table(nodes, node => node.id, {
        Node: node => [node.id, node.id === leader && [' ', badge('', 'leads the catalog')]],
        State: node => [badge(node.reachable ? 'good' : 'bad', node.reachable ? 'up' : 'down'), node.state !== 'active' && badge('warn', node.state)],
        Address: node => node.address,
        Zone: node => node.zone,
        'Replicas#': node => number(node.replicas),
        'Leads here#': node => number(partitions.filter(each => each.leader === node.id).length),
      })),
      section('Handoffs', table(partitions.filter(each => each.handoff), partitionName, {
        Partition: partitionName,
        From: each => each.replicas.join(', '),
        To: each => each.handoff.to.join(', '),
        Phase: each => each.handoff.phase,
        Copied: each => each.targets.map(target => `node ${target.node}: ${size(target.bytes)} of ${size(bytes(each.members))}`).join('; '),
        Action: each => each.handoff.phase === 'moving' && action({
          verb: 'Abort', question: `Abort the handoff of ${partitionName(each)}?`,
          consequence: 'The partition stays where it is, and what has been copied is dropped.',
          perform: () => call('POST', 'handoffs/abort', { name: each.name, partition: each.partition }).then(() => 'The handoff has been aborted.'),
        }),
      }, 'No partition is moving.')),
      section('Changes since this page was opened', table(live.events.slice(0, 15), event => event.time + event.text, {
        When: event => time(event.time),
        What: event => event.text,
      }, 'None.')),
      section('Partitions', form, table(shown.sort((one, other) => health(one) - health(other)), partitionName, {
        Partition: each => [partitionName(each), each.leader === null && [' ', badge('bad', 'no leader')]],
        'Replicas, by node': replicas,
        'Epoch#': each => each.epoch,
        'Size#': each => size(bytes(each.members)),
      }, 'There are none.')),
    ];
  },
};
