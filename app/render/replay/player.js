// The controls of one replay, and the words beside its picture.

const MOST_LISTED = 200; // packets to choose from
const LEAP = 10; // cycles, with Shift
const SMALLEST_WHOLE = 0.55, READABLE = 0.9; // scales: a network that would be smaller opens in part, with its overview

const figure = (number) => number.toLocaleString("en");
const counted = (number, thing) => `${figure(number)} ${thing}${number === 1 ? "" : "s"}`;

function element(tag, content, attributes = {}) {
  const made = Object.assign(document.createElement(tag), attributes);
  made.append(...[content].flat());
  return made;
}

class Player {
  constructor(root, recording) {
    this.parts = Object.fromEntries([...root.querySelectorAll("[data-part]")].map((each) => [each.dataset.part, each]));
    Object.assign(this, { recording, layout: layOut(recording), followed: null, scale: 0, playing: null });
    this.picture = new Picture(this.parts.canvas, recording, this.layout);
    if (this.layout.plan) this.overview = new Overview(this.parts.map, recording, this.layout);
    this.parts.scrub.max = recording.cycles - 1;
    this.parts.colour.value = (recording.shape.nodes ?? recording.outputs) > 64 ? "wait" : "destination";
    const { slots, depth } = this.layout;
    if (slots < depth) this.parts.cut.textContent = `Of each queue's ${figure(depth)} slots, ${slots} are drawn.`;
    this.cycle = recording.frozen ? recording.cycles - 1 : recording.cycles >> 1;
    this.listen(root);
    this.fit();
    if (this.overview && this.view.scale < SMALLEST_WHOLE) this.scale = READABLE;
    if (this.scale) this.centreOn(this.fullestRouter());
    if (this.layout.focus) this.centreOn(this.layout.focus);
    this.showLegend();
    this.show();
    if ("focused" in root.dataset) this.parts.view.focus({ preventScroll: true });
    root.classList.add("ready");
  }

