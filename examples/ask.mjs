// Ask, wait, claim and report from Node 18 or later. SAYSO_URL is what `sayso agent add NAME --http` printed.
const url = new URL(process.env.SAYSO_URL);
const api = `${url.origin}${url.pathname.replace(/\/$/, "")}/v1`;
// The secret goes in a header, because URLs end up in logs and error messages.
const headers = { Authorization: `Bearer ${url.username}:${url.password}`, "Content-Type": "application/json" };

async function call(method, path, body) {
  const response = await fetch(api + path, { method, headers, body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(`${answer.error}: ${answer.message}`);
  return answer;
}

let request = await call("POST", "/requests", {
  title: "Refund order 1042",
  author: process.env.SAYSO_AUTHOR,
  payload: { order: 1042, amount: 120.5 },
  key: "refund-1042",
});
const path = `/requests/${request.id}`;
while (request.status === "open") request = await call("GET", `${path}?wait=25`);

// The claim throws unless the request was approved and has not run.
const { claim, payload } = await call("POST", `${path}/claim`);
let outcome = "failed";
try {
  console.log("refunding", payload.amount);
  outcome = "done";
} finally {
  await call("POST", `${path}/report`, { claim, outcome });
}
