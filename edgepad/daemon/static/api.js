const ANSWER_MS = 3000;
const TOKEN = /^[ -~]{16,4096}$/;

// It lasts through a reload of the page, and goes with the tab.
const store = (() => {
  try {
    return sessionStorage;
  } catch {
    return {}; // The browser is set to keep nothing.
  }
})();

export const hasToken = () => Boolean(store.token);
export const setToken = (text) => (store.token = text.trim());

const refusal = (status, message) => Object.assign(new Error(message), { status });

export async function ask(path, query = {}, method = "GET") {
  // No daemon has such a token, and a browser or a server would refuse to carry it.
  if (hasToken() && !TOKEN.test(store.token)) throw refusal(401, "wrong token");
  const headers = hasToken() ? { Authorization: `Bearer ${store.token}` } : {};
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const response = await fetch(`${path}?${given}`, { method, headers, signal: AbortSignal.timeout(ANSWER_MS) });
  if (response.ok) return response;
  throw refusal(response.status, (await response.json()).error);
}
