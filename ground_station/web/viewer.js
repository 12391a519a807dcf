// One flight at one moment: readouts, map, charts and events. The report, the replay and the live
// page each put their own controls round it.

const LOW_BATTERY = 0.25;

function chartsOf({ header, prediction, tables }) {
  const { vehicle, setpoints, slots, delays, tasks, fleet } = tables;
  const line = (label, color, table, column, more = {}) => ({ label, color, t: table.t, y: table[column], ...more });
  const followed = (title, unit, column, fromZero) => ({
    title, unit, fromZero,
    series: [line("flown", COLOR.flown, vehicle, column), line("commanded", COLOR.commanded, setpoints, column)],
  });
  const { plans } = header;
  const charts = [
    {
      title: "Backlog", unit: "Mbit",
      series: [
        line(plans ? "users' tasks" : "all queues", COLOR.flown, slots, "backlog", { filled: true }),
        line("onboard", COLOR.second, slots, "server"),
        line("devices' own account", COLOR.third, fleet, "backlog"),
        line("predicted", COLOR.halo, prediction, "backlog", { wide: true }),
      ],
    },
    {
      title: "Delay", unit: plans ? "s, by the model" : "s",
      series: [
        line(plans ? "mean" : "so far", COLOR.flown, delays, "mean"),
        line(plans ? "worst user" : "last 10 s", COLOR.second, delays, "detail"),
        line("real tasks", COLOR.third, tasks, "mean"),
      ],
    },
    {
      title: "Power", unit: `W, ${header.energy_source}`,
      series: [line(header.energy_source, COLOR.flown, vehicle, "power", { filled: true })],
    },
    followed("Velocity east", "m/s", "vx", false),
    followed("Velocity north", "m/s", "vy", false),
    followed("Altitude", "m", "z", true),
  ];
  // Where the policy chooses the height, that chart goes beside the map.
  if (header.free_altitude) charts.splice(2, 0, charts.pop());
  return charts;
}

const agentsEnd = ({ tables }) => tables.vehicle.t.at(-1) ?? 0;

/** Each readout's text at `time`, and whether it calls for attention. */
function readoutsAt(flight, time) {
  const { header, names, tables } = flight;
  const [vehicle, status] = [rowAt(tables.vehicle, time), rowAt(tables.status, time)];
  const mode = rowAt(tables.modes, time);
  const battery = vehicle?.battery;
  return {
    Phase: [rowAt(tables.phases, time)?.phase],
    Mode: [mode && `${mode.mode}, ${mode.armed ? "armed" : "disarmed"}`],
    Battery: [battery == null ? null : `${Math.round(battery * 100)}%`, battery != null && battery < LOW_BATTERY],
    Altitude: [vehicle && `${(Math.round(vehicle.z * 10) / 10 || 0).toFixed(1)} m`],
    Speed: [vehicle && `${Math.hypot(vehicle.vx, vehicle.vy).toFixed(1)} m/s`],
    Devices: [status && `${status.devices}${status.rejected ? `, ${status.rejected} bad messages` : ""}`],
    ...(!header.plans && { Serving: [names[servedAt(flight, time)]] }),
    "Late slots": [status && `${((100 * status.late) / (status.slots || 1)).toFixed(1)}%`, status?.late > 0.05 * status?.slots],
    "Autopilot link": [status && `${Math.round(status.age * 1000)} ms old`, status?.age > 0.5],
  };
}

class Viewer {
  constructor(root, flight, live = false) {
    Object.assign(this, { root, flight, live, eventsShown: 0 });
    this.map = new SiteMap(root.querySelector(".map-slot"), flight);
    const [beside, below] = root.querySelectorAll(".charts");
    this.charts = chartsOf(flight).map((chart, index) => new Chart(index < 3 ? beside : below, chart));
    this.readouts = {};
    for (const name of Object.keys(readoutsAt(flight, 0))) {
      const box = root.querySelector(".readouts").appendChild(element("div"));
      box.append(element("dt", "", name), (this.readouts[name] = element("dd")));
      this.readouts[name].dataset.readout = name;
    }
    const fit = root.querySelector(".fit");
    this.map.fit = fit.value;
    fit.onchange = () => {
      this.map.fit = fit.value;
      this.draw(this.range);
    };
    new ResizeObserver(() => this.range && this.draw(this.range)).observe(root);
  }

