// Where the places of a pod are drawn: its chips on a circle, round the switch if there is one.
//
// Each direction of a link is one long strip, and flits keep to the right. A chip's ports point outwards.

const CHIP_RADIUS = 19, SWITCH_RADIUS = 62;

function podLayout({ places, shape: { chips } }, slots) {
  const links = places.filter((place) => place.role === QUEUE);
  const radius = Math.max(250, 32 * chips), middle = [radius + 80, radius + 80];
  const outwards = (chip) => heading(TURN * ((chip + 0.5) / chips - 0.25));
  const centreOf = (node) => (node < chips ? plus(middle, outwards(node), radius) : middle);
  const clearOf = (node) => 8 + (node < chips ? CHIP_RADIUS : SWITCH_RADIUS);
  const thickness = links.length > 2 * chips ? Math.max(3, 36 / chips) : chips > 8 ? 10 : 14;

  // A link's `node` sends, through its port `side`, to the node that is its `channel`.
  const strips = places.map(({ role, node, side, channel }) => {
    if (role !== QUEUE) {
      const out = outwards(node), isPort = role === PORT;
      const at = plus(plus(centreOf(node), out, CHIP_RADIUS + (isPort ? 6 : 22)), rightOf(out), isPort ? -10 : 10);
      return { at, way: plus([0, 0], out, isPort ? -1 : 1), slots: 1, length: 16, thickness: 16, lead: [] };
    }
    const chord = plus(centreOf(channel), centreOf(node), -1), way = unit(chord);
    const isSecond = chips === 2 && side > 0 && node < chips; // a ring of two joins its chips twice
    const at = plus(plus(centreOf(channel), way, -clearOf(channel)), rightOf(way), (thickness + 2) * (0.5 + isSecond));
    const length = (Math.hypot(...chord) - clearOf(node) - clearOf(channel)) / slots;
    return { at, way, slots, length, thickness, lead: [] };
  });

  const nodes = [...new Set(links.map((link) => link.node))], called = (node) => (node < chips ? `chip ${node}` : "the switch");
  return {
    width: 2 * middle[0],
    height: 2 * middle[1],
    strips,
    key: "A numbered disc is a chip, and the two squares beside it are its ports in and out. Flits keep right on a link.",
    discs: nodes.map((node) => ({ at: centreOf(node), radius: clearOf(node) - 4 })),
    labels: nodes.map((node) => {
      const at = centreOf(node);
      return node < chips ? { at, text: node, output: node, radius: CHIP_RADIUS - 2 } : { at, text: "switch" };
    }),
    nameOf: ({ role, node, channel }) =>
      [`Port of ${called(node)}`, `Link from ${called(node)} to ${called(channel)}`, `Output of ${called(node)}`][role],
  };
}
