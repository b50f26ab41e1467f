// Draws each chart from the JSON beside it, and again when the page's width changes.
const config = {displaylogo: false, showSendToCloud: false, modeBarButtonsToRemove: ["lasso2d", "select2d"]};
const touch = matchMedia("(pointer: coarse)").matches;

async function draw(box) {
  const {data, layout} = JSON.parse(box.nextElementSibling.textContent);
  const plotHeight = layout.height;
  // On a phone, a drag must scroll the page.
  Object.assign(layout, {width: box.clientWidth, height: 3 * plotHeight}, touch && {dragmode: false});
  await Plotly.newPlot(box, data, layout, {...config, displayModeBar: touch ? false : "hover"});
  // A legend takes more rows on a narrow screen, and must not take them from the plot.
  const legend = box.querySelector(".legend .bg")?.getBoundingClientRect().height ?? 0;
  await Plotly.relayout(box, {height: plotHeight + legend, "margin.b": layout.margin.b + legend});
}

let drawnWidth = 0;
async function drawAll() {
  if (drawnWidth === document.body.clientWidth) return;
  drawnWidth = document.body.clientWidth;
  for (const box of document.querySelectorAll(".chart")) await draw(box);
  document.body.dataset.drawn = drawnWidth;
}
let queue = drawAll();
addEventListener("resize", () => { queue = queue.then(drawAll); });
