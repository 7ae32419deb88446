// The machine, coloured by load. Loads are in thousandths of what a resource could carry during the launch.

const LOAD_STOPS = [[125, 185, 235], [135, 120, 225], [210, 80, 170], [230, 45, 40]];

function loadColour(load) {
  if (load === 0) return 'var(--line)';
  const position = clamp(load / 1000, 0, 0.9999) * (LOAD_STOPS.length - 1);
  const [low, high] = LOAD_STOPS.slice(Math.floor(position));
  return `rgb(${low.map((value, i) => Math.round(value + (high[i] - value) * (position % 1)))})`;
}

const loadText = (load) => (load === 0 ? 'idle' : load < 10 ? '<1%' : `${Math.round(load / 10)}%`);

function machineDrawing(machine) {
  const picture = svg('svg', {role: 'img', 'aria-label': 'The machine’s parts and links, coloured by load'});
  const [rowHeight, boxHeight] = [74, 26];
  function paint() {
    const width = frame.clientWidth;
    const parts = machine.rows.flatMap((row, r) => row.map((part, i) =>
      ({...part, x: width * (i + 0.5) / row.length, y: 16 + r * rowHeight, width: Math.min(width / row.length - 4, 66)})));
    const sagOf = (a, b) => (a.y === b.y ? 12 + 240 * Math.abs(a.x - b.x) / width : 0);
    const link = ([from, to, forth, back, label]) => {
      const [a, b, load] = [parts[from], parts[to], Math.max(forth, back)];
      const [fromY, toY] = [[a, b], [b, a]].map(([end, other]) => end.y + (other.y < end.y ? -1 : 1) * boxHeight / 2);
      const isCounted = label !== 'failed' && label !== 'no limit';
      return svg('path.link', {
        d: `M${a.x},${fromY} Q${(a.x + b.x) / 2},${(fromY + toY) / 2 + sagOf(a, b)} ${b.x},${toY}`,
        'stroke-width': load === 0 ? 1 : 1.5 + load / 400, 'stroke-dasharray': !isCounted && '3 4',
        style: {stroke: label === 'failed' ? 'var(--error)' : loadColour(load)},
      }, svg('title', {}, `${a.name} → ${b.name}: `, isCounted ? `${loadText(forth)}; back: ${loadText(back)} (${label})` : label));
    };
    const box = (part) => {
      const loads = Object.entries(part.loads);
      const load = Math.max(0, ...loads.map(([, share]) => share));
      const name = part.name.replace(/^node\d+\./, '');
      const label = [name, name.replace(/\D+/, '')].find((text) => text.length * 6.5 + 4 <= part.width);
      return svg('g.part', {transform: `translate(${part.x - part.width / 2} ${part.y - boxHeight / 2})`},
        svg('title', {}, [part.name, ...loads.map(([what, share]) => `${what} ${loadText(share)}`)].join('; ')),
        svg('rect', {width: part.width, height: boxHeight, rx: 5, style: load > 0 && {stroke: loadColour(load), strokeWidth: 2.5}}),
        label && svg('text', {x: part.width / 2, y: 17, 'text-anchor': 'middle'}, label));
    };
    const lowest = machine.links.map(([a, b]) => parts[a].y + sagOf(parts[a], parts[b]) / 2);
    picture.setAttribute('height', Math.max(extent(lowest)[1] + 18, parts.at(-1).y + 16));
    const loadOf = ([, , forth, back]) => Math.max(forth, back);
    fill(picture, [...machine.links].sort((a, b) => loadOf(a) - loadOf(b)).map(link), parts.map(box));
  }
  const frame = html('div.machine', {style: {minWidth: `${9 * extent(machine.rows.map((row) => row.length))[1]}px`}}, picture);
  return scroller('The machine', painted(frame, paint));
}

function nodeHeat({heat, nodes, nodes_per_cell: step}) {
  const nameOf = (cell) => (step === 1 ? `node ${cell}` : `nodes ${cell * step}-${Math.min((cell + 1) * step, nodes) - 1}`);
  return html('figure', {}, html('figcaption', {}, `The busiest resource of each class, from node 0 to node ${nodes - 1}`),
    html('div.heat', {}, heat.map(([name, loads]) => [html('span', {}, name), html('div', {}, loads.map((load, cell) =>
      html('span', {title: `${nameOf(cell)}: ${loadText(load)}`, style: {background: loadColour(load)}})))])));
}

function machinePicture(machine) {
  const scale = html('span.scale', {style: {background: `linear-gradient(to right, ${LOAD_STOPS.map((stop) => `rgb(${stop})`)})`}});
  return [
    machine.only_node !== undefined && aside(`Node ${machine.only_node}, the busiest of ${machine.nodes}, and the network above it.`),
    machineDrawing(machine),
    machine.omitted_parts > 0 && aside(`${counted(machine.omitted_parts, 'part')} did not fit.`),
    html('div.legend', {}, html('span', {}, swatch(loadColour(0)), 'idle'), html('span', {}, '0%', scale, '100% of its rate, over the launch'),
      html('span', {}, 'A link shows its busier direction, and a part its memory or switching. Dashed links have no limit, or in red have failed.')),
    machine.heat?.length > 0 && nodeHeat(machine),
  ];
}
