"use strict";

// Stored text reaches the page only through textContent and fillText.
// Only the lanes that are in sight are drawn, and only the latest rows are listed.

const LANE_HEIGHT = 24, AXIS_HEIGHT = 64, RIGHT_MARGIN = 28, MAX_ROWS = 200, MAX_TIP_MARKS = 4, MAX_TIP_NOTE = 600;
const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const KINDS = ["Normal", "Changed", "Created", "Deleted", "Warning"]; // the last is drawn on top

const $ = id => document.getElementById(id);
const page = JSON.parse($("data").textContent);

// Text

// visible spells out the characters that would hide or reorder text.
const visible = (text = "") => text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, c => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));
const number = n => n.toLocaleString("en");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const timeText = ms => ms ? new Date(ms).toISOString().replace("T", " ").slice(0, -5) : "unknown";
const isEvent = mark => mark.kind === "Normal" || mark.kind === "Warning";

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// Data

function prepareLanes() {
  const differ = field => page.lanes.some(lane => lane[field] && lane[field] !== page.lanes[0][field]);
  const prefixes = ["source", "namespace"].filter(differ), uses = new Map();
  for (const lane of page.lanes) {
    lane.label = visible([...prefixes.map(field => lane[field]), lane.name].filter(Boolean).join(" \u00b7 "));
    lane.detail = visible([["source", lane.source], ["namespace", lane.namespace], ["UID", lane.uid]].filter(pair => pair[1]).map(pair => pair.join(" ")).join(", "));
    uses.set(lane.label, (uses.get(lane.label) ?? 0) + 1);
  }
  for (const lane of page.lanes) {
    if (uses.get(lane.label) > 1 && lane.uid) lane.label += ` (${visible(lane.uid.slice(0, 8))})`;
    for (const mark of lane.marks) {
      mark.lane = lane;
      mark.reason = visible(mark.reason || mark.kind);
      mark.note = visible(mark.note);
      mark.reporter = visible(mark.reporter);
      mark.text = [lane.label, lane.source, lane.namespace, lane.uid, mark.kind, mark.reason, mark.note, mark.reporter].join("\n").toLowerCase();
    }
  }
}

// wholeRange leaves out creations if it can: one of a year ago would squeeze all else into a corner.
function wholeRange() {
  const timed = page.lanes.flatMap(lane => lane.marks).filter(mark => mark.first);
  const others = timed.filter(mark => mark.kind !== "Created"), marks = others.length ? others : timed;
  if (!marks.length) return {from: 0, to: HOUR};
  const from = Math.max(marks.reduce((t, mark) => Math.min(t, mark.first), Infinity), page.since ?? -Infinity);
  const to = Math.min(marks.reduce((t, mark) => Math.max(t, mark.last), -Infinity), page.until ?? Infinity);
  const margin = Math.max((to - from) / 50, 2 * SECOND);
  return {from: from - margin, to: to + margin};
}

prepareLanes();
const whole = wholeRange();
const view = {range: whole, picked: null, lanes: [], labelWidth: 0, width: 0};

// applyFilter gives each lane the marks to show, and keeps the lanes that have any.
function applyFilter() {
  const words = $("filter").value.toLowerCase().split(/\s+/).filter(Boolean), onlyWarnings = $("warnings").checked;
  const inRange = mark => view.range === whole || mark.last >= view.range.from && mark.first <= view.range.to;
  for (const lane of page.lanes) {
    lane.shown = lane.marks.filter(mark => inRange(mark) && (!onlyWarnings || mark.kind === "Warning") && words.every(word => mark.text.includes(word)));
    lane.count = lane.shown.reduce((sum, mark) => sum + (mark.count ?? 0), 0);
    lane.warns = lane.shown.some(mark => mark.kind === "Warning");
  }
  view.lanes = page.lanes.filter(lane => lane.shown.length);
  if ($("busiest").checked) view.lanes.sort((a, b) => b.count - a.count);
  if (!view.picked?.shown.length) view.picked = null;
  $("extent").style.height = view.lanes.length * LANE_HEIGHT + "px";
  $("reset").disabled = view.range === whole;
  showTotals();
  showRows();
  draw();
}

// Drawing

