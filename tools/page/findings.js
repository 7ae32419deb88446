// A finding and its picture. The boxes are laid out by the browser, and arrows are drawn over them afterwards.

const RELATIONS = {
  conflicts: 'can overlap in time, on the same bytes',
  lacks: 'order that is missing',
  orders: 'order that holds',
  weak: 'shows progress, but publishes no store',
  awaits: 'waits for',
  feeds: 'data',
  taints: 'wrong data',
};

// A route is a path with its last point, and the direction in degrees in which it arrives there.
function arrow(relation, {d, end, angle}) {
  return svg('g.arrow', {'data-relation': relation}, svg('path', {d}),
    svg('polygon', {points: '1,0 -9,-5 -9,5', transform: `translate(${end}) rotate(${angle})`}));
}

function boxOf(element) {
  const {offsetLeft: left, offsetTop: top, offsetWidth: width, offsetHeight: height} = element;
  return {left, top, right: left + width, bottom: top + height, x: left + width / 2, y: top + height / 2};
}

function routeDown(a, b, x = b.x, drop = 12) {
  return {d: `M${a.x},${a.bottom} V${a.bottom + drop} H${x} V${b.top - 6}`, end: [x, b.top - 1], angle: 90};
}

// Leaves `a` by one side and enters `b` by one; a side is 1 for the right and -1 for the left.
function routeSideways(a, out, b, into, shift, between) {
  const edge = (box, side) => (side > 0 ? box.right : box.left);
  const [start, end] = [[edge(a, out), a.y - shift], [edge(b, into) + into, b.y + shift]];
  const neck = [end[0] + 8 * into, end[1]];
  const reach = out === into ? 28 : Math.max(Math.abs(neck[0] - start[0]) / 2, Math.min(Math.abs(a.y - b.y) / 4, 30));
  const middle = between?.(start, neck) ?? `C${start[0] + out * reach},${start[1]} ${neck[0] + into * reach},${neck[1]}`;
  return {d: `M${start} ${middle} ${neck}`, end, angle: into > 0 ? 180 : 0};
}

function diagram(grid, relations, drawArrows) {
  const overlay = svg('svg.overlay', {'aria-hidden': 'true'});
  grid.append(overlay);
  const key = (relation) => html('span', {}, svg('svg', {width: 36, height: 12, 'aria-hidden': 'true'},
    arrow(relation, {d: 'M0,6 H28', end: [34, 6], angle: 0})), RELATIONS[relation]);
  return html('figure.diagram', {}, scroller('Diagram', painted(grid, () => fill(overlay, drawArrows()))),
    relations.length > 0 && html('div.legend', {}, [...new Set(relations)].map(key)));
}

// Each stop comes below the one before it in its block and, where that makes no cycle, below what points at it.
function rowsOf(stops, arrows) {
  const after = stops.map((stop, i) => (stops[i + 1]?.lane === stop.lane ? [[i + 1, 1]] : []));
  const reaches = (from, to, seen = new Set()) =>
    from === to || (!seen.has(from) && after[from].some(([next]) => reaches(next, to, seen.add(from))));
  for (const [from, to, relation] of arrows)
    if (relation !== 'awaits' && !reaches(to, from)) after[from].push([to, relation === 'conflicts' ? 1 : 0]);
  const rows = stops.map(() => 0);
  for (const _ of stops)
    after.forEach((nexts, i) => nexts.forEach(([next, gap]) => { rows[next] = Math.max(rows[next], rows[i] + gap); }));
  // A neighbour that leads up to an op sits right above it.
  for (let i = stops.length - 1; i >= 0; --i)
    if (stops[i].note === undefined && stops[i - 1]?.lane !== stops[i].lane && after[i].length) rows[i] = rows[i + 1] - 1;
  return rows;
}

function opHeading(place) {
  return html('div.what', {}, html('code', {}, place.name), html('span', {}, `${opText(place)} · line ${place.line}`));
}

