/* A timeline that can be searched, zoomed and moved, with the mouse, a finger or the keyboard. */
const MOST_TASK_TRACKS = 60;
const ZOOM_STEP = 2;
const LEAST_DRAG = 6;
const TIMELINE_HELP =
  "Drag to zoom in, and double-click to go back. Click a name in the legend to see that task alone. " +
  "Keys: + and − zoom, ← and → move, 0 resets.";

class Timeline extends Figure {
  constructor(section) {
    super(section);
    [this.from, this.to] = this.data.opening;
    this.layers = this.data.tracks.flatMap(track =>
      track.groups.filter(group => SLICE_STYLES[group.style]?.isLayer).map(group => Object.assign(group, {track})),
    );
    /** The slices that the search found, each as its group and its index, and the place of the selected one. */
    this.matches = null;
    this.selected = -1;
    this.isSearching = false;
    this.addToolbar();
    this.listenToPointer();
    this.listenToKeys();
    element(section, "p", {className: "caption on-screen", textContent: TIMELINE_HELP});
  }

  addToolbar() {
    const bar = this.addControls();
    const button = (textContent, ariaLabel, onclick) =>
      element(bar, "button", {textContent, ariaLabel, title: ariaLabel, onclick});
    this.input = element(bar, "input", {
      type: "search",
      placeholder: "Find a layer",
      ariaLabel: "Find a layer or task",
    });
    this.input.oninput = () => this.search();
    this.input.onkeydown = event => void (event.key === "Enter" && this.step(event.shiftKey ? -1 : 1));
    button("↑", "Previous layer", () => this.step(-1));
    button("↓", "Next layer", () => this.step(1));
    button("−", "Zoom out", () => this.zoom(ZOOM_STEP));
    button("+", "Zoom in", () => this.zoom(1 / ZOOM_STEP));
    button("Reset", "Reset the view", () => this.reset());
    this.slider = element(bar, "input", {type: "range", min: 0, max: 1000, ariaLabel: "Move in time"});
    this.slider.oninput = () => {
      const [first, last] = this.data.extent;
      this.show(first + ((last - first - this.span) * this.slider.value) / 1000, this.span);
    };
    this.status = element(bar, "output");
  }

  listenToPointer() {
    let press = null;
    this.place.onpointerdown = event => {
      press = {x: event.clientX, from: this.from, moves: event.pointerType === "touch" || event.shiftKey};
      this.place.setPointerCapture(event.pointerId);
    };
    this.place.addEventListener("pointermove", event => {
      if (!press || Math.abs(event.clientX - press.x) < LEAST_DRAG) return;
      showTip(null);
      if (press.moves) return this.show(press.from + this.timeAt(press.x) - this.timeAt(event.clientX), this.span);
      press.sweep ??= element(this.place, "div", {className: "sweep"});
      const left = Math.min(press.x, event.clientX) - this.place.getBoundingClientRect().left;
      press.sweep.style = `left: ${left}px; width: ${Math.abs(event.clientX - press.x)}px`;
    });
    this.place.onpointerup = this.place.onpointercancel = event => {
      if (press?.sweep) {
        const ends = [this.timeAt(press.x), this.timeAt(event.clientX)];
        this.show(Math.min(...ends), Math.abs(ends[1] - ends[0]) || this.span);
      }
      press = null;
    };
    this.place.ondblclick = () => this.reset();
    this.place.onwheel = event => {
      if (event.ctrlKey || event.metaKey)
        this.zoom(Math.exp(clamped(event.deltaY / 100, -0.5, 0.5)), this.timeAt(event.clientX));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.move(event.deltaX / this.width);
      else return;
      event.preventDefault();
    };
  }

  listenToKeys() {
    const actions = [
      [["+", "=", "w"], () => this.zoom(1 / ZOOM_STEP)],
      [["-", "s"], () => this.zoom(ZOOM_STEP)],
      [["ArrowLeft", "a"], () => this.move(-0.25)],
      [["ArrowRight", "d"], () => this.move(0.25)],
      [["0", "Escape"], () => this.reset()],
      [["/"], () => this.input.focus()],
    ];
    this.place.tabIndex = 0;
    this.place.onkeydown = event => {
      const [, action] = actions.find(([keys]) => keys.includes(event.key)) ?? [];
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    };
  }

  get span() {
    return this.to - this.from;
  }

  timeAt(clientX) {
    const x = clientX - this.place.getBoundingClientRect().left;
    return this.from + (this.span * (x - this.left)) / (this.right - this.left);
  }

