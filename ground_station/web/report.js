// The report: flights side by side, and one at a time in full.

const flights = JSON.parse(document.getElementById("flights").textContent);
const sections = [...document.querySelectorAll(".flight")];
const tabs = [...document.querySelectorAll(".tabs button")];
const opened = new Set();

function showFlight(chosen) {
  sections.forEach((section, index) => (section.hidden = index !== chosen));
  tabs.forEach((tab, index) => tab.setAttribute("aria-selected", index === chosen));
  const flight = flights[chosen];
  if (!opened.has(chosen)) replay(sections[chosen].querySelector(".viewer"), flight, flight.service ? flight.service[1] - flight.header.slot_s + 1e-6 : flight.end);
  opened.add(chosen);
}

function drawTaskDelays(parent, shown) {
  const series = shown.filter((flight) => flight.task_delays.t.length).map((flight) => (
    { label: flight.name, color: flight.color, ...flight.task_delays, maxGap: Infinity, exact: true }
  ));
  if (!series.length) return () => {};
  const chart = new Chart(parent, { title: "Real tasks", unit: "% done, by delay in s", series, isClock: false });
  chart.listen((delay) => chart.point(delay));
  return () => chart.draw([0, Math.max(1e-3, ...series.map(({ t }) => t.at(-1))) * 1.02]);
}

function compare(root) {
  const served = flights.filter((flight) => flight.service);
  const longest = Math.max(1, ...served.map(({ service }) => service[1] - service[0]));
  const overlay = (title, unit, table, column, label = ({ name }) => name) => new Chart(root.querySelector(".charts"), {
    title, unit,
    series: served.map((flight) => {
      const [[start, end], rows] = [flight.service, flight.tables[table]];
      const [from, until] = [indexAt(rows.t, start - 1e-3) + 1, indexAt(rows.t, end) + 1];
      const t = rows.t.slice(from, until).map((time) => time - start);
      return { label: label(flight), color: flight.color, t, y: rows[column].slice(from, until) };
    }),
  });
  const charts = [
    overlay("Backlog", "Mbit, from the start of service", "slots", "backlog"),
    overlay("Delay", "s", "delays", "mean"),
    overlay("Power", "W", "vehicle", "power", ({ name, header }) => `${name}, ${header.energy_source}`),
  ];
  const slots = root.querySelectorAll(".map-slot");
  const maps = flights.map((flight, index) => new SiteMap(slots[index], flight, flight.color));
  const seek = (time) => {
    charts.forEach((chart) => chart.point(time));
    for (const map of maps) {
      const [start, end] = map.flight.service ?? [0, map.flight.end];
      map.point(Math.min(end, start + time));
    }
  };
  charts.forEach((chart) => chart.listen(seek));
  const drawTasks = drawTaskDelays(root.querySelector(".charts"), flights);
  new ResizeObserver(() => {
    charts.forEach((chart) => chart.draw([0, longest]));
    maps.forEach((map, index) => map.draw([0, flights[index].end]));
    drawTasks();
    seek(longest);
  }).observe(root);
}

flights.forEach((flight, index) => (flight.color = paletteColor(index)));
for (const swatch of document.querySelectorAll("[data-flight]")) swatch.style.color = flights[swatch.dataset.flight].color;
tabs.forEach((tab, index) => (tab.onclick = () => showFlight(index)));
showFlight(0);
if (flights.length > 1) compare(document.querySelector(".comparison"));
else if (flights[0].task_delays.t.length) {
  const parent = document.querySelector(".task-delays");
  new ResizeObserver(drawTaskDelays(parent, flights)).observe(parent);
}
