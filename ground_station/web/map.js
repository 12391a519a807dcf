// The site from above, north up. Tracks are drawn once, on a layer below all that moves.

const MAP_PAD = { left: 36, right: 8, top: 8, bottom: 22 };
const MOST_LABELS = 16;
const TAIL_S = 20;

const ROOF_SHADES = 12;

const roofColor = (share) => `hsl(36 12% ${86 - 44 * share}%)`;
const backlogColor = (share) => `hsl(${46 - 46 * share} 88% ${66 - 18 * share}%)`;

function outlines(rings, path = new Path2D()) {
  for (const ring of rings) {
    ring.forEach((corner, index) => (index ? path.lineTo(...corner) : path.moveTo(...corner)));
    path.closePath();
  }
  return path;
}

class SiteMap {
  constructor(parent, flight, color = COLOR.flown) {
    Object.assign(this, { flight, color, fit: "site", fullMbit: 1 });
    const plot = element("div", "plot");
    [this.ground, this.air] = [element("canvas"), element("canvas")];
    this.air.setAttribute("role", "img");
    this.air.setAttribute("aria-label", "Map of the drone's track among the users");
    plot.append(this.ground, this.air);
    this.legend = element("figcaption");
    parent.appendChild(element("figure", "map")).append(plot, this.legend);
  }

  /** West, south, east and north of the track, with the site and the fence as `fit` asks. */
  bounds() {
    const { header, tables: { vehicle } } = this.flight;
    const box = this.fit === "fence" ? [...header.fence_m] : [Infinity, Infinity, -Infinity, -Infinity];
    const include = (x, y) => {
      box[0] = Math.min(box[0], x), box[1] = Math.min(box[1], y);
      box[2] = Math.max(box[2], x), box[3] = Math.max(box[3], y);
    };
    vehicle.x.forEach((x, index) => x != null && include(x, vehicle.y[index]));
    if (this.fit !== "track" || box[0] === Infinity) for (const corner of this.rings("boundary").flat()) include(...corner);
    return box;
  }

  /** The outlines of one kind of thing on the site, in metres. */
  rings(wanted) {
    const { kind, rings } = this.flight.tables.shapes;
    return rings.filter((_, index) => kind[index] === wanted).flat();
  }

  /** One path in metres for each shade of roof. A town's buildings may come after the first rows. */
  roofs() {
    const { kind, rings, height } = this.flight.tables.shapes;
    if (this.shaded?.rows === kind.length) return this.shaded;
    const tallest = height.reduce((a, b) => Math.max(a, b ?? 0), 0);
    const paths = Array.from({ length: ROOF_SHADES }, () => new Path2D());
    kind.forEach((each, index) => {
      if (each === "building") outlines(rings[index], paths[Math.round((height[index] / tallest) * (ROOF_SHADES - 1))]);
    });
    return (this.shaded = { rows: kind.length, tallest, paths });
  }

  drawSite(pen, scale) {
    const paint = (path, fill, line, width = 1) => {
      Object.assign(pen, { fillStyle: fill, strokeStyle: line, lineWidth: width / scale });
      if (fill) pen.fill(path);
      if (line) pen.stroke(path);
    };
    pen.save();
    pen.transform(scale, 0, 0, -scale, ...this.place(0, 0));
    this.roofs().paths.forEach((path, shade) => paint(path, roofColor(shade / (ROOF_SHADES - 1)), "#fff", 0.4));
    paint(outlines(this.rings("airspace")), COLOR.airspace + "14", COLOR.airspace + "aa");
    paint(outlines(this.rings("zone")), COLOR.danger + "38", COLOR.danger);
    paint(outlines(this.rings("boundary")), "", this.flight.header.drawn ? COLOR.ink : "#9aa4b1", 1.2);
    pen.restore();
  }

  drawHome(pen) {
    for (const [place] of this.rings("home")) {
      const [x, y] = this.place(...place);
      Object.assign(pen, { fillStyle: COLOR.ink, strokeStyle: "#fff", lineWidth: 2 });
      const mark = outlines([[[x, y - 7], [x + 6, y + 5], [x - 6, y + 5]]]);
      pen.stroke(mark);
      pen.fill(mark);
    }
  }

