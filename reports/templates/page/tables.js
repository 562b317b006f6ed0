/* Tables that fit any page: columns that lack room go on in a second table below, which repeats the rows' names. */
const MOST_OPEN_ROWS = 60;
const FIRST_ROWS = 25;

/** Show a table in `place`, as several if it is wider than `room`. The table itself is left whole. */
function showFolded(place, table, room) {
  place.replaceChildren(table);
  table.style.width = "min-content";
  const widths = [...table.rows[0].cells].map(cell => cell.getBoundingClientRect().width);
  table.style.width = "";
  const blocks = [[0]];
  let used = widths[0];
  for (let column = 1; column < widths.length; column++) {
    if (used + widths[column] > room && blocks.at(-1).length > 1) {
      blocks.push([0]);
      used = widths[0];
    }
    blocks.at(-1).push(column);
    used += widths[column];
  }
  if (blocks.length === 1) return;
  place.replaceChildren(...blocks.map(columns => {
    const part = table.cloneNode(true);
    for (const row of part.rows) row.replaceChildren(...columns.map(column => row.cells[column]));
    return part;
  }));
}

/** The width that a section's content can take, if the section has its row to itself. */
function roomIn(section) {
  const {paddingLeft, borderLeftWidth} = getComputedStyle(section);
  return section.parentElement.clientWidth - 2 * (parseFloat(paddingLeft) + parseFloat(borderLeftWidth));
}

/** A table on the page. A long one has a filter, and shows its first rows until it is opened or printed. */
class Sheet {
  constructor(section) {
    this.section = section;
    this.place = section.querySelector(".sheets");
    this.table = section.querySelector("table");
    this.rows = [...this.table.tBodies[0].rows];
    if (this.rows.length <= MOST_OPEN_ROWS) return;
    const bar = section.insertBefore(element(section, "div", {className: "controls"}), this.place);
    this.filter = element(bar, "input", {type: "search", placeholder: "Filter the rows", ariaLabel: "Filter the rows"});
    this.opener = element(bar, "button", {textContent: "Show all", ariaPressed: "false"});
    this.status = element(bar, "output");
    this.filter.oninput = () => this.redraw();
    this.opener.onclick = () => {
      this.opener.ariaPressed = String(this.opener.ariaPressed === "false");
      this.redraw();
    };
  }

  redraw() {
    if (this.filter) {
      const words = view.isPaper ? [] : wordsOf(this.filter);
      const textOf = row => [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase();
      const found = this.rows.filter(row => words.every(word => textOf(row).includes(word)));
      const shown = view.isPaper || this.opener.ariaPressed === "true" ? found : found.slice(0, FIRST_ROWS);
      this.table.tBodies[0].replaceChildren();
      for (const row of shown) this.table.tBodies[0].append(row);
      this.status.textContent = `${shown.length.toLocaleString("en")} of ${found.length.toLocaleString("en")} rows`;
    }
    showFolded(this.place, this.table, roomIn(this.section));
  }
}
