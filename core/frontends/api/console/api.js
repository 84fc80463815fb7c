// Calls the node that has served the page. The password is kept only in this page's memory.

export const caller = { authorization: null, namespace: null, onRefusedLogin() {} };

/** A tag for template strings, which encodes each value as one level of a path. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export function basicLogin(user, password) {
  return 'Basic ' + btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)));
}

/** Throws an Error with the node's own message, and its `status` if it has answered. */
export async function call(method, target, fields = {}, patience = 45_000) {
  if (target.split('/').some(level => level === '.' || level === '..')) throw new Error('no URL can hold this name; use the weir command');
  const given = Object.entries({ ...fields, namespace: caller.namespace });
  const query = new URLSearchParams(given.filter(([, value]) => value != null && value !== ''));
  const headers = { 'X-Requested-With': 'console' };
  if (caller.authorization) headers.Authorization = caller.authorization;
  let response, body;
  try {
    response = await fetch(`v1/${target}?${query}`, { method, headers, signal: AbortSignal.timeout(patience) });
    body = await response.json();
  } catch {
    throw new Error(`the node does not answer${method === 'GET' ? '' : ', so this may or may not have been done'}`);
  }
  if (response.ok) return body;
  if (response.status === 401) caller.onRefusedLogin();
  throw Object.assign(new Error(body.error.message), { status: response.status });
}

export const get = (target, fields, patience) => call('GET', target, fields, patience);
