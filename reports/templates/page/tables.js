/* Tables that fit any page: columns that lack room go on in a second table below, which repeats the rows' names. */
const MOST_OPEN_ROWS = 60;
const FIRST_ROWS = 25;
const ROW_NUMBER_WIDTH = 32;

/** Show a table in `place`, as several if it is wider than `room`. The table itself is left whole. */
function showFolded(place, table, room) {
  place.replaceChildren(table);
  table.style.width = "min-content";
  const widths = [...table.rows[0].cells].map(cell => cell.getBoundingClientRect().width);
  table.style.width = "";
  if (sum(widths) <= room) return;

  const naming = namingColumns(table, widths, room);
  const repeated = naming ?? [0];
  if (!naming) widths[0] += ROW_NUMBER_WIDTH;
  const blocks = [];
  let used = Infinity;
  for (let column = repeated.length; column < widths.length; column++) {
    if (used + widths[column] > room) {
      blocks.push([]);
      used = sum(widths.slice(0, repeated.length));
    }
    blocks.at(-1).push(column);
    used += widths[column];
  }
  place.replaceChildren(
    ...blocks.map((columns, block) => {
      const part = table.cloneNode(true);
      [...part.rows].forEach((row, number) => {
        const [names, cells] = [repeated, columns].map(some => some.map(column => row.cells[column]));
        if (block) names.forEach(cell => cell.classList.add("repeated"));
        if (number && !naming) names[0].prepend(`${number}. `);
        row.replaceChildren(...names, ...cells);
        if (block && !cells.some(cell => cell.textContent)) row.remove();
      });
      return part;
    }),
  );
}

/** The first columns that tell all rows apart and leave room for any other. Without such, rows have to be numbered. */
function namingColumns(table, widths, room) {
  const rows = [...table.tBodies[0].rows];
  for (let count = 1; count < widths.length; count++) {
    if (count > 1 && sum(widths.slice(0, count)) + Math.max(...widths.slice(count)) > room) break;
    const names = rows.map(row => JSON.stringify([...row.cells].slice(0, count).map(cell => cell.textContent)));
    if (new Set(names).size === rows.length) return [...widths.keys()].slice(0, count);
  }
  return null;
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
      const textOf = row =>
        [...row.cells]
          .map(cell => cell.textContent)
          .join(" ")
          .toLowerCase();
      const found = this.rows.filter(row => words.every(word => textOf(row).includes(word)));
      const shown = view.isPaper || this.opener.ariaPressed === "true" ? found : found.slice(0, FIRST_ROWS);
      this.table.tBodies[0].replaceChildren();
      for (const row of shown) this.table.tBodies[0].append(row);
      this.status.textContent = `${shown.length.toLocaleString("en")} of ${found.length.toLocaleString("en")} rows`;
    }
    showFolded(this.place, this.table, roomIn(this.section));
  }
}
