/* List each text on the page that is cut off, or that lies over another. It shares no code with the pages.
 * `sheet` is the box of a sheet of paper, in place of the window. */
sheet => {
  const faults = [];
  const pageWidth = document.documentElement.clientWidth;
  const pieces = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    const parent = node.parentElement;
    if (!node.data.trim() || parent.closest("script, #js-plotly-tester")) continue;
    if (!parent.checkVisibility({visibilityProperty: true, opacityProperty: true})) continue;
    const range = document.createRange();
    range.selectNodeContents(node);
    const frames = [{left: sheet?.left ?? 0, right: sheet?.right ?? pageWidth, top: -Infinity, bottom: Infinity}];
    for (let holder = parent; holder !== document.body; holder = holder.parentElement) {
      if (holder.matches("section, td, th, button, .verdict") || (holder.matches("svg") && !holder.ownerSVGElement)) {
        frames.push(holder.getBoundingClientRect());
      }
    }
    for (const box of range.getClientRects()) {
      if (!box.width) continue;
      const isCut = frame =>
        box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
      if (frames.some(isCut)) faults.push(`cut off: ${node.data.slice(0, 60)}`);
      pieces.push({node, box});
    }
  }
  pieces.sort((one, other) => one.box.top - other.box.top);
  pieces.forEach(({node, box}, index) => {
    for (let next = index + 1; next < pieces.length && pieces[next].box.top < box.bottom - 2; next++) {
      const other = pieces[next];
      if (other.node !== node && Math.min(box.right, other.box.right) - Math.max(box.left, other.box.left) > 1) {
        faults.push(`overlap: ${node.data.slice(0, 40)} / ${other.node.data.slice(0, 40)}`);
      }
    }
  });
  if (!sheet && document.documentElement.scrollWidth > pageWidth) faults.push("the page scrolls sideways");
  for (const drawing of document.querySelectorAll(".figure:not([hidden]) .drawing")) {
    if (!drawing.querySelector("text")) faults.push(`empty: ${drawing.ariaLabel}`);
    if (/NaN|undefined/.test(drawing.innerHTML)) faults.push(`not a number: ${drawing.ariaLabel}`);
  }
  return faults;
}
