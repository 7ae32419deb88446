// The view of one plan, and the overview of several.

const VERDICTS = ['invalid', 'failed', 'faulty', 'undecided', 'passed', 'proved', 'timed'];
// For `check`, an entry is a case: one plan on one machine of the suite.
const isSuite = run.suite !== undefined;
const hasOverview = isSuite || entries.length !== 1;
const entryNoun = isSuite ? 'case' : 'plan';
const verdictOf = (entry) => entry.plan.outcome ?? entry.plan.verdict ?? 'timed';
const entryText = (plan) => plan.entry + (plan.required ? '' : ' (not required)');
const linkTo = (entry, ...text) => html('a', {href: `#plan-${entry.number}`}, text);

// The folder that all files share says nothing.
const sharedFolder = entries.map((entry) => entry.plan.file).reduce((folder, file) => {
  while (!file.startsWith(folder)) folder = folder.replace(/[^/]*\/$/, '');
  return folder;
}, entries[0]?.plan.file.replace(/[^/]*$/, '') ?? '');
const shortName = (file) => file.slice(sharedFolder.length);

function sizesText(sizes) {
  if (sizes.list) return sizes.list.length > 4 ? `${sizes.list.length} sizes from ${sizeText(sizes.min)} to ${sizeText(sizes.max)}` :
    sizes.list.map(sizeText).join(', ');
  return `${sizeText(sizes.min)} to ${sizeText(sizes.max)}, in steps of ${sizeText(sizes.step)}`;
}

const goalOf = (plan) => plan.goal ?? (plan.collective && `${plan.collective} on ${counted(plan.ranks, 'rank')}`);

function findingsText({error_count: errors, finding_count: all}) {
  return [errors > 0 && counted(errors, 'error'), all > errors && counted(all - errors, 'warning')].filter(Boolean).join(', ');
}

// Without the terminal's gutter, and the places that the card lists anyway.
const detailsOf = ({details}) =>
  details.split('\n').map((line) => line.replace(/^ {3}[|=] /, '')).filter((line) => !line.startsWith('see: '));

function noticeCards({notices = [], omitted_notices: omitted}) {
  return [notices.map((notice, i) => fold('details.card.finding',
    [badge(notice.rule, notice.level), html('h3', {}, notice.message), notice.accepted && badge('accepted', 'quiet')],
    () => [facts([['Accepted', notice.accepted],
      ['Where', notice.locations.map(({file, line, note}) => `${file}:${line}${note ? `: ${note}` : ''}`)]]),
    notice.details && html('pre', {}, detailsOf(notice).map((line) => html('div', {}, line)))], i < 3)),
  omitted > 0 && aside(`${counted(omitted, 'more notice')}; --format json lists them.`)];
}

function planView(entry) {
  const {plan, pictures} = entry;
  const position = plan.error?.line ? `line ${plan.error.line}, column ${plan.error.column}: ` : '';
  const premises = facts([
    ['Error', plan.error && position + plan.error.message], ['Not decided', plan.undecided], ['Assumes', plan.assumes], ['Notes', plan.notes],
    ['Accepted by', plan.runtimes?.filter((one) => one.accepts).map((one) => one.name).join(', ')],
    ['Refused', plan.runtimes?.map((one) => one.reason)]]);
  // A suite's replay puts its findings before those that were drawn.
  const undrawn = plan.finding_count - pictures.finding_count;
  const neighbour = (step, text) => entries[entry.number - 1 + step] && linkTo(entries[entry.number - 1 + step], text);
  return [
    hasOverview && html('nav', {}, html('a', {href: '#'}, `← All ${entryNoun}s`),
      html('span.aside', {}, `${entry.number} of ${entries.length}`), neighbour(-1, 'Previous'), neighbour(1, 'Next')),
    html('section.card.verdict', {'data-tone': verdictOf(entry)},
      html('div.title', {}, badge(verdictOf(entry)), html('h1', {tabindex: -1}, plan.file),
        isSuite && html('span', {}, `on ${entryText(plan)}`), isSuite && badge(plan.verdict)),
      plan.runtime && html('p.aside', {},
        [capitalised(goalOf(plan)), plan.sizes && sizesText(plan.sizes), `runtime ${plan.runtime}`].filter(Boolean).join(' · ')),
      premises && (plan.verdict === 'faulty' && !plan.undecided?.length ? fold('details.more', 'Premises', () => premises) : premises)),
    noticeCards(plan),
    plan.finding_count > 0 && html('h2', {}, 'Findings', html('small', {}, findingsText(plan))),
    plan.findings.map((finding, i) =>
      findingCard(finding, pictures.findings?.[i - undrawn], i === 0 || (i < 3 && finding.severity === 'error'))),
    plan.finding_count > plan.findings.length &&
      aside(`${counted(plan.finding_count - plan.findings.length, 'more finding')}; --format json lists them.`),
    timesSection(plan), plan.replay && timesSection(plan.replay), whySection(plan, pictures),
  ];
}

// Plans compete if they compute the same thing on the same machine, and have no fault.
function contests() {
  const runners = entries.filter(({plan}) => !plan.error_count && plan.collective !== 'unknown').flatMap((entry) =>
    [...scenariosOf(entry.plan)].map(([scenario, rows]) => ({entry, scenario, rows})));
  const titleOf = ({entry: {plan}, scenario}) => [`${capitalised(plan.collective)} on ${counted(plan.ranks, 'rank')}`,
    plan.backend ? `measured on ${plan.backend}` : plan.entry ?? plan.topology, scenario].filter(Boolean).join(' · ');
  return [...groupBy(runners, titleOf)].filter(([, rivals]) => rivals.length > 1);
}

