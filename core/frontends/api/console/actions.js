// Changes to the cluster. Each is asked for first, and its outcome is shown afterwards.

import { h } from './dom.js';
import { sentence } from './findings.js';
import { button } from './widgets.js';

export const actions = { busy: false, onOutcome() {} };

/** Whether the user agrees. Enter and Escape both say no, unless the user has moved to the verb. */
export function agrees(question, consequence, verb) {
  return new Promise(resolve => {
    const dialog = h('dialog', { 'aria-labelledby': 'question' },
      h('h2', { id: 'question' }, question),
      h('p', null, consequence),
      h('div', { class: 'row' }, button('Leave it', () => dialog.close()), button(verb, () => dialog.close('yes'), true)));
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === 'yes');
    };
    document.body.append(dialog);
    dialog.showModal();
  });
}

/** `perform` gives a sentence that says what it has done. Afterwards the page goes to `then`, if given. */
export function action({ verb, question, consequence, perform, then, harmless = false }) {
  return button(verb, async () => {
    if (actions.busy || !await agrees(question, consequence, verb)) return;
    actions.busy = true;
    actions.onOutcome({ tone: 'note', what: 'Working…' });
    const outcome = await perform().then(
      what => ({ tone: 'good', what, then }),
      error => ({ tone: 'bad', what: `${verb} has failed. ${sentence(error.message)}` }));
    actions.busy = false;
    actions.onOutcome(outcome);
  }, !harmless);
}
