// Elements, numbers and repainting. Text only ever enters the page as a text node or an attribute's value.
'use strict';

const run = JSON.parse(document.getElementById('run').textContent);
const entries = JSON.parse(document.getElementById('entries').textContent);

// A control character in a name could forge a line or turn the text round.
function visible(text) {
  return String(text).replace(/[\u0000-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, (c) =>
    c === '\n' ? '\\n' : `\\u{${c.charCodeAt(0).toString(16)}}`);
}

const isAbsent = (value) => value === undefined || value === null || value === false;

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => !isAbsent(child))
    .map((child) => (child instanceof Node ? child : visible(child))));
  return element;
}

// `spec` is a tag with its classes, as in `div.card.wide`.
function make(namespace, spec, attributes, children) {
  const [tag, ...classes] = spec.split('.');
  const element = document.createElementNS(namespace, tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (isAbsent(value)) continue;
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
    else if (name === 'style') Object.assign(element.style, value);
    else element.setAttribute(name, visible(value));
  }
  return fill(element, children);
}

const html = (spec, attributes, ...children) => make('http://www.w3.org/1999/xhtml', spec, attributes, children);
const svg = (spec, attributes, ...children) => make('http://www.w3.org/2000/svg', spec, attributes, children);

// Pictures are drawn to the width that they get, so again after any change of layout or theme.
function painted(element, paint) {
  element.classList.add('painted');
  return Object.assign(element, {paint});
}

function repaint(within = document) {
  for (const element of within.querySelectorAll('.painted')) if (element.clientWidth > 0) element.paint();
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const extent = (numbers) => numbers.reduce(([low, high], n) => [Math.min(low, n), Math.max(high, n)], [Infinity, -Infinity]);
const sortedSet = (numbers) => [...new Set(numbers)].sort((a, b) => a - b);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const digits = (value, count = 3) => value.toLocaleString('en-US', {maximumSignificantDigits: count});
const fixed = (value, decimals = 2) => (isAbsent(value) ? '–' :
  value.toLocaleString('en-US', {minimumFractionDigits: decimals, maximumFractionDigits: decimals}));
const signed = (percent) => (isAbsent(percent) ? '–' : `${percent <= -0.05 ? '−' : '+'}${fixed(Math.abs(percent), 1)}%`);
const counted = (count, noun) => `${digits(count, 15)} ${noun}${count === 1 ? '' : 's'}`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function sizeText(bytes) {
  const power = clamp(Math.floor(Math.log2(bytes) / 10), 0, 3);
  return `${digits(bytes / 1024 ** power, 4)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

function timeText(us, count = 3) {
  const power = clamp(Math.floor(Math.log10(us) / 3), 0, 2);
  return `${digits(us / 1000 ** power, count)} ${['µs', 'ms', 's'][power]}`;
}

// About `count` round numbers from low to high.
function roundTicks(low, high, count) {
  const rough = (high - low) / count || 1;
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  const first = Math.ceil(low / step);
  return Array.from({length: Math.floor(high / step + 1e-9) - first + 1}, (_, i) => (first + i) * step);
}

function laneText(place) {
  if (place.rank === undefined) return 'the plan';
  return `rank ${place.rank}${place.block === undefined ? '' : `, block ${place.block}`}`;
}

const opText = (place) => `op ${place.op}${place.body_op === undefined ? '' : `.${place.body_op}`}`;
const placeText = (place) => laneText(place) + (place.op === undefined ? '' : `, ${opText(place)}`);

const badge = (text, tone = text) => html('span.badge', {'data-tone': tone}, text);
const aside = (...text) => html('p.aside', {}, text);
const swatch = (colour) => html('span.swatch', {style: {background: colour}});
const card = (title, ...children) => html('section.card', {}, title && html('h3', {}, title), children);
const scroller = (label, ...children) => html('div.scroller', {tabindex: 0, role: 'group', 'aria-label': label}, children);

// A heading that starts with `#` is that of a column of numbers.
function table(label, headings, rows) {
  const cell = (tag, content, i) => html(headings[i].startsWith('#') ? `${tag}.number` : tag, {}, content);
  return scroller(label, html('table', {},
    html('thead', {}, html('tr', {}, headings.map((heading, i) => cell('th', heading.replace(/^#/, ''), i)))),
    html('tbody', {}, rows.map((row) => html('tr', {}, row.map((content, i) => cell('td', content, i)))))));
}

// Builds its content when it is first opened.
function fold(spec, summary, content, isOpen = false) {
  const body = html('div.body', {}, isOpen && content());
  return html(spec, {open: isOpen, ontoggle() {
    if (!body.hasChildNodes()) fill(body, content());
    repaint(body);
  }}, html('summary', {}, summary), body);
}

// Each of `pairs` is a label and a remark, or a list of them.
function facts(pairs) {
  const said = pairs.map(([label, remarks]) => [label, [remarks].flat().filter(Boolean)]).filter(([, all]) => all.length);
  return said.length > 0 && html('dl.facts', {}, said.map(([label, remarks]) =>
    [html('dt', {}, label), html('dd', {}, remarks.map((remark) => html('p', {}, remark)))]));
}

function choices(label, names, chosen, choose) {
  const buttons = names.map((name, i) => html('button', {'aria-pressed': String(i === chosen), onclick() {
    buttons.forEach((button, k) => button.setAttribute('aria-pressed', String(i === k)));
    choose(i);
  }}, name));
  return html('div.choices', {role: 'group', 'aria-label': label}, buttons);
}

// Each of `rows` is a label, the bar's share of the width, a figure and a colour.
function bars(rows) {
  return html('div.bars', {}, rows.map(([label, share, figure, colour]) => [
    html('span', {}, label),
    html('span.track', {}, html('span', {style: {width: `${100 * clamp(share, 0, 1)}%`, background: colour}})),
    html('span.number', {}, figure)]));
}

// Puts a tip beside a point of its parent, on the side that has more room.
function showTip(tip, x, y, ...content) {
  fill(tip, content).hidden = false;
  const width = tip.parentElement.clientWidth;
  const left = x > width / 2 ? x - tip.offsetWidth - 12 : x + 12;
  Object.assign(tip.style, {left: `${clamp(left, 0, Math.max(width - tip.offsetWidth, 0))}px`, top: `${y}px`});
}
