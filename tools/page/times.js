// One plan's predicted and measured times, and why they are what they are.

const scenariosOf = (plan) => groupBy(plan.timings ?? [], (row) => row.scenario ?? '');
const sizeCell = (row) => html('span.whole', {title: `${row.bytes} bytes`}, sizeText(row.bytes));

// The first scenarios get a colour, and so do the fastest and the slowest.
function sweepSeries(scenarios) {
  const series = [...scenarios].map(([name, rows]) => ({name, points: pointsFrom(rows)}));
  const byTime = [...series].sort((a, b) => a.points.at(-1).time - b.points.at(-1).time);
  const coloured = new Set([...new Set([byTime[0], byTime.at(-1), ...series])].slice(0, COLOURS));
  series.filter((one) => coloured.has(one)).forEach((one, i) => { one.colour = colourOf(i); });
  return series;
}

function scenarioBars(timings) {
  const MOST = 40;
  const bySize = [...groupBy(timings, nominalOf)];
  const body = html('div');
  function show(index) {
    const all = bySize[index][1];
    const sorted = [...all].sort((a, b) => a.time_us - b.time_us);
    const rows = all.length <= MOST ? all : [...sorted.slice(0, MOST / 2), ...sorted.slice(-MOST / 2)];
    fill(body, bars(rows.map((row) => [row.scenario, row.time_us / sorted.at(-1).time_us,
      [timeText(row.time_us, 4), html('span.change', {}, row === all[0] ? 'first' : signed(100 * (row.time_us / all[0].time_us - 1)))], colourOf(0)])),
    rows !== all && aside(`The ${MOST / 2} fastest and the ${MOST / 2} slowest of ${counted(all.length, 'scenario')}.`));
  }
  show(bySize.length - 1);
  return html('figure', {}, html('figcaption', {}, html('label', {}, 'Scenarios at ',
    html('select', {onchange: (event) => show(event.target.selectedIndex)},
      bySize.map(([size], i) => html('option', {selected: i === bySize.length - 1}, sizeText(size)))))), body);
}

function predictedTimes(plan) {
  const scenarios = scenariosOf(plan);
  const isSweep = plan.timings[0].scenario !== undefined;
  const atTime = (key) => pointsFrom(plan.timings, key).map((point, i) =>
    ({...point, busbw: point.busbw * plan.timings[i].time_us / point.time}));
  const hasBaseline = plan.timings.some((row) => row.baseline_us);
  const series = scenarios.size > 1 ? sweepSeries(scenarios) : [
    {name: plan.timings[0].scenario ?? 'predicted', colour: colourOf(0), points: pointsFrom(plan.timings)},
    {name: 'bound: the launch and the busiest resource', colour: 'var(--muted)', isDashed: true, points: atTime('bound_us')},
    ...(hasBaseline ? [{name: 'before', colour: colourOf(1), points: atTime('baseline_us')}] : [])];
  const hasOneSize = new Set(plan.timings.map(nominalOf)).size === 1;
  const figures = () => table('Predicted times',
    ['#Size', '#Time, µs', '#algbw, GB/s', '#busbw, GB/s', '#Bound, µs', 'Bottleneck', ...(isSweep ? ['Scenario'] : []),
      ...(hasBaseline ? ['#Before, µs', '#Change'] : [])],
    plan.timings.map((row) => [sizeCell(row), ...[row.time_us, row.algbw_gbps, row.busbw_gbps, row.bound_us].map((n) => fixed(n)),
      html('span.whole', {}, row.bottleneck ?? ''), ...(isSweep ? [row.scenario] : []),
      ...(hasBaseline ? [fixed(row.baseline_us), signed(row.baseline_us && 100 * (row.time_us / row.baseline_us - 1))] : [])]));
  return [!hasOneSize && chartPair(series, 'scenario'), scenarios.size > 1 && scenarioBars(plan.timings),
    fold('details.more', 'All figures', figures, hasOneSize && scenarios.size === 1)];
}

function replayedTimes(plan) {
  const scenarios = [...scenariosOf(plan)];
  const series = scenarios.flatMap(([scenario, rows], i) => [
    {name: `measured ${scenario}`, colour: i < COLOURS ? colourOf(i) : null, points: pointsFrom(rows, 'measured_us', 'measured_busbw_gbps')},
    {name: `predicted ${scenario}`, colour: i < COLOURS ? colourOf(scenarios.length === 1 ? 1 : i) : null, isDashed: true, points: pointsFrom(rows)}]);
  const wrongCell = (row) => (row.wrong > 0 ? badge(digits(row.wrong, 15), 'error') : row.wrong ?? 'not checked');
  return [plan.timings.some((row) => row.measured_us) && chartPair(series, 'line'),
    table('Measured times', ['#Size', '#Predicted, µs', '#Measured, µs', '#Spread', '#Error', '#busbw, GB/s', '#Wrong', 'Case'],
      plan.timings.map((row) => [sizeCell(row), fixed(row.time_us), row.hung ? badge('hang', 'error') : fixed(row.measured_us),
        isAbsent(row.spread_pct) ? '–' : `${fixed(row.spread_pct, 1)}%`, signed(row.error_pct), fixed(row.measured_busbw_gbps),
        wrongCell(row), row.scenario ?? row.dtype])),
    aside('The times are of planverify’s interpreter, not of MSCCL++ or RCCL.')];
}