const plotWidth = () => Math.max(view.width - view.labelWidth - RIGHT_MARGIN, 1);
const xOf = ms => view.labelWidth + (ms - view.range.from) / (view.range.to - view.range.from) * plotWidth();
const timeAt = x => view.range.from + (x - view.labelWidth) / plotWidth() * (view.range.to - view.range.from);

function palette() {
  const style = getComputedStyle(document.body);
  return Object.fromEntries([...KINDS, "paper", "stripe", "rule", "ink", "faint", "picked"].map(name => [name, style.getPropertyValue("--" + name)]));
}

function clearedContext(canvas, height) {
  canvas.width = view.width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  canvas.style.width = view.width + "px";
  canvas.style.height = height + "px";
  const g = canvas.getContext("2d");
  g.scale(devicePixelRatio, devicePixelRatio);
  g.font = "12px system-ui, sans-serif";
  g.textBaseline = "middle";
  return g;
}

function ticks() {
  const least = (view.range.to - view.range.from) / plotWidth() * 90;
  const steps = [...[1, 2, 5, 10, 15, 30].flatMap(n => [n * SECOND, n * MINUTE]), ...[1, 2, 3, 6, 12].map(n => n * HOUR)].sort((a, b) => a - b);
  const step = steps.find(s => s >= least) ?? Math.ceil(least / DAY) * DAY, all = [];
  for (let t = Math.ceil(view.range.from / step) * step; t <= view.range.to; t += step) {
    const text = new Date(t).toISOString();
    all.push({x: Math.round(xOf(t)), label: t % DAY === 0 ? text.slice(0, 10) : text.slice(11, step < MINUTE ? 19 : 16)});
  }
  return all;
}

function draw() {
  view.width = $("scroller").clientWidth;
  view.labelWidth = Math.round(Math.min(360, view.width * 0.32));
  const colors = palette(), grid = ticks();
  drawAxis(colors, grid);
  drawLanes(colors, grid);
}

function drawAxis(colors, grid) {
  const g = clearedContext($("axis"), AXIS_HEIGHT), base = AXIS_HEIGHT - 22, binWidth = 5, bins = new Map();
  for (const mark of view.lanes.flatMap(lane => lane.shown).filter(isEvent)) {
    const x = Math.floor(xOf(mark.last) / binWidth) * binWidth;
    if (x < view.labelWidth || x > view.width) continue;
    const bin = bins.get(x) ?? {Normal: 0, Warning: 0};
    bin[mark.kind]++;
    bins.set(x, bin);
  }
  const scale = (base - 6) / Math.max(4, ...[...bins.values()].map(bin => bin.Normal + bin.Warning));
  for (const [x, bin] of bins) {
    let top = base;
    for (const kind of ["Warning", "Normal"].filter(kind => bin[kind])) {
      const height = Math.max(bin[kind] * scale, 1);
      top -= height;
      g.fillStyle = colors[kind];
      g.fillRect(x, top, binWidth - 1, height);
    }
  }
  g.fillStyle = colors.rule;
  g.fillRect(view.labelWidth, base, view.width, 1);
  g.fillRect(0, AXIS_HEIGHT - 1, view.width, 1);
  g.fillStyle = colors.faint;
  g.fillText("Events, by when last seen", 16, base - 14);
  if (view.lanes.length) g.fillText(timeText(view.range.from).slice(0, 10) + ", UTC", 16, base + 11);
  g.textAlign = "center";
  for (const tick of grid) g.fillText(tick.label, tick.x, base + 11);
}

function drawLanes(colors, grid) {
  const {clientHeight, scrollTop} = $("scroller"), g = clearedContext($("lanes"), Math.min(clientHeight, view.lanes.length * LANE_HEIGHT));
  for (let i = Math.floor(scrollTop / LANE_HEIGHT); i < view.lanes.length && i * LANE_HEIGHT < scrollTop + clientHeight; i++) {
    const lane = view.lanes[i], top = i * LANE_HEIGHT - scrollTop, y = top + LANE_HEIGHT / 2;
    const background = lane === view.picked ? colors.picked : i % 2 ? colors.stripe : colors.paper;
    g.fillStyle = background;
    g.fillRect(0, top, view.width, LANE_HEIGHT);
    g.fillStyle = colors.rule;
    for (const tick of grid) g.fillRect(tick.x, top, 1, LANE_HEIGHT);
    for (const kind of KINDS) drawMarks(g, lane.shown.filter(mark => mark.kind === kind), y, colors[kind]);
    g.fillStyle = background; // over the marks that begin before the range
    g.fillRect(0, top, view.labelWidth, LANE_HEIGHT);
    drawLabel(g, lane, y, colors);
  }
}

