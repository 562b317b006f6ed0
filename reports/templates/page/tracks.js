/* Drawing a timeline's tracks for any stretch of time. The work grows with what is in view, not with the schedule. */

/** How each style of slice is drawn: the share of its lane that it fills, its opacity, and whether it is a layer. */
const SLICE_STYLES = {
  run: {share: 1, isLayer: true},
  overrun: {share: 1, isLayer: true, isFlagged: true},
  planned: {share: 0.7, opacity: 0.4},
  occupied: {share: 1, opacity: 0.6, pattern: 1, isHollow: true},
  step: {share: 0.85, isNamed: true},
  stale: {share: 0.85, opacity: 0.35},
  work: {share: 0.62},
  response: {share: 0.62, opacity: 0.35},
  slack: {share: 0.07, opacity: 0.8},
  wait: {share: 0.07, colour: MUTED},
  late: {share: 0.8, colour: LATE},
  excess: {share: 0.3, colour: LATE},
};
/** The path of each style of mark, at a point in the middle of a lane. */
const MARK_STYLES = {
  release: (x, y) => `M${x} ${y}l-6 4v-8z`,
  deadline: (x, y) => `M${x - 2} ${y - 7}h2v14h-2z`,
  output: (x, y) => `M${x - 3.5} ${y}a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0`,
};
const LEAST_MARK_GAP = 9;
const LABEL = {size: 11};

/** Call `visit(index, start)` for each slice of a group, and each repeat of it, that touches the time `from` to `to`. */
function eachSlice(group, from, to, visit) {
  const {start, length, repeats} = group;
  group.longest ??= length.reduce((most, each) => Math.max(most, each), 0);
  const last = repeats ? Math.floor((to - start[0]) / repeats) : 0;
  for (let lap = repeats ? Math.ceil((from - start.at(-1) - group.longest) / repeats) : 0; lap <= last; lap++) {
    const shift = lap * (repeats ?? 0);
    let index = firstAtLeast(start, from - shift - group.longest);
    for (; index < start.length && start[index] + shift <= to; index++) {
      if (start[index] + shift + length[index] >= from) visit(index, start[index] + shift);
    }
  }
}

