// The page's two lines to the sandbox: deeds go up as POSTs, and state comes down a websocket.

const RECONNECT_MS = 1500;

/** Always resolves to an outcome, so that a failure is shown like any other notice. */
export async function post(deed, body) {
  const failed = (notice) => ({ acknowledged: false, notice, screen: null, errors: {} });
  try {
    const response = await fetch(`/page/${deed}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    return response.ok ? await response.json() : failed(await response.text());
  } catch {
    return failed("The sandbox did not answer.");
  }
}

export function follow(person, onState, onLost) {
  const socket = new WebSocket(`ws://${location.host}/page/live?${new URLSearchParams({ person })}`);
  socket.addEventListener("message", (event) => onState(JSON.parse(event.data)));
  socket.addEventListener("close", () => {
    onLost();
    setTimeout(() => follow(person, onState, onLost), RECONNECT_MS);
  });
}