function timesSection(plan) {
  const isReplay = plan.backend !== undefined;
  if (!plan.timings && !isReplay) return null;
  const setting = isReplay ?
    [`on ${plan.backend}`, plan.devices?.join('; '), plan.topology && `predicted with ${plan.topology}`,
      plan.mean_error_pct !== undefined && `mean error ${fixed(plan.mean_error_pct, 1)}%`] :
    [plan.topology, plan.nodes > 0 && counted(plan.nodes, 'node'), plan.dtype, plan.groups && `${counted(plan.groups, 'group')} at once`];
  return [html('h2', {}, isReplay ? 'Replay' : 'Predicted times', html('small', {}, setting.filter(Boolean).join(' · '))),
    card(null, plan.timings?.length > 0 && (isReplay ? replayedTimes(plan) : predictedTimes(plan)),
      plan.omitted_timings > 0 && aside(`The last ${counted(plan.omitted_timings, 'timing')} did not fit; --format json has them.`),
      facts([['Not replayed', plan.refused], ['Failed', plan.failures], ['Not run', plan.not_run], ['Warnings', plan.warnings],
        ['Not timed', plan.untimed?.map(([scenario, error]) => `with ${scenario}, ${error}`)], ['Filled in', plan.filled_in],
        ['Rests on', plan.assumed?.length > 0 && `${counted(plan.assumed.length, 'assumed value')}: ${plan.assumed.join(', ')}`]]))];
}

function costBar(costs, total) {
  return html('span.stack', {}, costs.map((time, cost) => time > 0 && html('span', {
    title: `${COST_NAMES[cost]}: ${timeText(time / 1000)}`, style: {width: `${100 * time / total}%`, background: costColour(cost)}})));
}

function explanation(why) {
  const total = sum(why.costs);
  const longest = extent(why.longest.map((op) => sum(op.costs)))[1];
  const mostGain = Math.max(1, ...why.gains.map(([, time]) => why.time_us / time - 1));
  return [
    why.bytes !== why.asked_bytes && aside(`A record of ${sizeText(why.asked_bytes)} could fill the memory, so all that follows ` +
      `is of ${sizeText(why.bytes)}. --why explains any size.`),
    card(`Timeline of ${sizeText(why.recorded_bytes)}`, timelinePicture(why.timeline),
      why.recorded_bytes !== why.bytes && aside(`Later rounds only repeat, so this shorter launch stands for ${sizeText(why.bytes)}.`)),
    html('div.pair', {},
      card(`The critical path takes ${timeText(why.time_us, 4)}`,
        bars(why.costs.map((time, cost) => [COST_NAMES[cost], time / total, timeText(time / 1000), costColour(cost)])),
        why.longest.length > 0 && html('figure', {},
          html('figcaption', {}, why.path_ops > why.longest.length ? `The longest of its ${counted(why.path_ops, 'op')}` : 'Its ops'),
          table('Ops on the critical path', ['#Line', 'Op', 'Where', '', '#Time'], why.longest.map((op) => [op.line, html('code', {}, op.name),
            html('span.whole', {}, placeText(op)), costBar(op.costs, longest), timeText(sum(op.costs) / 1000)])))),
      why.busiest.length > 0 && card('What limits it',
        html('figure', {}, html('figcaption', {}, 'The busiest resource of each class'),
          bars(why.busiest.map(([name, resource, load]) =>
            [[name, html('span.aside', {}, ` ${resource}`)], load / 1000, loadText(load), loadColour(load)]))),
        html('figure', {}, html('figcaption', {}, 'Speed-up from doubling the rate of every'),
          bars(why.gains.map(([name, time]) => [name, (why.time_us / time - 1) / mostGain, `${fixed(why.time_us / time)}×`, colourOf(0)]))))),
    card('Load on the machine', machinePicture(why.machine)),
  ];
}

function whySection(plan, {times, no_times: reason}) {
  if (!times) return reason && aside(`There is no timeline: ${reason}.`);
  const scenarios = [...groupBy(times, (why) => why.scenario)];
  const body = html('div.stacked');
  let [scenario, size] = [0, Math.floor(scenarios[0][1].length / 2)];
  const show = () => repaint(fill(body, explanation(scenarios[scenario][1][size] ?? scenarios[scenario][1].at(-1))));
  const sizes = scenarios[0][1].map((why) => sizeText(why.bytes));
  show();
  return [html('h2', {}, 'Where the time goes', html('small', {}, [sizes, scenarios.map(([name]) => name)]
    .filter((names) => names.length === 1 && names[0]).join(' · '))),
  times.length > 1 && html('div.toolbar', {},
    sizes.length > 1 && choices('Size to explain', sizes, size, (i) => { size = i; show(); }),
    scenarios.length > 1 && choices('Scenario to explain', scenarios.map(([name]) => name), 0, (i) => { scenario = i; show(); })),
  body,
  times.length < plan.timings.length &&
    aside(`The page explains ${times.length} of ${plan.timings.length} timings. To choose one, run the plan with only that size in --bytes.`)];
}
