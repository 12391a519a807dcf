// The live page: asks the station for what is new, shows how old it is, and passes on orders.

const RETRY_MS = 200;
const STALE_S = 2;
const LOST_S = 5;
const WINDOW_S = 180;

const token = document.body.dataset.token;
const page = String(Math.random());
const buttons = [...document.querySelectorAll("[data-order]")];
const [banner, contact, answer, reasons] = ["banner", "contact", "answer", "reasons"].map((id) => document.getElementById(id));
let flight = null, viewer = null, state = null, clearing = null, heardAt = performance.now();

function absorb(update) {
  if (!update) return;
  if (!flight) {
    flight = update;
    viewer = new Viewer(document.querySelector(".viewer"), flight, true);
  } else {
    // Only the newest users are drawn, and a crowd's history would fill the memory.
    for (const column of Object.values(flight.tables.scenes)) column.splice(0, column.length - 1);
    for (const [name, table] of Object.entries(update.tables)) {
      for (const [column, values] of Object.entries(table)) {
        for (const value of values) flight.tables[name][column].push(value);
      }
    }
    const { tables, prediction, ...latest } = update;
    Object.assign(flight, latest);
  }
  document.getElementById("subject").textContent = flight.header.subject;
  viewer.root.hidden = false;
  viewer.time = flight.end;
  viewer.draw([Math.max(0, flight.end - WINDOW_S), Math.max(flight.end, 30)]);
}

/** What is wrong with the data on show, and whether it also stops every order. */
function trouble(silentS) {
  const age = (seconds) => `${Math.round(seconds)} s`;
  if (state?.outcome) return { text: `The flight is over: ${state.outcome}`, blocks: true, over: true };
  if (silentS > STALE_S) return { text: `No answer from the station for ${age(silentS)}`, blocks: true };
  if (state?.link_age_s == null) return { text: `Waiting for the agent at ${document.body.dataset.agent}`, blocks: true };
  const [link, status] = [state.link_age_s + silentS, state.status_age_s + silentS];
  // A poor link may still carry a Return, so the buttons stay for a while.
  if (link > STALE_S) return { text: `No contact with the agent for ${age(link)}`, blocks: link > LOST_S };
  if (state.status_age_s == null) return { text: "The agent is waiting for the autopilot", blocks: true };
  if (status > STALE_S) return { text: `The agent answers, but has reported nothing for ${age(status)}` };
  const telemetry = flight?.tables.status.age.at(-1);
  return telemetry > 1 ? { text: `The agent has not heard the autopilot for ${age(telemetry)}` } : null;
}

function showHealth() {
  const silentS = (performance.now() - heardAt) / 1000;
  const wrong = trouble(silentS);
  document.body.classList.toggle("stale", Boolean(wrong && !wrong.over));
  banner.className = wrong?.over ? "over" : "";
  banner.textContent = wrong && flight && !wrong.over ? `${wrong.text}. What you see is old.` : (wrong?.text ?? "");
  contact.textContent = wrong ? (wrong.over ? "Ended" : "Stale") : `Live, ${(state.link_age_s + silentS).toFixed(1)} s old`;
  contact.className = `badge ${wrong ? (wrong.over ? "" : "bad") : "good"}`;
  const refused = new Map();
  for (const button of buttons) {
    const reason = wrong?.blocks ? wrong.text : state.refusals[button.dataset.order];
    button.disabled = Boolean(reason);
    button.title = reason ?? button.dataset.help;
    if (button.dataset.order === "handover") button.hidden = button.disabled;
    else if (reason) refused.set(reason, [...(refused.get(reason) ?? []), button.textContent]);
  }
  reasons.textContent = [...refused].map(([reason, names]) => `${names.join(", ")}: ${reason}`).join(" · ");
}

async function ask(path, body, timeoutMs) {
  const response = await fetch(path, {
    method: "POST", headers: { "X-Token": token }, body: JSON.stringify(body), signal: AbortSignal.timeout(timeoutMs),
  });
  if (response.status === 403) location.reload(); // the station was restarted, with a new token
  return response.json();
}

/** The station paces its answers, so a hidden tab, whose timers hardly run, keeps up too. */
async function poll() {
  let answered = false;
  try {
    const next = await ask("state", { page, rows: state?.rows ?? {} }, 10000);
    [state, heardAt, answered] = [next, performance.now(), true];
    absorb(state.flight);
  } catch (error) {
    console.debug(error); // showHealth tells the operator, by the time since the last answer
  }
  showHealth();
  if (state?.outcome) setTimeout(poll, 2000); // for the next flight's station
  else if (answered) poll();
  else setTimeout(poll, RETRY_MS);
}

for (const button of buttons) {
  button.onclick = async () => {
    const tell = (text, className) => Object.assign(answer, { textContent: `${button.textContent}: ${text}`, className });
    clearTimeout(clearing);
    tell("sending…", "");
    try {
      const { refusal } = await ask("order", { action: button.dataset.order, clock_s: state.clock_s }, 15000);
      tell(refusal ?? "taken", refusal ? "bad" : "good");
      if (!refusal) clearing = setTimeout(() => (answer.textContent = ""), 15000);
    } catch {
      tell("the station did not answer", "bad");
    }
  };
}
setInterval(showHealth, 250);
poll();
