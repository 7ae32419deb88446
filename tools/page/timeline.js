// What each block does during one launch, with the critical path. Times are in nanoseconds.

const COSTS = ['launch', 'latency', 'waiting', 'bytes'];
const COST_NAMES = ['launch', 'latency', 'waiting', 'moving bytes'];
const costColour = (cost) => `var(--${COSTS[cost]})`;

function timelinePicture(timeline) {
  const {end} = timeline;
  const slicesOf = (numbers) => numbers && Array.from({length: numbers.length / COSTS.length}, (_, i) =>
    COSTS.map((_, cost) => numbers[i * COSTS.length + cost] / 100));
  const rows = timeline.rows.map((row) => ({...row, slices: slicesOf(row.hundredths)}));
  const mostAtWork = Math.max(0.01, ...rows.flatMap((row) => row.slices ?? []).map(([, latency, , bytes]) => latency + bytes));
  const [top, rowHeight] = [24, clamp(Math.floor(480 / rows.length), 4, 26)];
  const namesTracks = rowHeight >= 11 && rows[0].name !== undefined;
  const canvas = html('canvas', {style: {height: `${top + rows.length * rowHeight + 2}px`}});
  const tip = html('div.tip', {hidden: true});
  const range = html('span.aside', {role: 'status'});
  let [from, length, left, width, showsPath] = [0, end, 0, 0, true];
  const x = (time) => left + (time - from) / length * (width - left);
  const timeAt = (pixel) => from + (pixel - left) / (width - left) * length;

  function paintRow(pen, row, y, colours) {
    const height = rowHeight - (rowHeight > 8 ? 3 : 1);
    let begin = 0;
    for (const [until, cost, op] of row.spans ?? []) {
      const [a, b] = [Math.max(x(begin), left), Math.min(x(until), width)];
      begin = until;
      if (b <= a) continue;
      pen.fillStyle = colours[cost];
      pen.fillRect(a, y, b - a - (b - a > 8 ? 1 : 0), height);
      const [name] = timeline.ops[op];
      if (rowHeight < 20 || pen.measureText(name).width + 8 > b - a) continue;
      pen.fillStyle = colours[COSTS[cost] === 'bytes' ? 'on-bytes' : 'ink'];
      pen.fillText(name, a + 4, y + height / 2 - 2);
    }
    row.slices?.forEach(([launch, latency, waiting, bytes], i) => {
      const [a, b] = [i, i + 1].map((edge) => Math.round(clamp(x(end * edge / row.slices.length), left, width)));
      const ground = launch > waiting ? 'launch' : 'waiting';
      for (const [cost, share] of [[ground, launch + waiting > 0 ? 1 : 0], ['latency', (latency + bytes) / mostAtWork], ['bytes', bytes / mostAtWork]]) {
        pen.fillStyle = colours[COSTS.indexOf(cost)];
        pen.fillRect(a, y + height * (1 - share), b - a, height * share);
      }
    });
  }

  function paintLabels(pen, colours) {
    let free = 0;
    rows.forEach((row, i) => {
      const y = top + i * rowHeight + Math.max(rowHeight / 2 - 1, 5);
      pen.fillStyle = colours.muted;
      if (namesTracks) pen.fillText(row.name.replace('to rank', 'to'), 56, y, left - 60);
      if (row.group === rows[i - 1]?.group || y < free) return;
      pen.fillStyle = colours.ink;
      pen.fillText(row.group, 0, y);
      free = y + 11;
    });
    pen.fillStyle = colours.muted;
    for (const tick of roundTicks(from, from + length, (width - left) / 90)) {
      const label = timeText(tick / 1000, 7);
      pen.fillRect(Math.round(x(tick)), 4, 1, top - 6);
      if (x(tick) + pen.measureText(label).width + 4 < width) pen.fillText(label, x(tick) + 4, 10);
    }
  }

  function paintPath(pen, colours) {
    pen.beginPath();
    pen.rect(left, 0, width - left, canvas.clientHeight);
    pen.clip();
    const [legs, whole] = [new Path2D(), new Path2D()];
    for (const [row, begin, until] of timeline.path) {
      const y = top + row * rowHeight + (rowHeight >= 20 ? rowHeight - 5 : rowHeight / 2 - 1);
      legs.moveTo(x(begin), y);
      legs.lineTo(x(until), y);
      whole.lineTo(x(begin), y);
      whole.lineTo(x(until), y);
    }
    // Jumps between rows fade as they crowd, so that they hide nothing.
    const crowding = timeline.path.length * length / end / (width - left);
    for (const [path, strokeStyle, lineWidth, globalAlpha] of
      [[legs, colours.card, 4.5, 0.8], [whole, colours.path, 1.25, clamp(0.08 / crowding, 0.2, 1)], [legs, colours.path, 2.5, 1]])
      Object.assign(pen, {strokeStyle, lineWidth, globalAlpha}).stroke(path);
  }

  function paint() {
    const style = getComputedStyle(frame);
    const colour = (name) => { canvas.style.color = `var(--${name})`; return getComputedStyle(canvas).color; };
    const colours = Object.assign(COSTS.map(colour),
      Object.fromEntries(['ink', 'muted', 'path', 'card', 'on-bytes'].map((name) => [name, colour(name)])));
    width = frame.clientWidth;
    Object.assign(canvas, {width: width * devicePixelRatio, height: canvas.clientHeight * devicePixelRatio});
    const pen = Object.assign(canvas.getContext('2d'), {font: `11px ${style.fontFamily}`, textBaseline: 'middle'});
    pen.scale(devicePixelRatio, devicePixelRatio);
    left = namesTracks ? 120 : pen.measureText(rows.at(-1).group).width + 14;
    rows.forEach((row, i) => paintRow(pen, row, top + i * rowHeight, colours));
    paintLabels(pen, colours);
    if (showsPath) paintPath(pen, colours);
    fill(range, `${timeText(from / 1000, 4)} to ${timeText((from + length) / 1000, 4)}`);
  }

  function view(start, span) {
    length = clamp(span, Math.min(end, 20), end);
    from = clamp(start, 0, end - length);
    tip.hidden = true;
    paint();
  }
  const zoom = (factor, about = from + length / 2) => view(about - (about - from) / factor, length / factor);
  const actions = [
    ['+', 'Zoom in', ['+', '='], () => zoom(2)],
    ['−', 'Zoom out', ['-'], () => zoom(0.5)],
    ['←', 'Earlier', ['ArrowLeft'], () => view(from - length / 4, length)],
    ['→', 'Later', ['ArrowRight'], () => view(from + length / 4, length)],
    ['All', 'Show the whole launch', ['0', 'Home'], () => view(0, end)],
  ];

  function describe(row, time) {
    if (row.slices) {
      return row.slices[Math.floor(time / end * row.slices.length)].map((tracks, cost) => html('div.reading', {},
        swatch(costColour(cost)), html('span', {}, COST_NAMES[cost]), html('b', {}, `${fixed(tracks, 1)} on average`)));
    }
    const index = row.spans.findIndex(([until]) => until > time);
    if (index < 0) return html('div', {}, 'has ended');
    const [until, cost, op] = row.spans[index];
    const [name, number, line] = timeline.ops[op];
    return [name && html('div', {}, html('code', {}, name), ` op ${number}, line ${line}`),
      html('div', {}, `${COST_NAMES[cost]}: ${timeText((until - (row.spans[index - 1]?.[0] ?? 0)) / 1000)}`)];
  }

  const frame = html('div.timeline', {
    tabindex: 0, role: 'group', 'aria-label': 'Timeline; plus and minus zoom, and the left and right arrows move',
    onkeydown(event) {
      const action = actions.find(([, , keys]) => keys.includes(event.key));
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action[3]();
    },
    onwheel(event) {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoom(event.deltaY < 0 ? 1.25 : 0.8, timeAt(event.offsetX));
    },
    ondblclick: (event) => zoom(2, timeAt(event.offsetX)),
    onpointerleave() { tip.hidden = true; },
    onpointermove(event) {
      if (event.buttons === 1) return view(from - event.movementX / (width - left) * length, length);
      const [row, time] = [rows[Math.floor((event.offsetY - top) / rowHeight)], timeAt(event.offsetX)];
      tip.hidden = true;
      if (row && event.offsetX >= left && time < end)
        showTip(tip, event.offsetX, event.offsetY + 8, html('b', {}, row.group, row.name && `, ${row.name}`), describe(row, time));
    },
  }, canvas, tip);

  return [
    html('div.toolbar', {},
      html('div.choices', {role: 'group', 'aria-label': 'Zoom'}, actions.map(([sign, label, , onclick]) =>
        html('button', {'aria-label': label, title: label, onclick}, sign))),
      range,
      html('div.legend', {}, COST_NAMES.map((name, cost) => html('span', {}, swatch(costColour(cost)), name)),
        html('button', {'aria-pressed': 'true', onclick(event) {
          event.currentTarget.setAttribute('aria-pressed', String(showsPath = !showsPath));
          paint();
        }}, html('span.stroke', {style: {color: 'var(--path)'}}), 'critical path'))),
    painted(frame, paint),
    rows[0].slices && aside(`The ${digits(timeline.tracks, 9)} blocks and proxies are too many or too busy to draw op by op; --trace writes that. ` +
      `A row shows how many are at work, up to ${digits(mostAtWork, 2)} at its full height.`),
  ];
}
