// Time and bus bandwidth against size.

const COLOURS = 8;
const colourOf = (index) => `var(--series-${index % COLOURS})`;

function logTicks(low, high) {
  const steps = high / low > 300 ? [1] : [1, 2, 5];
  const all = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.ceil(Math.log10(high)); ++power)
    all.push(...steps.map((step) => step * 10 ** power));
  return all.filter((tick) => tick >= low && tick <= high);
}

function valueAxis(values, isLog) {
  const [least, most] = extent(values);
  if (!isLog || most / least < 4) return {ticks: roundTicks(0, most * 1.08, 6), at: (value) => value / (most * 1.08)};
  const [low, high] = [least / 1.4, most * 1.4];
  return {ticks: logTicks(low, high), at: (value) => Math.log(value / low) / Math.log(high / low)};
}

// A series has a name, a colour and points {bytes, nominal, ...}. One without a colour is drawn as a faint line.
function chart(series, {title, key, isLog, text}) {
  const [left, right, top, bottom, height] = [56, 26, 10, 26, 260];
  const picture = svg('svg', {height});
  const tip = html('div.tip', {hidden: true, role: 'status'});
  const cursor = svg('line.cursor', {y1: top, y2: height - bottom, visibility: 'hidden'});
  const pointsOf = (one) => (one.isHidden ? [] : one.points.filter((point) => point[key] > 0));
  let sizes = [];
  let chosen = -1;
  let x;

  function choose(index) {
    chosen = sizes.length > 0 ? index : -1;
    tip.hidden = chosen < 0;
    cursor.setAttribute('visibility', chosen < 0 ? 'hidden' : 'visible');
    if (chosen < 0) return;
    for (const end of ['x1', 'x2']) cursor.setAttribute(end, x(sizes[chosen]));
    const readings = series.map((one) => [one, pointsOf(one).find((point) => point.nominal === sizes[chosen])])
      .filter(([, point]) => point).sort(([, a], [, b]) => a.time - b.time);
    showTip(tip, x(sizes[chosen]), top, html('b', {}, sizeText(sizes[chosen])),
      readings.slice(0, COLOURS).map(([one, point]) => html('div.reading', {},
        swatch(one.colour ?? 'var(--faint)'), html('span', {}, one.name), html('b', {}, text(point[key])))),
      readings.length > COLOURS && html('div', {}, `and ${readings.length - COLOURS} more`));
  }

  function paint() {
    const points = series.flatMap(pointsOf);
    sizes = sortedSet(points.map((point) => point.nominal));
    if (points.length === 0) return fill(picture);
    const width = frame.clientWidth;
    const [low, high] = extent(points.flatMap((point) => [Math.log2(point.bytes), Math.log2(point.nominal)]));
    x = (bytes) => left + (width - left - right) * (high > low ? (Math.log2(bytes) - low) / (high - low) : 0.5);
    const axis = valueAxis(points.map((point) => point[key]), isLog);
    const y = (value) => height - bottom - (height - top - bottom) * axis.at(value);
    const stride = [1, 2, 4, 5, 10, 20].find((n) => (high - low) / n * 64 <= width - left - right) ?? 20;
    const powers = Array.from({length: 40}, (_, n) => n).filter((n) => n >= low && n <= high && (n - 10) % stride === 0);
    const xTicks = powers.length > 1 ? powers.map((n) => 2 ** n) : sortedSet([sizes[0], sizes.at(-1)]);
    const line = (one) => {
      const places = pointsOf(one).sort((a, b) => a.bytes - b.bytes).map((point) => [x(point.bytes), y(point[key])]);
      const hasDots = places.length === 1 || (one.colour && !one.isDashed && places.length <= 32);
      return svg(one.colour ? 'g.series' : 'g.series.faint', {style: {color: one.colour ?? 'var(--faint)'}},
        svg('polyline', {points: places.join(' '), 'stroke-dasharray': one.isDashed && '5 4'}),
        hasDots && places.map(([cx, cy]) => svg('circle', {cx, cy, r: 3})));
    };
    fill(picture,
      axis.ticks.map((tick) => [svg('line.grid', {x1: left, x2: width - right, y1: y(tick), y2: y(tick)}),
        svg('text', {x: left - 8, y: y(tick) + 4, 'text-anchor': 'end'}, isLog ? text(tick) : digits(tick))]),
      xTicks.map((tick) => svg('text', {x: x(tick), y: height - 6, 'text-anchor': 'middle'}, sizeText(tick))),
      cursor, series.filter((one) => !one.colour).map(line), series.filter((one) => one.colour).reverse().map(line));
  }

  const frame = html('div.chart', {
    tabindex: 0, role: 'group', 'aria-label': `${title} against size; the arrow keys read the values`,
    onpointermove(event) {
      const distances = sizes.map((size) => Math.abs(x(size) - event.clientX + frame.getBoundingClientRect().left));
      choose(distances.indexOf(extent(distances)[0]));
    },
    onpointerleave: () => choose(-1),
    onblur: () => choose(-1),
    onkeydown(event) {
      const next = {ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: Infinity}[event.key];
      if (event.key === 'Escape') choose(-1);
      if (next === undefined) return;
      event.preventDefault();
      choose(clamp(next, 0, sizes.length - 1));
    },
  }, picture, tip);
  return html('figure', {}, html('figcaption', {}, title), painted(frame, paint));
}

function chartPair(series, noun) {
  const faint = series.filter((one) => !one.colour);
  const toggle = (members, name) => html('button', {'aria-pressed': 'true', onclick(event) {
    for (const one of members) one.isHidden = !one.isHidden;
    event.currentTarget.setAttribute('aria-pressed', String(!members[0].isHidden));
    repaint(both);
  }}, html(members[0].isDashed ? 'span.stroke.dashed' : 'span.stroke', {style: {color: members[0].colour ?? 'var(--faint)'}}), name);
  const both = html('div.pair', {},
    chart(series, {title: 'Time', key: 'time', isLog: true, text: timeText}),
    chart(series, {title: 'Bus bandwidth, GB/s', key: 'busbw', text: (rate) => `${digits(rate)} GB/s`}));
  return [both, html('div.legend', {role: 'group', 'aria-label': 'Lines to show'},
    series.filter((one) => one.colour).map((one) => toggle([one], one.name)),
    faint.length > 0 && toggle(faint, counted(faint.length, `other ${noun}`)))];
}

const nominalOf = (row) => row.nominal_bytes ?? row.asked_bytes ?? row.bytes;

const pointsFrom = (timings, time = 'time_us', busbw = 'busbw_gbps') =>
  timings.map((row) => ({bytes: row.bytes, nominal: nominalOf(row), time: row[time], busbw: row[busbw]}));