function lanesPicture(picture, finding) {
  const lanes = sortedSet(picture.stops.map((stop) => stop.lane));
  const stops = [...picture.stops];
  if (picture.arrows.some(([from, to]) => Math.max(from, to) === picture.stops.length))
    stops.push({lane: lanes.push(lanes.length) - 1, note: `${counted(picture.other_blocks, 'more block')}`, isStandIn: true});
  const rows = rowsOf(stops, picture.arrows);
  const atFault = new Set(picture.arrows.flatMap(([from, to, relation]) =>
    ({conflicts: [from, to], awaits: [from]}[relation] ?? [])));
  const boxes = stops.map((stop, i) => {
    const tone = stop.note === undefined || stop.isStandIn ? 'quiet' :
      atFault.has(i) || atFault.size === 0 ? finding.severity : 'plain';
    const before = stops[i - 1]?.lane === stop.lane ? stops[i - 1].op ?? -1 : -1;
    const gap = stop.op - before - 1;
    return html('div.op', {'data-tone': tone, 'data-gap': gap > 0 && `⋮ ${counted(gap, 'op')}`,
      style: {gridColumn: stop.lane + 1, gridRow: rows[i] + 2}},
    stop.op !== undefined && opHeading(stop), stop.note && html('p', {}, stop.note));
  });
  const heading = (stop) => (stop.isStandIn ? 'elsewhere' : laneText(stop) + (stop.block === undefined ? '’s caller' : ''));
  const grid = html('div.lanes', {style: {gridTemplateColumns: `repeat(${lanes.length}, minmax(110px, 270px))`}},
    lanes.map((lane) => html('div.lane', {style: {gridColumn: lane + 1, gridRow: `1 / ${extent(rows)[1] + 3}`}},
      html('span', {}, heading(stops.find((stop) => stop.lane === lane && stop.block >= 0) ?? stops.find((stop) => stop.lane === lane))))),
    boxes);
  const draw = ([from, to, relation]) => {
    const [a, b] = [boxOf(boxes[from]), boxOf(boxes[to])];
    const apart = stops[to].lane - stops[from].lane;
    const side = Math.sign(apart) || (relation === 'lacks' ? -1 : 1);
    if (apart === 0 && relation === 'lacks' && to === from + 1) {
      return [arrow(relation, routeDown(a, b)),
        svg('text', {x: a.x - 10, y: (a.bottom + b.top) / 2 + 4, 'data-relation': relation}, 'missing')];
    }
    if (apart === 0) return arrow(relation, routeSideways(a, side, b, side, 8));
    if (Math.abs(apart) === 1) {
      const isMutual = picture.arrows.some(([x, y]) => x === to && y === from);
      return arrow(relation, routeSideways(a, side, b, -side, 0, isMutual && side < 0 ? (start, neck) =>
        `Q${(start[0] + neck[0]) / 2},${Math.max(start[1], neck[1]) + 40}` : null));
    }
    // One that passes other lanes runs below them.
    const floor = grid.offsetHeight - 8;
    return arrow(relation, routeSideways({...a, y: a.bottom - 7}, side, {...b, y: b.bottom - 9}, -side, 0,
      (start, neck) => `h${side * 16} V${floor} H${neck[0] - side * 8} V${neck[1]} L`));
  };
  return diagram(grid, picture.arrows.map(([, , relation]) => relation), () => picture.arrows.map(draw));
}

function ancestorBox(node) {
  if (node.skipped) return html('div.op', {'data-tone': 'quiet'}, html('p', {}, `${counted(node.skipped, 'op')} in between`));
  if (node.operands) return html('div.op', {'data-tone': 'quiet'}, html('p', {}, counted(node.operands, 'more operand')));
  const tone = node.culprit || node.misses ? 'error' : node.origin === 'op' && !node.folded ? 'plain' : 'quiet';
  if (node.origin !== 'op') {
    const flaw = {misplaced: 'the wrong place', undefined: 'not written in this launch', input: node.culprit && 'the wrong rank'};
    return html('div.op', {'data-tone': tone}, html('p', {}, html('b', {}, `rank ${node.rank}`), ` ${node.note}`),
      flaw[node.origin] && html('p.flaw', {}, flaw[node.origin]));
  }
  const ranks = (list) => `rank${/\D/.test(list) ? 's' : ''} ${list}`;
  return html('div.op', {'data-tone': tone}, opHeading(node), html('p', {}, `${laneText(node)}: ${node.note}`),
    node.inputs && html('p.holds', {}, `has the input of ${ranks(node.inputs)}${node.folded ? ', from earlier ops' : ''}`),
    node.repeated && html('p.flaw', {}, `${ranks(node.repeated)} more than once`),
    node.misses && html('p.flaw', {}, `rank ${node.rank}’s own input is not in it`));
}

