// Where the places of a network are drawn, whatever its topology.
//
// A router is a disc, with its ports around it. Each port is as near as there is room to the way that its link
// leaves. Flits keep to the right: seen from the router, a port's buffers are on the left and its output on the right.

const TURN = 2 * Math.PI;
const LINK_STRIP = 60, LOCAL_STRIP = 46, NODE_RADIUS = 13;

const heading = (angle) => [Math.cos(angle), Math.sin(angle)];

function bezier(points, steps) {
  const between = (ends, share) => ends.slice(1).map((end, n) => plus(ends[n], plus(end, ends[n], -1), share));
  return Array.from({ length: steps + 1 }, (_, step) => {
    let ends = points;
    while (ends.length > 1) ends = between(ends, step / steps);
    return ends[0];
  });
}

// A curve that leaves one point and reaches another, each in a given direction.
function smooth(from, leaving, to, arriving) {
  const reach = Math.min(130, 0.4 * Math.hypot(...plus(to, from, -1)));
  return bezier([from, plus(from, leaving, reach), plus(to, arriving, -reach), to], 14);
}

// The floorplan of tb/network.py, with y downwards. Each wire gains the direction in which it `leaves`.
function planOf({ routers, wires }) {
  const top = routers.reduce((most, [, y]) => Math.max(most, y), 0);
  const centres = routers.map(([x, y]) => [x, top - y]);
  const planned = rowsOf(wires).map((wire) => {
    const chord = plus(centres[wire.sink], centres[wire.source], -1), along = unit(chord);
    const middle = plus(plus(centres[wire.source], chord, 0.5), rightOf(along), wire.bend);
    const leaves = wire.wraps ? plus([0, 0], along, -1) : unit(plus(chord, rightOf(along), 4 * wire.bend));
    return { ...wire, along, middle, leaves };
  });
  return { centres, wires: planned, size: [centres.reduce((most, [x]) => Math.max(most, x), 0), top] };
}

// The angle of each port on a disc. A port reaches `left` and `right` of its line; a link's `wants` an angle.
function spread(ports, radius) {
  const ring = ports.map((port, index) => ({ ...port, index, angle: port.wants })).filter((port) => "wants" in port);
  const next = (n) => ring[(n + 1) % ring.length];
  const gapAfter = (n) => next(n).angle - ring[n].angle + (n === ring.length - 1) * TURN;
  const roomAfter = (n) => gapAfter(n) - Math.atan(ring[n].right / radius) - Math.atan(next(n).left / radius);
  ring.sort((a, b) => a.angle - b.angle);

  // The nodes' own ports share the widest gaps between the links.
  const own = ports.map((port, index) => ({ ...port, index })).filter((port) => !("wants" in port));
  if (!ring.length && own.length) ring.push({ ...own.shift(), angle: -TURN / 4 });
  const gaps = ring.map((port, n) => ({ from: port.angle + Math.atan(port.right / radius), room: roomAfter(n), count: 0 }));
  const crowding = (gap) => gap.room - 0.4 * gap.count;
  for (const _ of own) gaps.reduce((best, gap) => (crowding(gap) >= crowding(best) - 1e-6 ? gap : best)).count++;
  for (const [n, { from, room, count }] of [...gaps.entries()].reverse()) {
    const each = Math.min(room / count, 1.1), first = from + (room - each * (count - 1)) / 2;
    const placed = own.splice(own.length - count).map((port, k) => {
      return { ...port, angle: first + k * each + (port.left - port.right) / 2 / radius };
    });
    ring.splice(n + 1, 0, ...placed);
  }

  for (let round = 0; round < 60 * ring.length && ring.length > 1; round++) {
    ring.forEach((port, n) => {
      const overlap = Math.max(0, -roomAfter(n)) / 2;
      port.angle -= overlap;
      next(n).angle += overlap;
    });
  }
  const isTrue = ring.every((port) => !("wants" in port) || Math.abs(port.angle - port.wants) < 0.01);
  return { isTrue, angles: ring.sort((a, b) => a.index - b.index).map((port) => port.angle) };
}