  /** Draw the site, and the tracks between two times. */
  draw(range) {
    const { header, prediction, tables: { scenes } } = this.flight;
    for (const users of scenes.users) for (const user of users) this.fullMbit = Math.max(this.fullMbit, user[3]);
    this.describe();
    const { pen, width, height } = freshPen(this.ground);
    const [west, south, east, north] = this.bounds();
    const [across, up] = [width - MAP_PAD.left - MAP_PAD.right, height - MAP_PAD.top - MAP_PAD.bottom];
    const scale = Math.min(across / (east - west + 10), up / (north - south + 10)) / (this.fit === "fence" ? 1.03 : 1.08);
    const [left, top] = [(west + east - across / scale) / 2, (south + north + up / scale) / 2];
    this.place = (x, y) => [MAP_PAD.left + (x - left) * scale, MAP_PAD.top + (top - y) * scale];
    this.frame = new Path2D();
    this.frame.rect(MAP_PAD.left, MAP_PAD.top, across, up);
    const [xs, ys] = [ticks(left, left + across / scale, across / 55), ticks(top - up / scale, top, across / 55)];
    for (const x of xs) write(pen, x === xs.at(-1) ? `${x} m` : x, this.place(x, 0)[0], height - 9, "center");
    for (const y of ys) write(pen, y, MAP_PAD.left - 6, this.place(0, y)[1], "right");
    pen.clip(this.frame);
    pen.fillStyle = COLOR.idle;
    pen.fill(this.frame);
    pen.fillStyle = "#fff";
    pen.fill(outlines(this.rings("boundary").map((ring) => ring.map((corner) => this.place(...corner)))));
    for (const x of xs) stroke(pen, [[this.place(x, 0)[0], 0], [this.place(x, 0)[0], height]], COLOR.grid);
    for (const y of ys) stroke(pen, [[0, this.place(0, y)[1]], [width, this.place(0, y)[1]]], COLOR.grid);
    this.drawSite(pen, scale);
    if (!header.drawn) stroke(pen, this.outline(...header.fence_m), COLOR.danger, 1.2, [7, 4]);
    for (const walk of this.walks(range)) stroke(pen, walk, "#aeb6c1");
    const long = range[1] - range[0] > 900;
    stroke(pen, this.path(prediction, range), COLOR.halo, long ? 2 : 5);
    stroke(pen, this.path(this.flight.tables.vehicle, range), this.color + (long ? "70" : "dd"), long ? 1 : 1.3);
    this.drawHome(pen);
  }

  describe() {
    const { header, prediction } = this.flight;
    const { plans, drawn } = header;
    const { tallest } = this.roofs();
    const ifAny = (kind, ...key) => (this.rings(kind).length ? [legendKey(...key)] : []);
    this.legend.replaceChildren(
      legendKey("flown", this.color),
      ...(prediction.t.length ? [legendKey("predicted", COLOR.halo, "line wide")] : []),
      ...(drawn ? [legendKey("boundary", COLOR.ink)] : []),
      ...(this.fit === "fence" && !drawn ? [legendKey("fence", COLOR.danger, "line dashed")] : []),
      ...ifAny("zone", "no-fly zone", COLOR.danger + "70", "square"),
      ...ifAny("airspace", "where it may fly", COLOR.airspace),
      ...ifAny("home", "home", COLOR.ink, "triangle"),
      ...(tallest ? [legendKey(`buildings, to ${Math.round(tallest)} m`, "", "ramp roofs")] : []),
      plans ? legendKey("server", COLOR.faint, "square") : legendKey("being served", COLOR.second),
      plans
        ? legendKey("user, in its server's colour", COLOR.faint, "dot")
        : legendKey(`user's backlog, 0 to ${+this.fullMbit.toPrecision(2)} Mbit`, "", "ramp"),
    );
  }

  outline(west, south, east, north) {
    const corners = [[west, south], [east, south], [east, north], [west, north], [west, south]];
    return corners.map((corner) => this.place(...corner));
  }

  /** A table's track in pixels, without the points that would not show. */
  path({ t, x, y }, [start, end]) {
    const points = [];
    const last = indexAt(t, end);
    for (let i = Math.max(0, indexAt(t, start)); i <= last; i++) {
      const point = x[i] == null ? null : this.place(x[i], y[i]);
      if (t[i] - t[i - 1] > 5) points.push(null);
      const before = points.at(-1);
      if (!point || !before || i === last || Math.hypot(point[0] - before[0], point[1] - before[1]) > 1.5) points.push(point);
    }
    return points;
  }

  /** The users' own tracks, unless there is so much of them that they would hide the drone's. */
  walks([start, end]) {
    const { t, users } = this.flight.tables.scenes;
    const walks = new Map();
    for (let i = Math.max(0, indexAt(t, start)); i <= indexAt(t, end); i++) {
      if (users[i].length * (end - start) > 10000) return [];
      for (const [id, x, y] of users[i]) {
        if (!walks.has(id)) walks.set(id, []);
        walks.get(id).push(this.place(x, y));
      }
    }
    return walks.values();
  }

