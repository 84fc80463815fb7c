import { h } from './dom.js';
import { findings, verdict } from './findings.js';
import { levels, live, rates, total } from './live.js';
import { counted, empty, facts, finding, plots, section } from './widgets.js';

const mostFindings = 20;

function summary({ nodes, partitions }, { streams, queues }) {
  return [
    facts({
      'Nodes up': `${nodes.filter(each => each.reachable).length} of ${nodes.length}`,
      'Partitions with a leader': `${partitions.filter(each => each.leader !== null).length} of ${partitions.length}`,
      Streams: streams.length,
      Queues: queues.length,
    }),
    streams.length + queues.length === 0
      ? empty('This namespace has no stream or queue yet. To make one: weir stream create orders --bind \'orders/#\'')
      : plots({
        'Messages stored a second': total(rates, 'stored'),
        'Consumers\' lag': total(levels, 'lag'),
        'Waiting in queues': total(levels, 'ready'),
        'Acknowledged a second': total(rates, 'done'),
      }),
  ];
}

export const overview = {
  title: 'Overview',
  view() {
    const all = findings();
    const [tone, words] = verdict(all);
    return [
      h('h1', { class: `verdict ${tone}` }, words),
      h('div', null, all.slice(0, mostFindings).map(finding),
        all.length > mostFindings && h('p', null, `And ${counted(all.length - mostFindings, 'more finding')}.`)),
      live.status && live.activity && section('Now', summary(live.status, live.activity)),
    ];
  },
};