  draw(range) {
    this.range = range;
    if (!this.root.clientWidth) return;
    const { service, tables: { gaps } } = this.flight;
    const bands = service ? [[0, service[0], COLOR.idle], [service[1] + (this.live ? 2 : 0), Infinity, COLOR.idle]] : [];
    gaps.t.forEach((time, index) => bands.push([time, gaps.until[index], COLOR.danger + "22"]));
    for (const chart of this.charts) chart.draw(range, bands);
    this.map.draw(range);
    this.listEvents();
    this.point(this.time ?? range[1]);
  }

  point(time) {
    this.time = time;
    if (!this.map.frame) return;
    this.map.point(time);
    for (const chart of this.charts) chart.point(time);
    // The simulated devices' records can go on after the agent's. A live page keeps the last word.
    const known = this.live || time <= agentsEnd(this.flight) + 1;
    for (const [name, [text, alarming]] of Object.entries(readoutsAt(this.flight, known ? time : -1))) {
      Object.assign(this.readouts[name], { textContent: text ?? "–", className: alarming ? "bad" : "" });
    }
  }

  listEvents() {
    const { t, level, text } = this.flight.tables.events;
    for (; this.eventsShown < t.length; this.eventsShown++) {
      const item = element("li", level[this.eventsShown]);
      item.dataset.time = t[this.eventsShown];
      item.append(element("time", "", clock(t[this.eventsShown])), element("span", "", text[this.eventsShown]));
      this.root.querySelector(".events")[this.live ? "prepend" : "append"](item);
    }
  }
}

/** Give a finished flight's viewer its slider, its strip of phases, playback and zoom. */
function replay(root, flight, startAt) {
  const viewer = new Viewer(root, flight);
  const end = Math.max(flight.end, 1);
  const [slider, play, speed, now] = [".slider", ".play", ".speed", ".now"].map((name) => root.querySelector(name));
  slider.max = end;
  const seek = (time) => {
    slider.value = time;
    now.textContent = `${clock(time)} / ${clock(end)}`;
    viewer.point(time);
  };
  let frame = null;
  const pause = () => {
    cancelAnimationFrame(frame);
    frame = null;
    play.textContent = "Play";
  };
  const advance = (before) => (frame = requestAnimationFrame((ms) => {
    seek(Math.min(end, viewer.time + ((ms - (before ?? ms)) / 1000) * speed.value));
    if (viewer.time < end) advance(ms);
    else pause();
  }));
  play.onclick = () => {
    if (frame) return pause();
    if (viewer.time >= end || viewer.time === startAt) seek(0);
    play.textContent = "Pause";
    advance(null);
  };
  slider.oninput = () => seek(+slider.value);
  root.querySelector(".events").onclick = ({ target }) => target.closest("li") && seek(+target.closest("li").dataset.time);
  for (const chart of viewer.charts) chart.listen((time) => frame || seek(time), (range) => viewer.draw(range ?? [0, end]));
  const { t, phase } = flight.tables.phases;
  phase.forEach((agents, index) => {
    const until = t[index + 1] ?? Math.max(t[index], agentsEnd(flight));
    const mode = rowAt(flight.tables.modes, (t[index] + until) / 2)?.mode ?? "offboard";
    const name = mode.toLowerCase() === "offboard" ? agents : `${agents}, in ${mode} mode`;
    const serving = flight.service && t[index] < flight.service[1] - 1 && until > flight.service[0] + 1;
    const span = root.querySelector(".phases").appendChild(element("span", serving ? "serving" : ""));
    span.append(element("b", "", name));
    span.title = `${name}, ${clock(t[index])} to ${clock(until)}`;
    Object.assign(span.style, { left: `${(100 * t[index]) / end}%`, width: `${(100 * (until - t[index])) / end}%` });
  });
  seek(startAt);
  viewer.draw([0, end]);
}
