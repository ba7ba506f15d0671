// Where each place is drawn.
//
// A layout has a `strip` for each place that exists: a row of slots whose front is at `at`, and along which
// flits move in the direction `way`. `lead` has the lines that bring flits to its back. A layout with a
// `focus` may be too large to show whole, and is first scrolled to there. One with a `plan` has an overview.
// `key` tells the reader what its shapes stand for.

const plus = ([x, y], [dx, dy], times = 1) => [x + dx * times, y + dy * times];
const rightOf = ([dx, dy]) => [-dy, dx];
const unit = (vector) => plus([0, 0], vector, 1 / (Math.hypot(...vector) || 1));
const backOf = (strip) => plus(strip.at, strip.way, -strip.slots * strip.length);
const slotOf = (strip, slot) => plus(strip.at, strip.way, -(slot + 0.5) * strip.length);

const MOST_EMPTY_SLOTS = 64; // of a deeper queue, only as many are drawn as the fullest one uses

function layOut(recording) {
  const depth = recording.places.reduce((most, place) => Math.max(most, place.role === QUEUE && place.depth), 1);
  const slots = Math.min(depth, Math.max(MOST_EMPTY_SLOTS, recording.fullest()));
  const { queues, chips } = recording.shape;
  const found = (queues ? switchLayout : chips ? podLayout : networkLayout)(recording, slots);
  return { depth, slots, boxes: [], discs: [], wires: [], broken: [], ...found };
}

function switchLayout({ places, outputs, shape }, slots) {
  const inputs = places.filter((place) => place.role === PORT).length;
  const isVoq = shape.queues === "voq", isCrowded = Math.max(inputs, outputs) > 16;
  const thickness = isCrowded ? 11 : 20, way = [1, 0], length = Math.min(20, 560 / slots);
  const lane = isVoq ? Math.max(2, Math.min(thickness, 64 / outputs)) : thickness;
  const row = isVoq ? Math.max(lane * outputs, thickness) + 10 : 1.9 * thickness;
  const height = Math.max(inputs * row, outputs * 1.9 * thickness) + 8;
  const front = 84 + slots * length, exit = front + 250;
  const middle = (index, count) => 6 + ((index + 0.5) * (height - 8)) / count;

  const labels = [];
  const strips = places.map(({ role, node, channel, depth }) => {
    const y = middle(node, role === OUTPUT ? outputs : inputs);
    if (role === QUEUE) {
      const at = [front, isVoq ? y + (channel - (outputs - 1) / 2) * lane : y];
      return { at, way, slots, length, thickness: lane, lead: [] };
    }
    if (role === PORT) labels.push({ at: [24, y], text: `in ${node}` });
    else labels.push({ at: [exit + 24, y], text: node, output: node, radius: 0.6 * thickness });
    return { at: [role === PORT ? 68 : exit, y], way, slots: depth, length: 20, thickness, lead: [] };
  });
  const boxes = [{ at: [front + 95, height / 2], way, size: [170, height - 8] }];
  const nameOf = ({ role, node, channel }) =>
    [`Port of input ${node}`, `Queue of input ${node}${isVoq ? ` for output ${channel}` : ""}`, `Output ${node}`][role];
  const key = `From the left: each input's port, its ${isVoq ? "queue for each output" : "queue"}, the crossbar (grey), and each output's buffer and number. A line is a flit's move.`;
  return { width: exit + (isVoq ? 48 : 160), height, strips, labels, boxes, nameOf, key, focus: [front, 0] };
}