function drawLabel(g, lane, y, colors) {
  const left = 16 + ($("busiest").checked ? 0 : Math.min(lane.depth ?? 0, 6) * 14), count = lane.count ? number(lane.count) : "";
  g.textAlign = "right";
  g.fillStyle = lane.warns ? colors.Warning : colors.faint;
  g.fillText(count, view.labelWidth - 10, y);
  g.textAlign = "left";
  g.fillStyle = colors.ink;
  g.fillText(shortened(g, lane.label, view.labelWidth - left - g.measureText(count).width - 20), left, y);
}

// shortened cuts from the middle, as generated names differ at the end.
function shortened(g, text, width) {
  let cut = text;
  for (let half = Math.min(text.length >> 1, 40); half > 1 && g.measureText(cut).width > width; half--) {
    cut = text.slice(0, half) + "\u2026" + text.slice(-half);
  }
  return cut;
}

const SHAPES = {
  Warning: [[0, -1.25], [1.2, 1], [-1.2, 1]],
  Created: [[-1, -1], [1, -1], [1, 1], [-1, 1]],
  Changed: [[0, -1.3], [1.3, 0], [0, 1.3], [-1.3, 0]],
  Deleted: [[-0.8, -1.2], [0, -0.4], [0.8, -1.2], [1.2, -0.8], [0.4, 0], [1.2, 0.8], [0.8, 1.2], [0, 0.4], [-0.8, 1.2], [-1.2, 0.8], [-0.4, 0], [-1.2, -0.8]],
};

// drawMarks draws a series as a band from its first to its last occurrence, and a mark that grows with its count.
function drawMarks(g, marks, y, color) {
  const drawn = new Set();
  g.fillStyle = color;
  for (const mark of marks) {
    const from = Math.max(Math.round(xOf(mark.first)), 0), x = Math.round(xOf(mark.last)), radius = Math.round(Math.min(4 + Math.log10(mark.count ?? 1), 8));
    const look = `${from} ${x} ${radius}`;
    if (x < 0 || drawn.has(look)) continue;
    drawn.add(look);
    g.globalAlpha = 0.3;
    g.fillRect(from, y - 2, Math.min(x, view.width) - from, 4);
    g.globalAlpha = 0.9;
    g.beginPath();
    if (SHAPES[mark.kind]) SHAPES[mark.kind].forEach(([dx, dy]) => g.lineTo(x + dx * radius, y + dy * radius));
    else g.arc(x, y, radius, 0, 2 * Math.PI);
    g.fill();
  }
  g.globalAlpha = 1;
}

// Totals and the table

function showTotals() {
  const marks = view.lanes.flatMap(lane => lane.shown), events = marks.filter(isEvent);
  $("totals").textContent = visible(page.scope) + ": " + [
    counted(view.lanes.length, "object"),
    `${counted(events.length, "Event")} (${counted(view.lanes.reduce((sum, lane) => sum + lane.count, 0), "occurrence")})`,
    counted(events.filter(mark => mark.kind === "Warning").length, "Warning"),
    counted(marks.length - events.length, "change"),
  ].join(", ");
}

function showRows() {
  const marks = (view.picked ? [view.picked] : view.lanes).flatMap(lane => lane.shown).sort((a, b) => a.last - b.last);
  const amount = marks.length > MAX_ROWS ? `The latest ${MAX_ROWS} of ${number(marks.length)} rows` : counted(marks.length, "row");
  $("caption").textContent = !marks.length ? "Nothing to show" : view.picked ? `${amount} for ${view.picked.label}` : amount;
  $("rows").replaceChildren(...marks.slice(-MAX_ROWS).map(mark => element("tr", "",
    element("td", "", timeText(mark.last)), element("td", "", mark.lane.label), element("td", mark.kind, mark.reason),
    element("td", "", mark.count ? number(mark.count) : ""), element("td", "", mark.note))));
}