  show(from, span) {
    const [first, last] = this.data.extent;
    const allowed = clamped(span, 1e-11 * Math.max(Math.abs(first), last), Math.min(this.data.widest, last - first));
    this.from = clamped(from + (span - allowed) / 2, first, last - allowed);
    this.to = this.from + allowed;
    this.redraw();
  }

  zoom(factor, about = (this.from + this.to) / 2) {
    this.show(about - (about - this.from) * factor, this.span * factor);
  }

  move(share) {
    this.show(this.from + share * this.span, this.span);
  }

  reset() {
    [this.from, this.to] = this.data.opening;
    this.redraw();
  }

  isolate(series) {
    this.isolated = series;
    this.findMatches();
    super.isolate(series);
  }

  isLit(group, index) {
    return !this.isDimmed(group.series) && !(this.isSearching && group.name && !group.found?.[index]);
  }

  search() {
    this.findMatches();
    if (this.isSearching && this.matches.length === 1) this.step(1);
    else this.redraw();
  }

  /** List the layers whose own, task's or device's name has each word: those of exactly that name first, then by time. */
  findMatches() {
    const words = wordsOf(this.input);
    this.isSearching = words.length > 0;
    this.selected = -1;
    this.matches = [];
    for (const group of this.layers.filter(each => !this.isDimmed(each.series))) {
      const flag = group.style === "overrun" ? "overrun" : "";
      const groupText = `${this.data.legend[group.series].name}: ${group.track.name} ${flag}`.toLowerCase();
      const wanted = words.filter(word => !groupText.includes(word));
      group.lowered ??= group.name.map(name => name.toLowerCase());
      group.found = new Uint8Array(group.name.length);
      group.lowered.forEach((name, index) => {
        if (!wanted.every(word => name.includes(word))) return;
        group.found[index] = 1;
        this.matches.push({group, index, isExact: words.includes(name), start: this.firstStart(group, index)});
      });
    }
    this.matches.sort((one, other) => other.isExact - one.isExact || one.start - other.start);
    const count = this.matches.length;
    const found = count ? `${count.toLocaleString("en")} found. Enter goes to each.` : "Nothing has that name.";
    this.status.textContent = this.isSearching ? found : "";
  }

  /** When a slice first starts within the timeline. */
  firstStart({start, repeats}, index) {
    return repeats && start[index] >= repeats ? start[index] % repeats : start[index];
  }

  /** Select the next or the previous match, and zoom until its bar has room for its name. */
  step(direction) {
    if (!this.matches) this.findMatches();
    const count = this.matches.length;
    if (!count) return;
    this.selected = this.selected < 0 && direction < 0 ? count - 1 : (this.selected + direction + count) % count;
    const {group, index, start} = this.matches[this.selected];
    const where = `${(this.selected + 1).toLocaleString("en")} of ${count.toLocaleString("en")}`;
    this.status.textContent = `${where}: ${this.describe(group.track, group, index, start).replace("\n", ", ")}`;
    const share = clamped((textWidth(group.name[index], LABEL) + 40) / (this.right - this.left), 0.1, 0.8);
    const span = group.length[index] / share || this.span;
    this.show(start + (group.length[index] - span) / 2, span);
  }

  /** A slice's tooltip: what it is, and when. Times get enough digits to tell its end from its start. */
  describe(track, group, index, start) {
    const {unit, legend} = this.data;
    const length = group.length[index];
    const digitsFor = value => clamped(Math.ceil(Math.log10(Math.abs(value) / (length || Infinity))) + 4, 6, 15);
    const time = value => Number(value.toPrecision(digitsFor(value)));
    const joined = (separator, ...texts) => texts.filter(Boolean).join(separator);
    const who = joined(": ", legend[group.series]?.name ?? track.name, group.name?.[index]);
    const when = length
      ? `${time(start)} to ${time(start + length)} ${unit} (${time(length)} ${unit})`
      : `at ${time(start)} ${unit}`;
    return `${joined(" ", who, group.about)}\n${joined(", ", when, group.remark?.[index])}`;
  }