  /** Draw the drone, the users and the links as they stood at `time`. */
  point(time) {
    const { header, tables } = this.flight;
    const { pen } = freshPen(this.air);
    pen.clip(this.frame);
    const vehicle = rowAt(tables.vehicle, time);
    const drone = vehicle && this.place(vehicle.x, vehicle.y);
    stroke(pen, this.path(tables.vehicle, [time - TAIL_S, time]), this.color, 2.8);
    const scene = rowAt(tables.scenes, time);
    this.labels = [];
    this.taken = drone ? [[drone[0] - 11, drone[1] - 11, drone[0] + 11, drone[1] + 11]] : [];
    if (scene) {
      const current = time - scene.t < this.flight.scene_period_s + 3;
      pen.globalAlpha = current ? 1 : 0.4;
      if (header.plans) this.drawRelay(pen, scene, current && drone);
      else this.drawService(pen, scene, drone, servedAt(this.flight, time));
      for (const label of this.labels) this.drawLabel(pen, ...label);
      pen.globalAlpha = 1;
    }
    if (drone) this.drawDrone(pen, drone, vehicle);
  }

  drawService(pen, { users }, drone, served) {
    const target = users.find(([id]) => id === served);
    if (target && drone) stroke(pen, [drone, this.place(target[1], target[2])], COLOR.second, 2);
    const crowded = users.length > MOST_LABELS;
    for (const user of users) {
      const share = Math.sqrt(user[3] / this.fullMbit);
      const radius = crowded ? 2.5 + 6 * share : 4.5 + 11 * share;
      this.drawPeer(pen, user, radius, backlogColor(share), !crowded || user === target);
    }
  }

  drawRelay(pen, { users, servers, matching, target }, drone) {
    if (drone) {
      users.forEach(([, x, y], index) => stroke(pen, [drone, this.place(x, y)], paletteColor(matching[index]) + "66"));
      for (const index of new Set(matching)) {
        if (servers[index]) stroke(pen, [drone, this.place(servers[index][1], servers[index][2])], paletteColor(index), 1.8);
      }
    }
    const [x, y] = this.place(target[0], target[1]);
    stroke(pen, [[x - 6, y], [x + 6, y], null, [x, y - 6], [x, y + 6]], COLOR.ink, 1.5);
    users.forEach((user, index) => this.drawPeer(pen, user, 4.5, paletteColor(matching[index]), users.length <= MOST_LABELS / 2));
    servers.forEach((server, index) => this.drawPeer(pen, server, 6, paletteColor(index), servers.length <= MOST_LABELS, true));
  }

  drawPeer(pen, [id, east, north], radius, color, named, square = false) {
    const [x, y] = this.place(east, north);
    Object.assign(pen, { fillStyle: color, strokeStyle: "#1b243099", lineWidth: 1 });
    pen.beginPath();
    if (square) pen.rect(x - radius, y - radius, 2 * radius, 2 * radius);
    else pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
    if (!named) return;
    this.taken.push([x - radius, y - radius, x + radius, y + radius]);
    this.labels.push([this.flight.names[id], x, y, radius]);
  }

  /** Below, above or beside its peer, wherever it first covers nothing. */
  drawLabel(pen, name, x, y, radius) {
    const text = name.length > 20 ? `${name.slice(0, 19)}…` : name;
    const half = pen.measureText(text).width / 2;
    const [aside, off] = [radius + half + 3, radius + 8];
    const box = [[0, off], [0, -off], [aside, 0], [-aside, 0]]
      .map(([right, down]) => [x + right - half, y + down - 6, x + right + half, y + down + 6])
      .find((a) => !this.taken.some((b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3]));
    if (!box) return;
    this.taken.push(box);
    Object.assign(pen, { strokeStyle: "#fffd", lineWidth: 3, textAlign: "left" });
    pen.strokeText(text, box[0], box[1] + 6);
    write(pen, text, box[0], box[1] + 6, "left", COLOR.ink);
  }

  drawDrone(pen, [x, y], { vx, vy }) {
    pen.translate(x, y);
    pen.rotate(Math.hypot(vx, vy) > 0.3 ? Math.atan2(vx, vy) : 0);
    stroke(pen, [[-6, -6], [6, 6], null, [6, -6], [-6, 6]], COLOR.ink, 2.5);
    for (const [right, back] of [[-6, -6], [6, -6], [-6, 6], [6, 6]]) {
      Object.assign(pen, { fillStyle: back < 0 ? this.color : "#fff", lineWidth: 1.4 });
      pen.beginPath();
      pen.arc(right, back, 4, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
  }
}

/** The number of the user who had the slot at `time`, if anyone had. */
function servedAt({ header, tables }, time) {
  return rowAt(tables.served, time, Math.max(1, 2 * header.slot_s))?.user;
}