  listen(root) {
    const { parts } = this;
    const step = (way) => (event) => this.goTo(this.cycle + way * (event.shiftKey ? LEAP : 1));
    const actions = {
      play: () => (this.playing ? this.goTo(this.cycle) : this.play()),
      back: step(-1),
      forward: step(1),
      start: () => this.goTo(0),
      end: () => this.goTo(Infinity),
      closer: () => this.zoomBy(1.5),
      further: () => this.zoomBy(1 / 1.5),
      whole: () => this.zoomBy(0),
      slowest: () => this.followSlowest(),
    };
    for (const [name, action] of Object.entries(actions)) parts[name].addEventListener("click", action);
    const keys = {
      " ": actions.play,
      ArrowLeft: actions.back,
      ArrowRight: actions.forward,
      Home: actions.start,
      End: actions.end,
      "+": actions.closer,
      "=": actions.closer,
      "-": actions.further,
      0: actions.whole,
      "[": () => this.speedUp(-1),
      "]": () => this.speedUp(1),
      s: actions.slowest,
      n: () => this.followNext(),
      Escape: () => this.follow(null),
    };
    root.addEventListener("keydown", (event) => {
      const isItsOwn = event.target.matches(event.key === " " ? "button, select" : "select") && event.key !== "Escape";
      if (isItsOwn || event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
      event.preventDefault();
      keys[event.key](event);
    });
    parts.scrub.addEventListener("input", () => this.goTo(parts.scrub.valueAsNumber));
    parts.packets.addEventListener("change", () => this.follow(parts.packets.value ? +parts.packets.value : null));
    parts.colour.addEventListener("change", () => (this.showLegend(), this.draw()));
    parts.canvas.addEventListener("click", (event) => {
      const stay = this.picture.flitNear(event.offsetX, event.offsetY);
      this.follow(stay === null ? null : this.recording.packet[stay]);
    });
    for (const name of ["pointerdown", "pointermove"]) {
      parts.map.addEventListener(name, (event) => {
        if (event.buttons) this.centreOn(this.overview.pointAt(event.offsetX, event.offsetY));
      });
    }
    parts.view.addEventListener("scroll", () => this.draw());
    addEventListener("resize", () => this.draw());
  }

  goTo(cycle) {
    cancelAnimationFrame(this.playing);
    this.playing = null;
    this.cycle = Math.max(0, Math.min(this.recording.cycles - 1, cycle));
    this.show();
  }

  play() {
    const last = this.recording.cycles - 1;
    let exact = this.cycle === last ? 0 : this.cycle, before = null;
    const advance = (now) => {
      exact += (Math.min(now - (before ?? now), 500) / 1000) * this.parts.speed.value;
      before = now;
      if (exact >= last) return this.goTo(last);
      this.playing = requestAnimationFrame(advance);
      if (Math.floor(exact) === this.cycle) return;
      this.cycle = Math.floor(exact);
      this.show();
    };
    this.playing = requestAnimationFrame(advance);
    this.show();
  }

  speedUp(steps) {
    const { speed } = this.parts;
    speed.selectedIndex = Math.max(0, Math.min(speed.length - 1, speed.selectedIndex + steps));
  }

  zoomBy(factor) {
    const { corner, scale, width, height } = this.view, middle = plus(corner, [width, height], 0.5 / scale);
    this.scale = Math.min(6, factor * scale);
    this.centreOn(middle);
    this.show();
  }

  // Where a deadlock is, or else where most flits are.
  fullestRouter() {
    const { recording } = this, { held } = recording.at(this.cycle), flits = this.layout.discs.map(() => 0);
    recording.places.forEach(({ role, node }, place) => role === QUEUE && (flits[node] += held[place].length));
    return this.layout.discs[recording.places[recording.knot[0]]?.node ?? flits.indexOf(Math.max(...flits))].at;
  }

  follow(packet) {
    this.followed = packet;
    this.showJourney();
    this.show();
  }

  // Of the packets that are shown from start to end, if any is.
  followSlowest() {
    const { packets, arrived, cycles } = this.recording, start = (packet) => arrived[packet.firstStay];
    const end = (packet) => (packet.latency < 0 ? NEVER : packet.created + packet.latency);
    const whole = packets.filter((packet) => start(packet) >= 0 && end(packet) < cycles);
    const among = whole.length ? whole : packets;
    if (!among.length) return;
    const slowest = among.reduce((a, b) => (end(b) - start(b) > end(a) - start(a) ? b : a));
    this.follow(packets.indexOf(slowest));
    this.goTo(start(slowest));
  }

  followNext() {
    const packets = this.packetsInSight();
    this.follow(packets[(packets.indexOf(this.followed) + 1) % packets.length] ?? null);
  }

  // Oldest first.
  packetsInSight() {
    const { packet, packets } = this.recording, { held, moves } = this.frame;
    const seen = new Set([...held.flat(), ...moves.map((move) => move.stay)].map((stay) => packet[stay]));
    return [...seen].sort((a, b) => packets[a].created - packets[b].created || a - b);
  }

  show() {
    const { parts, recording, cycle } = this;
    this.frame = recording.at(cycle);
    parts.scrub.value = cycle;
    parts.cycle.textContent = this.clock(cycle);
    parts.scrub.setAttribute("aria-valuetext", `cycle ${this.clock(cycle)}`);
    parts.play.textContent = this.playing ? "Pause" : "Play";
    parts.status.setAttribute("aria-live", this.playing ? "off" : "polite");
    parts.status.textContent = this.status();
    if (!this.playing) this.showChoices();
    if (this.followed !== null) this.showHead();
    this.draw();
  }

  status() {
    const { recording, cycle } = this, { held, moves, blocked } = this.frame;
    let inside = moves.filter((move) => move.onWire).length, full = 0;
    recording.places.forEach(({ role, depth }, place) => {
      if (role !== PORT) inside += held[place].length;
      if (role === QUEUE && depth && held[place].length === depth) full++;
    });
    const busy = moves.filter(({ stay }) => recording.places[recording.place[stay]].role === OUTPUT).length;
    const share = Math.round((100 * recording.delivered[cycle]) / recording.outputs / (cycle + 1));
    const idle = new Set(blocked.map((stay) => recording.destOf(stay))).size;
    return [
      `${counted(inside, "flit")} inside, ${counted(full, "queue")} full.`,
      `Outputs that get a flit: ${figure(busy)} of ${figure(recording.outputs)}.`,
      ...(idle ? [`Head-of-line blocking idles ${idle}.`] : []),
      `Throughput since cycle ${this.clock(0)}: ${share}%.`,
    ].join(" ");
  }

  showChoices() {
    const listed = this.packetsInSight().slice(0, MOST_LISTED);
    if (this.followed !== null && !listed.includes(this.followed)) listed.unshift(this.followed);
    const options = listed.map((packet) => {
      const { source, dest, created } = this.recording.packets[packet];
      return new Option(`${source} → ${dest}, from cycle ${this.clock(created)}`, packet);
    });
    this.parts.packets.replaceChildren(new Option("no packet", ""), ...options);
    this.parts.packets.value = this.followed ?? "";
  }

  showLegend() {
    const byWait = this.parts.colour.value === "wait", outputs = this.recording.shape.nodes ?? this.recording.outputs;
    const colours = byWait ? BY_WAIT : BY_DESTINATION.slice(0, outputs);
    const chips = colours.map((colour, index) => {
      const style = `background: ${colour}; color: ${inkOn(colour)}`;
      return element("b", byWait ? WAITS[index] : String(index), { style });
    });
    const after = !byWait && outputs > colours.length ? " and so on, round again" : "";
    const swatches = (colours) => colours.map((colour) => element("i", [], { style: `background: ${colour}` }));
    this.parts.key.textContent = this.layout.key;
    this.parts.loads.replaceChildren(`Links in the last ${RECENT} cycles: idle `, ...swatches(BY_LOAD), " busy");
    this.parts.fills.replaceChildren("Routers' buffers: empty ", ...swatches(BY_FILL), " half full or more");
    this.parts.colours.replaceChildren(byWait ? "Cycles waited in this buffer " : "Destination ", ...chips, after);
  }

  showJourney() {
    const { parts, recording, followed } = this;
    parts.journey.hidden = followed === null;
    if (followed === null) return;
    const { source, dest, flits, created, latency } = recording.packets[followed];
    const { arrived, front, left, place, places } = recording, way = recording.way(followed);
    const between = (from, to) => (from === NEVER ? "" : to === NEVER ? "for ever" : figure(to - from));
    const row = (name, from, atFront, to) => {
      const isShown = from >= 0 && from < recording.cycles, when = this.clock(from);
      const link = isShown ? element("button", when, { onclick: () => this.goTo(from), title: "Go there" }) : when;
      const cells = [link, between(from, atFront), between(atFront, to), to === NEVER ? "never" : this.clock(to)];
      return element("tr", [element("td", name), ...cells.map((cell) => element("td", cell, { className: "n" }))]);
    };
    parts.stays.replaceChildren(
      row("Its source's own queue", created, arrived[way[0]], arrived[way[0]]),
      ...way.map((stay) => row(this.layout.nameOf(places[place[stay]]), arrived[stay], front[stay], left[stay])),
    );
    const waited = way.reduce((sum, stay) => sum + left[stay] - arrived[stay], arrived[way[0]] - created);
    const took = `Its tail is out after ${counted(latency, "cycle")}; its head waits for ${figure(waited)}.`;
    const ending = latency < 0 ? "It never arrives." : took;
    parts.summary.textContent = `${counted(flits, "flit")} from ${source} to ${dest}. ${ending}`;
  }

  // Marks the row of the head's place, and scrolls the picture if the head has left it.
  showHead() {
    const { recording, cycle } = this, way = recording.way(this.followed);
    const index = way.findLastIndex((stay) => recording.arrived[stay] <= cycle);
    const isOut = cycle > recording.left[way.at(-1)];
    [...this.parts.stays.children].forEach((row, at) => row.classList.toggle("chosen", at === index + 1 && !isOut));
    if (index < 0 || isOut) return;
    const place = recording.place[way[index]], slot = Math.max(0, this.frame.held[place].indexOf(way[index]));
    const at = slotOf(this.layout.strips[place], slot), { corner, scale, width, height } = this.view;
    const [x, y] = plus([0, 0], plus(at, corner, -1), scale);
    if (x < 0 || y < 0 || x > width || y > height) this.centreOn(at);
  }

  // The scrolling box holds a sheet as large as the whole picture, and a canvas as large as what shows of it.
  fit() {
    const { panes, overview, view, sheet, canvas } = this.parts, { width, height, focus } = this.layout;
    const tallest = Math.max(320, innerHeight - 230), room = panes.clientWidth - (view.offsetWidth - view.clientWidth);
    const down = focus && height > 1.3 * tallest ? Infinity : tallest / height;
    const whole = Math.min(1.5, Math.max(room / width, focus ? 0.6 : 0), down);
    if (this.scale < 1.01 * whole) this.scale = 0;
    const scale = this.scale || whole;
    overview.hidden = !this.overview || !this.scale;
    const [wide, high] = [Math.floor(width * scale), Math.floor(height * scale)];
    view.style.maxHeight = `${tallest + 2}px`; // with its border
    Object.assign(sheet.style, { width: `${wide}px`, height: `${high}px` });
    const size = { width: Math.min(wide, view.clientWidth), height: Math.min(high, view.clientHeight) };
    Object.assign(canvas.style, { width: `${size.width}px`, height: `${size.height}px` });
    this.view = { corner: [view.scrollLeft / scale, view.scrollTop / scale], scale, ...size };
  }

  centreOn([x, y]) {
    this.fit();
    const { scale, width, height } = this.view;
    this.parts.view.scrollTo(x * scale - width / 2, y * scale - height / 2);
  }

  draw() {
    this.fit();
    this.picture.draw(this.frame, this.view, { followed: this.followed, byWait: this.parts.colour.value === "wait" });
    if (this.parts.overview.hidden) return;
    const room = [this.parts.overview.clientWidth, Math.max(260, innerHeight - 300)];
    this.overview.draw(this.frame, this.view, this.followed, room);
  }

  clock(cycle) {
    return figure(this.recording.first + cycle);
  }
}

for (const root of document.querySelectorAll(".replay")) {
  unpack(root.dataset.recording)
    .then((recording) => new Player(root, recording))
    .catch((error) => {
      root.querySelector("[data-part=status]").textContent = `This browser cannot show the replay: ${error}`;
    });
}
