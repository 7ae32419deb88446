// The frame, the theme, and which view the address names.

const THEMES = ['auto', 'light', 'dark'];
const main = html('main.stacked');
let overviewParts;

function showView() {
  const entry = entries[hasOverview ? location.hash.match(/^#plan-(\d+)$/)?.[1] - 1 : 0];
  // The overview is kept, and its filters with it.
  fill(main, entry ? planView(entry) : overviewParts ??= overview());
  const whole = isSuite ? `${run.suite}: ${run.outcome}` : counted(entries.length, 'plan');
  document.title = visible(`${entry ? `${entry.plan.file}: ${verdictOf(entry)}` : whole} · planverify`);
  repaint();
}

entries.forEach((entry, i) => { entry.number = i + 1; });
document.body.prepend(
  html('header', {}, html('b', {}, 'planverify'), html('span.aside', {}, run.version),
    choices('Theme', THEMES, 0, (i) => {
      document.documentElement.dataset.theme = THEMES[i];
      repaint();
    })),
  main);
showView();
document.getElementById('plain').remove();

addEventListener('hashchange', () => {
  showView();
  scrollTo(0, 0);
  main.querySelector('h1').focus({preventScroll: true});
});
addEventListener('resize', () => repaint());
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => repaint());