function tally({tally: counts, rightful}) {
  const names = {right: 'once', missing: 'missing', surplus: rightful === undefined ? 'more than once' : 'does not belong'};
  const states = counts.map((count, rank) => {
    const wanted = rightful === undefined || rightful === rank ? 1 : 0;
    return count < wanted ? 'missing' : count > wanted ? 'surplus' : wanted ? 'right' : 'unwanted';
  });
  if (!states.includes('missing') && !states.includes('surplus')) return null;
  const isSmall = counts.length <= 32;
  return html('figure', {}, html('figcaption', {}, `Whose input the result has${counts.length === 1024 ? ', of the first 1,024 ranks' : ''}`),
    html(isSmall ? 'div.tally' : 'div.tally.dense', {}, states.map((state, rank) =>
      html('span', {'data-state': state, title: `rank ${rank}: ${names[state] ?? 'not needed'}`}, isSmall && rank))),
    html('div.legend', {}, Object.keys(names).filter((state) => states.includes(state)).map((state) =>
      html('span', {}, html('span.swatch', {'data-state': state}), names[state]))));
}

// Data flows down, into the result.
function treePicture(picture) {
  const depthOf = (node) => 1 + Math.max(0, ...(node.sources ?? []).map(depthOf));
  const depth = depthOf(picture.tree);
  const nextColumn = Array(depth + 1).fill(1);
  const result = html('div.op.result', {'data-tone': 'error', style: {gridRow: depth + 1}}, html('p', {}, html('b', {}, 'the wrong output')));
  const boxes = [result];
  const edges = [];
  (function place(node, row, leftmost, reader, position) {
    const column = Math.max(leftmost, nextColumn[row]);
    const box = ancestorBox(node);
    nextColumn[row] = column + 1;
    Object.assign(box.style, {gridRow: row, gridColumn: column});
    boxes.unshift(box);
    edges.push([box, reader, (node.tainted ?? node.sources?.[0].tainted) ? 'taints' : 'feeds', position]);
    node.sources?.forEach((source, i) => place(source, row - 1, column, box, i));
  })(picture.tree, depth, 1, result, 0);
  const grid = html('div.tree', {style: {gridTemplateColumns: `repeat(${extent(nextColumn)[1] - 1}, minmax(140px, 290px))`}}, boxes);
  const draw = ([source, reader, relation, position]) => {
    const [a, b] = [boxOf(source), boxOf(reader)];
    return arrow(relation, routeDown(a, b, Math.min(b.x + 22 * position, b.right - 10), 5 + 4 * Math.min(position, 4)));
  };
  return [tally(picture), diagram(grid, edges.map(([, , relation]) => relation), () => edges.map(draw))];
}

function locationsTable(finding) {
  return [table('Places in the plan', ['#Line', 'Where', 'In the file', 'What happens'], finding.locations.map((place) =>
    [place.line, html('span.whole', {}, placeText(place)), html('code.excerpt', {}, place.text ?? ''), place.note ?? ''])),
  finding.omitted_locations > 0 && aside(`${counted(finding.omitted_locations, 'more place')}; --format json lists them.`)];
}

function findingCard(finding, picture, isOpen) {
  const first = finding.locations[0];
  const summary = [badge(finding.kind, finding.severity), html('h3', {}, capitalised(finding.message)),
    finding.allowed && badge('allowed', 'quiet'), finding.accepted && badge('accepted', 'quiet'),
    first && html('span.aside.whole', {}, `line ${first.line}`)];
  return fold('details.card.finding', summary, () => [
    facts([['Accepted', finding.accepted], ['Why', finding.why], ['Cause', finding.cause], ['To mend it', finding.help], ['Seen', finding.seen]]),
    picture && (picture.tree ? treePicture(picture) : lanesPicture(picture, finding)),
    first && fold('details.more', 'In the file', () => locationsTable(finding), !picture),
  ], isOpen);
}