// The pointer

function laneAt(pointer) {
  const top = $("scroller").getBoundingClientRect().top;
  return pointer.clientY < top ? undefined : view.lanes[Math.floor((pointer.clientY - top + $("scroller").scrollTop) / LANE_HEIGHT)];
}

// marksAt returns the marks under x, the nearest first, or else the series that pass through it.
function marksAt(lane, x) {
  const distance = mark => Math.abs(xOf(mark.last) - x), near = lane.shown.filter(mark => distance(mark) <= 8);
  return (near.length ? near : lane.shown.filter(mark => xOf(mark.first) - 4 <= x && x <= xOf(mark.last))).sort((a, b) => distance(a) - distance(b));
}

function describeMark(mark) {
  const when = mark.first < mark.last ? `${timeText(mark.first)} to ${timeText(mark.last)}` : timeText(mark.last);
  const detail = [mark.count > 1 && counted(mark.count, "time"), when, mark.reporter].filter(Boolean).join(", ");
  const note = mark.note.length > MAX_TIP_NOTE ? mark.note.slice(0, MAX_TIP_NOTE) + "\u2026" : mark.note;
  return element("div", "", element("b", mark.kind, mark.reason), element("div", "detail", detail), element("div", "note", note));
}

function showTip(pointer) {
  const tip = $("tip"), lane = laneAt(pointer), overLabel = pointer.clientX < view.labelWidth;
  const marks = lane && !overLabel ? marksAt(lane, pointer.clientX) : [];
  tip.hidden = !lane || !overLabel && !marks.length;
  if (tip.hidden) return;
  tip.replaceChildren(element("div", "", element("b", "", visible(lane.name)), element("div", "detail", lane.detail)), ...marks.slice(0, MAX_TIP_MARKS).map(describeMark));
  if (marks.length > MAX_TIP_MARKS) tip.append(element("div", "detail", `and ${number(marks.length - MAX_TIP_MARKS)} more here: drag to zoom in`));
  const beside = (at, size, limit) => Math.max(at + 14 + size > limit ? at - 14 - size : at + 14, 0) + "px";
  tip.style.left = beside(pointer.clientX, tip.offsetWidth, innerWidth);
  tip.style.top = beside(pointer.clientY, tip.offsetHeight, innerHeight);
}

let pressedAt = null; // where a drag or a click began

// dragged returns the part of the axis between pressedAt and the pointer, or null for a click.
function dragged(pointer) {
  if (pressedAt === null) return null;
  const [left, right] = [pressedAt, pointer.clientX].map(x => Math.min(Math.max(x, view.labelWidth), view.width)).sort((a, b) => a - b);
  return right - left > 5 ? {left, right} : null;
}

function onPointerMove(pointer) {
  const span = dragged(pointer);
  $("selection").hidden = !span;
  if (span) Object.assign($("selection").style, {left: span.left + "px", width: span.right - span.left + "px"});
  if (span || pointer.target.tagName !== "CANVAS") $("tip").hidden = true;
  else showTip(pointer);
}

function onPointerUp(pointer) {
  const span = dragged(pointer);
  if (span) {
    const from = timeAt(span.left);
    view.range = {from, to: Math.max(timeAt(span.right), from + SECOND)};
  } else if (pressedAt !== null) {
    view.picked = laneAt(pointer) === view.picked ? null : laneAt(pointer);
  } else {
    return;
  }
  endDrag();
  applyFilter();
}

function endDrag() {
  pressedAt = null;
  $("selection").hidden = true;
}

for (const id of ["axis", "lanes"]) $(id).addEventListener("pointerdown", pointer => { pressedAt = pointer.button === 0 ? pointer.clientX : null; });
addEventListener("pointermove", onPointerMove);
addEventListener("pointerup", onPointerUp);
addEventListener("pointercancel", endDrag);
for (const id of ["filter", "warnings", "busiest"]) $(id).addEventListener("input", applyFilter);
$("reset").addEventListener("click", () => { view.range = whole; applyFilter(); });
$("scroller").addEventListener("scroll", () => { $("tip").hidden = true; drawLanes(palette(), ticks()); });
new ResizeObserver(draw).observe($("scroller"));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);

document.title = $("title").textContent = visible(page.title);
applyFilter();
