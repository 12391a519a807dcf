// Small things that every page needs. Users' text only ever goes through textContent or a canvas.

const COLOR = {
  ink: "#1b2430", faint: "#66717f", grid: "#e6e9ee", idle: "#f3f5f8",
  flown: "#1f62c9", commanded: "#d9730d", second: "#0f8a6f", third: "#8d4bc4", danger: "#c62f2f", airspace: "#1591ad",
  halo: "#f9c58d", // the prediction: a wide band that still shows where the flown line lies on it
};
const PALETTE = ["#1f62c9", "#d9730d", "#0f8a6f", "#8d4bc4", "#c62f6b", "#7a6a12", "#1591ad", "#56606d"];
const FONT = "11px system-ui, sans-serif";

const paletteColor = (index) => PALETTE[index % PALETTE.length];
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/** The index of the last of the sorted `times` that is not after `time`; -1 if there is none. */
function indexAt(times, time) {
  let low = 0, high = times.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** A table's row as it stood at `time`, unless it was older than `maxAge` by then. */
function rowAt(table, time, maxAge = Infinity) {
  const index = indexAt(table.t, time);
  if (index < 0 || time - table.t[index] > maxAge) return null;
  return Object.fromEntries(Object.entries(table).map(([key, column]) => [key, column[index]]));
}

function clock(seconds) {
  const whole = Math.max(0, Math.floor(seconds + 1e-6));
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

function figure(value) {
  if (value == null) return "–";
  const size = Math.abs(value);
  return value.toFixed(size >= 100 ? 0 : size >= 10 ? 1 : size >= 0.1 || size === 0 ? 2 : 3);
}

/** About `count` round values between `low` and `high`; `steps` are preferred to powers of ten. */
function ticks(low, high, count, steps = []) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [...steps, power, 2 * power, 5 * power, 10 * power].find((size) => size >= rough);
  const first = Math.ceil(low / step);
  const length = clamp(Math.floor(high / step) - first + 1, 0, 50) || 0;
  return Array.from({ length }, (_, index) => +((first + index) * step).toPrecision(10));
}

/** Clear a canvas at the screen's resolution, and give a pen that works in CSS pixels. */
function freshPen(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: FONT, lineJoin: "round", textBaseline: "middle" });
  return { pen, width, height };
}

/** Stroke a list of [x, y]; a null lifts the pen. */
function stroke(pen, points, color, width = 1, dash = []) {
  Object.assign(pen, { strokeStyle: color, lineWidth: width });
  pen.setLineDash(dash);
  pen.beginPath();
  points.forEach((point, i) => point && (points[i - 1] ? pen.lineTo(...point) : pen.moveTo(...point)));
  pen.stroke();
  pen.setLineDash([]);
}

function write(pen, text, x, y, align, color = COLOR.faint) {
  Object.assign(pen, { textAlign: align, fillStyle: color });
  pen.fillText(text, x, y);
}

function legendKey(label, color, shape = "line") {
  const key = element("span", "key");
  const swatch = element("i", shape);
  swatch.style.color = color;
  key.append(swatch, label);
  return key;
}