function contestView(rivals) {
  const {entry: {plan}, scenario} = rivals[0];
  const series = rivals.map(({entry, rows}) => ({entry, name: shortName(entry.plan.file),
    points: entry.plan.backend ? pointsFrom(rows, 'measured_us', 'measured_busbw_gbps') : pointsFrom(rows)}));
  const standings = [...groupBy(series.flatMap((one) => one.points.filter((point) => point.time).map((point) => ({one, ...point}))),
    (point) => point.nominal)].sort(([a], [b]) => a - b).map(([, points]) => points.sort((a, b) => a.time - b.time));
  const best = new Set(series.length <= COLOURS ? series : [...new Set(standings.map((points) => points[0].one))].slice(-COLOURS));
  series.filter((one) => best.has(one)).forEach((one, i) => { one.colour = colourOf(i); });
  const named = ({one}) => [swatch(one.colour ?? 'var(--faint)'), linkTo(one.entry, one.name)];
  const comparison = run.comparisons.find((each) =>
    each.collective === plan.collective && each.ranks === plan.ranks && (each.scenario ?? '') === scenario);
  return [standings.length > 1 && chartPair(series, 'plan'),
    facts([['Crossovers', comparison?.crossovers.map(({bytes, from, to}) =>
      `${shortName(to)} takes over from ${shortName(from)} at about ${sizeText(bytes)}`)]]),
    fold('details.more', 'The fastest at each size', () => table('The fastest plans', ['#Size', 'Fastest', '#Time', 'Next', '#Behind by'],
      standings.map(([first, next]) => [sizeText(first.nominal), named(first), timeText(first.time, 4),
        next ? named(next) : '', next ? signed(100 * (next.time / first.time - 1)) : ''])), standings.length === 1)];
}

function planList() {
  const sorted = [...entries].sort((a, b) => VERDICTS.indexOf(verdictOf(a)) - VERDICTS.indexOf(verdictOf(b)));
  const groups = [...groupBy(sorted, verdictOf)];
  const isTimed = entries.some(({plan}) => plan.timings?.length);
  const speeds = ({timings = []}) => {
    const [times, rates] = [['measured_us', 'time_us'], ['measured_busbw_gbps', 'busbw_gbps']].map(([measured, predicted]) =>
      timings.map((row) => row[measured] ?? row[predicted]).filter(Boolean));
    return [times.length ? timeText(extent(times)[0]) : '', rates.length ? `${digits(extent(rates)[1])} GB/s` : ''];
  };
  const remark = ({findings, notices = [], error, undecided}) => [
    [...groupBy([...findings, ...notices], (each) => each.kind ?? each.rule)].map(([name, [first]]) =>
      [badge(name, first.accepted ? 'quiet' : first.severity ?? first.level), ' ']),
    error?.message ?? undecided?.[0]];
  const list = table('Plans',
    [isSuite ? 'Outcome' : 'Verdict', 'Plan', isSuite ? 'Entry' : 'Computes', 'Findings', ...(isTimed ? ['#Least time', '#Peak busbw'] : [])],
    sorted.map((entry) => [badge(verdictOf(entry)), linkTo(entry, shortName(entry.plan.file)),
      html('span.whole', {}, isSuite ? entryText(entry.plan) : entry.plan.collective && `${entry.plan.collective}, ${counted(entry.plan.ranks, 'rank')}`),
      remark(entry.plan), ...(isTimed ? speeds(entry.plan) : [])]));
  list.classList.add('plans');
  const shown = html('span.aside', {role: 'status'});
  let verdict;
  function filter() {
    const rows = [...list.querySelectorAll('tbody tr')];
    rows.forEach((row, i) => {
      row.hidden = (verdict ?? verdictOf(sorted[i])) !== verdictOf(sorted[i]) ||
        !row.textContent.toLowerCase().includes(search.value.toLowerCase());
    });
    fill(shown, `${rows.filter((row) => !row.hidden).length} shown`);
  }
  const search = html('input', {type: 'search', placeholder: 'Filter', 'aria-label': 'Filter the plans', oninput: filter});
  return card(null, html('div.toolbar', {},
    choices('Verdict to show', ['all', ...groups.map(([name, members]) => `${members.length} ${name}`)], 0, (i) => {
      verdict = groups[i - 1]?.[0];
      filter();
    }), search, shown), list);
}

function overview() {
  const all = contests();
  const count = counted(entries.length, entryNoun);
  return [html('div.title', {}, isSuite && badge(run.outcome), html('h1', {tabindex: -1}, run.suite ?? count),
    html('span.aside', {}, isSuite && count, sharedFolder && ` in ${sharedFolder}`)),
  noticeCards(run), entries.length > 0 && planList(), all.length > 0 && html('h2', {}, 'Which is fastest'),
    all.map(([title, rivals], i) => fold('details.card', [html('h3', {}, title), html('span.aside.whole', {}, counted(rivals.length, 'plan'))],
      () => contestView(rivals), i < 3))];
}