// The smallest disc on which all links leave as they want to; if that would be large, one that just has room.
function arrange(routers) {
  const keys = routers.map((ports) => ports.map((port) => [port.wants?.toFixed(2), port.left, port.right]).join());
  const distinct = new Map(keys.map((key, router) => [key, routers[router]]));
  const girth = Math.max(...[...distinct.values()].map((ports) => ports.reduce((sum, p) => sum + p.left + p.right, 0)));
  const at = (slack) => {
    const radius = Math.max(30, (slack * girth) / TURN);
    const found = new Map([...distinct].map(([key, ports]) => [key, spread(ports, radius)]));
    const isTrue = [...found.values()].every((each) => each.isTrue);
    return { radius, isTrue, angles: keys.map((key) => found.get(key).angles) };
  };
  for (let slack = 1.1; slack < 1.8 && distinct.size < 100; slack += 0.1) {
    const found = at(slack);
    if (found.isTrue) return found;
  }
  return at(1.15);
}

function networkLayout({ places, shape }, slots) {
  const plan = planOf(shape), { channels, planes, nodes, local } = shape;
  const thickness = channels <= 2 ? 14 : channels <= 4 ? 11 : 9, bundle = channels * thickness;
  const trunkOf = (channel) => 2 + ((Math.floor((channel * planes) / channels) + 0.5) * bundle) / planes;

  // A router's ports, by their numbers. A node's has its `stream` port, and may lack its input or its output.
  const ports = plan.centres.map(() => new Map()), ofStream = [];
  for (const wire of plan.wires) {
    const wants = Math.atan2(wire.leaves[1], wire.leaves[0]);
    ports[wire.source].set(wire.port, { wire, wants, left: bundle + 4, right: trunkOf(channels - 1) + 9 });
  }
  shape.streams.forEach((streams, router) => {
    streams.forEach((stream, index) => (ofStream[stream] = { router, side: local + index }));
  });
  for (const { role, node, side, channel, depth } of places) {
    if (!depth || (role === QUEUE && side < local)) continue;
    const where = role === QUEUE ? { router: node, side } : ofStream[node];
    const port = ports[where.router].get(where.side) ?? { left: 9, right: 9, lanes: 0 };
    port.stream = shape.streams[where.router][where.side - local];
    if (role === OUTPUT) port.right = 19;
    if (role === QUEUE) port.left = 4 + (port.lanes = Math.max(port.lanes, channel + 1)) * thickness;
    ports[where.router].set(where.side, port);
  }
  const { radius, isTrue, angles } = arrange(ports.map((each) => [...each.values()]));
  ports.forEach((each, router) => [...each.values()].forEach((port, n) => (port.out = heading(angles[router][n]))));

  const pitch = 2 * radius + (isTrue ? 110 : 240), wraps = plan.wires.some((wire) => wire.wraps);
  const bent = plan.wires.reduce((most, wire) => Math.max(most, Math.abs(wire.bend)), 0);
  const margin = Math.max(radius + (wraps ? 120 : 100), bent * pitch + bundle + 10);
  const scaled = (point) => plus([margin, margin], point, pitch), centres = plan.centres.map(scaled);
  const beside = (router, { out }, far, right) => plus(plus(centres[router], out, radius + far), rightOf(out), right);
  const inwards = ({ out }) => plus([0, 0], out, -1);
  const deepest = (most, { role, side, depth }) => Math.max(most, role === QUEUE && side >= local && depth);
  const localSlots = Math.min(slots, places.reduce(deepest, 1));
  const length = Math.min(15, LINK_STRIP / slots), localLength = Math.min(12, LOCAL_STRIP / localSlots);

  const leads = new Map();
  function leadOf(wire, trunk) {
    const [source, sink] = [ports[wire.source].get(wire.port), ports[wire.sink].get(wire.sink_port)];
    const start = beside(wire.source, source, 0, trunk), mouth = beside(wire.sink, sink, slots * length + 10, -trunk);
    if (wire.wraps) return [[start, plus(start, source.out, 80)], [plus(mouth, sink.out, 40), mouth]];
    if (isTrue && !wire.bend) return [[start, mouth]];
    const clear = plus(start, source.out, slots * length + 10);
    if (!wire.bend) return [[start, ...smooth(clear, source.out, mouth, inwards(sink))]];
    const middle = plus(scaled(wire.middle), rightOf(wire.along), 6);
    return [[start, ...smooth(clear, source.out, middle, wire.along), ...smooth(middle, wire.along, mouth, inwards(sink))]];
  }

  function stripOf({ role, node, side, channel, depth }) {
    const where = role === QUEUE ? { router: node, side } : ofStream[node], port = ports[where.router].get(where.side);
    const at = (far, right) => beside(where.router, port, far, right), way = inwards(port);
    if (role === OUTPUT) return { at: at(6 + 10 * depth, 10), way: port.out, slots: depth, length: 10, thickness: 13, lead: [] };
    if (role === PORT) {
      const front = at(7 + localSlots * localLength, -2 - (port.lanes * thickness) / 2);
      return { at: front, way, slots: 1, length: 12, thickness: 13, lead: [] };
    }
    const lane = { at: at(2, -2 - (channel + 0.5) * thickness), way, slots: Math.min(slots, depth), thickness };
    if (side >= local) return { ...lane, length: localLength, lead: [] };
    const wire = ports[port.wire.sink].get(port.wire.sink_port).wire, key = [node, side, trunkOf(channel)].join();
    if (!leads.has(key)) leads.set(key, leadOf(wire, trunkOf(channel)));
    return { ...lane, length, lead: leads.get(key), wire, plane: Math.floor((channel * planes) / channels) };
  }

  const isNode = nodes === centres.length && shape.streams.every((streams, router) => streams[0] === router);
  const hasClasses = ofStream.length > nodes, suffix = (stream) => shape.classes[Math.floor(stream / nodes)];
  const labels = centres.map((at, n) => (isNode ? { at, text: n, output: n, radius: n > 99 ? 18 : 15 } : { at, text: `R${n}` }));
  ports.forEach((each, router) => {
    for (const port of each.values()) {
      if (port.wire || (isNode && !hasClasses)) continue;
      const node = port.stream % nodes, text = hasClasses ? `${node}${suffix(port.stream)[0]}` : node;
      labels.push({ at: beside(router, port, 82, (port.right - port.left) / 4), text, output: node, radius: NODE_RADIUS });
    }
  });
  const nameOf = ({ role, node, side, channel }) => {
    const nodeOf = (stream) => `node ${stream % nodes}${hasClasses ? ` (${suffix(stream)[1]})` : ""}`;
    if (role !== QUEUE) return `${role === PORT ? "Port" : "Output"} of ${nodeOf(node)}`;
    const from = side < local ? `router ${ports[node].get(side).wire.sink}` : nodeOf(shape.streams[node][side - local]);
    return `Router ${node}, from ${from}, VC ${channel % (channels / planes)}`;
  };
  const failed = plan.wires.filter((wire) => wire.failed && wire.source < wire.sink);
  return {
    width: 2 * margin + plan.size[0] * pitch,
    height: 2 * margin + plan.size[1] * pitch,
    strips: places.map((place) => (place.depth ? stripOf(place) : null)),
    wires: [...leads.values()].flat(),
    broken: failed.flatMap((wire) => leadOf(wire, 0)),
    discs: centres.map((at) => ({ at, radius })),
    labels,
    nameOf,
    key:
      `A grey disc is a router, and a numbered disc ${isNode && !hasClasses ? "in it is its node" : "beside it is a node's port"}. ` +
      "Each row of slots is the buffer of one VC, and a grey line is the link that feeds it." +
      (failed.length ? " A dashed line is a failed link." : ""),
    plan: { ...plan, pitch, margin },
  };
}