  /** Describe what is under the pointer: a mark if there is one, and otherwise the topmost slice that is nearest. */
  tipAt(event) {
    const row = this.rows.find(({svg}) => svg.getBoundingClientRect().bottom > event.clientY);
    const time = this.timeAt(event.clientX);
    if (!row || time < this.from - 0.02 * this.span || event.buttons) return null;
    const below = event.clientY - row.svg.getBoundingClientRect().top;
    const lane = Math.floor((below - 2) / row.track.lane_height);
    const reach = (4 * this.span) / (this.right - this.left);
    let best = {distance: Infinity};
    for (const group of row.track.groups.filter(each => each.lane === lane && each.style !== "work")) {
      eachSlice(group, time - reach, time + reach, (index, start) => {
        const distance =
          group.style in MARK_STYLES ? -1 : Math.max(0, start - time, time - start - group.length[index]);
        if (distance <= best.distance) best = {distance, group, index, start};
      });
    }
    return best.group && this.describe(row.track, best.group, best.index, best.start);
  }

  /** The tracks to draw. Of very many tasks' own tracks, those are the late ones, the ones asked for, and the first. */
  shownTracks() {
    const asked = this.isolated ?? this.matches?.[this.selected]?.group.series;
    const own = this.data.tracks.filter(track => track.series !== null && !this.isDimmed(track.series));
    const rank = track => (track.series === asked ? 0 : track.is_late ? 1 : 2);
    const kept = new Set(own.sort((one, other) => rank(one) - rank(other)).slice(0, MOST_TASK_TRACKS));
    return [this.data.tracks.filter(track => track.series === null || kept.has(track)), own.length - kept.size];
  }

  draw(width) {
    const [tracks, leftOut] = this.shownTracks();
    const [first, last] = this.data.extent;
    this.left = gutterFor(
      tracks.map(track => track.name),
      width,
    );
    this.right = width - 5;
    this.slider.hidden = this.span >= (last - first) * (1 - 1e-9);
    this.slider.value = (1000 * (this.from - first)) / (last - first - this.span || 1);
    const xOf = time => this.left + ((this.right - this.left) * (time - this.from)) / this.span;
    const ticks = ticksOf(this.from, this.to, this.right - this.left, ` ${this.data.unit}`);
    axisStrip(this.place, ticks, xOf, width);

    this.rows = [];
    tracks.forEach((track, index) => {
      if (track.heading !== tracks[index - 1]?.heading) textStrip(this.place, track.heading, width, {weight: 600});
      const isNameBeside = textWidth(track.name) <= this.left - 10;
      const style = {fill: track.is_late ? LATE : INK};
      const above = [isNameBeside ? "" : track.name, track.note].filter(Boolean).join(": ");
      const indent = isNameBeside ? this.left : 0;
      const lines = wrapped(above, width - indent - 2);
      if (above) write(strip(this.place, width, lines.length * LINE_HEIGHT + 3), lines, indent, 11, style);
      const svg = this.drawBackground(track, ticks, xOf);
      if (isNameBeside)
        write(svg, track.name, this.left - 8, (track.lanes * track.lane_height) / 2 + 2, {anchor: "end", ...style});
      const painter = new TrackPainter(this, svg, track, {
        from: this.from,
        to: this.to,
        left: this.left,
        right: this.right,
      });
      painter.paint();
      this.outlineSelection(painter);
      this.rows.push({track, svg});
    });
    if (leftOut)
      textStrip(this.place, `${leftOut} more tasks have a row here once you find one of their layers.`, width);
  }

  drawBackground(track, ticks, xOf) {
    const height = track.lanes * track.lane_height + 4;
    const svg = strip(this.place, this.width, height);
    if (track.is_shaded)
      shape(svg, "rect", {x: this.left, y: 1, width: this.right - this.left, height: height - 2, fill: "var(--band)"});
    for (const tick of ticks) line(svg, xOf(tick.value), 0, xOf(tick.value), height, RULE);
    const {cycle} = this.data;
    if (cycle && this.span / cycle < 60) {
      for (let lap = Math.floor(this.from / cycle) + 1; lap * cycle < this.to - 1e-6 * this.span; lap++) {
        line(svg, xOf(lap * cycle), 0, xOf(lap * cycle), height, MUTED, {"stroke-dasharray": "3 3"});
      }
    }
    return svg;
  }

  outlineSelection(painter) {
    const {group, index, start} = this.matches?.[this.selected] ?? {};
    if (group?.track !== painter.track || start > this.to || start + group.length[index] < this.from) return;
    const x = Math.max(this.left, painter.xOf(start));
    const width = Math.max(2, Math.min(this.right, painter.xOf(start + group.length[index])) - x - 1);
    const height = painter.track.lane_height - 2;
    const place = {x, y: painter.middleOf(group) - height / 2, width, height};
    shape(painter.svg, "rect", {...place, class: "selected", fill: "none", stroke: INK, "stroke-width": 2});
  }
}