/** The index of the first entry that is not below `value`, by bisection. */
function firstAtLeast(ascending, value) {
  let low = 0;
  let high = ascending.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (ascending[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The first of the names that fits into a bar. Where none does, a wide bar shows both ends of the last. */
function labelFor(names, room) {
  if (room < 12) return null;
  const whole = names.find(name => textWidth(name, LABEL) <= room);
  if (whole || room < 90) return whole;
  const letters = [...names.at(-1)];
  for (let each = Math.min(letters.length >> 1, Math.floor(room / 8)); each > 2; each--) {
    const cut = `${letters.slice(0, each).join("")}…${letters.slice(-each).join("")}`;
    if (textWidth(cut, LABEL) <= room) return cut;
  }
  return null;
}

/** Draws one track's groups into its strip. `frame` has the time `from` and `to`, and the pixels `left` and `right`. */
class TrackPainter {
  constructor(timeline, svg, track, frame) {
    Object.assign(this, {timeline, svg, track}, frame);
    this.scale = (this.right - this.left) / (this.to - this.from);
    /** A time far below one pixel, within which a slice counts as ending at the edge of the view. */
    this.noise = 1e-4 / this.scale;
  }

  xOf(time) {
    return this.left + (time - this.from) * this.scale;
  }

  middleOf(group) {
    return (group.lane + 0.5) * this.track.lane_height + 2;
  }

  keyOf(group) {
    const style = SLICE_STYLES[group.style] ?? {};
    const key = this.timeline.data.legend[group.series] ?? {colour: INK};
    return style.colour ? {colour: style.colour} : {...key, pattern: style.pattern ?? key.pattern};
  }

  paint() {
    const alike = new Map();
    for (const group of this.track.groups) {
      const name = `${group.style} ${group.lane}`;
      if (!alike.has(name)) alike.set(name, []);
      alike.get(name).push(group);
    }
    for (const groups of alike.values()) {
      if (groups[0].style in MARK_STYLES) groups.forEach(group => this.paintMarks(group));
      else this.paintSlices(groups);
    }
  }

  paintMarks(group) {
    // A deadline at the left edge, or a release at the right one, belongs to a job that is out of view.
    const nudge = group.style === "release" ? -this.noise : this.noise;
    const places = [];
    eachSlice(group, this.from + nudge, this.to + nudge, (_, time) => places.push(this.xOf(time)));
    if (places.length * LEAST_MARK_GAP > this.right - this.left) return;
    const d = places.map(x => MARK_STYLES[group.style](x, this.middleOf(group))).join("");
    const fill = group.style === "release" ? MUTED : INK;
    const opacity = this.timeline.isDimmed(group.series) ? DIMMED : null;
    if (d) shape(this.svg, "path", {d, fill, class: group.style, opacity});
  }

  /**
   * Draw groups of one style in one lane. Slices under a pixel wide share their column of pixels: it takes the colour of
   * the group that fills most of it, or that was searched for, and its height shows how busy it is.
   */
  paintSlices(groups) {
    const style = SLICE_STYLES[groups[0].style];
    const height = Math.max(1, style.share * (this.track.lane_height - 2));
    const top = this.middleOf(groups[0]) - height / 2;
    const size = Math.ceil(this.right) + 1;
    const busy = new Float64Array(size);
    const heaviest = new Float64Array(size);
    const owners = new Array(size);
    const labels = [];
    const paths = groups.map(group => {
      const path = {group, lit: "", dimmed: ""};
      const weights = new Map();
      eachSlice(group, this.from, this.to - this.noise, (index, start) => {
        const end = start + group.length[index];
        if (end < this.from + this.noise && start < this.from) return;
        const x = Math.max(this.left, this.xOf(start));
        const width = Math.min(this.right, this.xOf(end)) - x;
        const isLit = this.timeline.isLit(group, index);
        if (width < 1) {
          const column = Math.floor(x);
          busy[column] += width;
          weights.set(column, (weights.get(column) ?? 0) + (isLit ? 1 + width : 1e-9 + width / size));
          return;
        }
        const drawn = width > 4 && style.share === 1 ? width - 1 : width;
        path[isLit ? "lit" : "dimmed"] += `M${x.toFixed(2)} ${top}h${drawn.toFixed(2)}v${height}h${-drawn.toFixed(2)}z`;
        if (isLit && (style.isLayer || style.isNamed)) labels.push({group, index, x, width});
      });
      for (const [column, weight] of weights) {
        if (weight > heaviest[column]) [heaviest[column], owners[column]] = [weight, path];
      }
      return path;
    });
    owners.forEach((path, column) => {
      const isLit = heaviest[column] >= 1;
      const share = isLit && this.timeline.isSearching ? 1 : clamped(busy[column], 0.25, 1);
      path[isLit ? "lit" : "dimmed"] += `M${column} ${top + height}h1v${(-share * height).toFixed(1)}h-1z`;
    });
    paths.forEach(path => this.addPaths(path, style));
    labels.forEach(label => this.addLabel(label));
  }

  addPaths({group, lit, dimmed}, style) {
    const key = this.keyOf(group);
    const edge = style.isFlagged ? {stroke: LATE, "stroke-width": 2.5} : style.isHollow ? {stroke: key.colour} : {};
    const look = {fill: fillOf(key), class: group.style, ...edge};
    if (dimmed) shape(this.svg, "path", {d: dimmed, opacity: DIMMED * (style.opacity ?? 1), ...look});
    if (lit) shape(this.svg, "path", {d: lit, opacity: style.opacity, ...look});
  }

  addLabel({group, index, x, width}) {
    const key = this.keyOf(group);
    const flag = SLICE_STYLES[group.style].isFlagged ? "▲ " : "";
    const layer = group.name?.[index];
    const names = layer === undefined ? [key.name] : [`${flag}${key.name}: ${layer}`, flag + layer];
    const text = labelFor(names, width - 5);
    if (text) write(this.svg, text, x + 3, this.middleOf(group), {...LABEL, fill: inkOn(key.colour)});
  }
}
