// The loss chart, as SVG. Lengths are in pixels.

const MARGIN = { top: 8, right: 4, bottom: 24, left: 32 };
const Y_LABEL_OFFSET = { x: -8, y: 4 };
const X_LABEL_BOTTOM_MARGIN = 4;
const X_TICK_SPACING = 110;
const Y_TICK_INTERVALS = 5;
const MARKER_RADIUS = 3.5;
const TICK_STEP_MULTIPLIERS = [1, 2, 5, 10];
const TICK_TOLERANCE = 1e-3; // of a step, so that rounding error does not add a tick

/** Draw two lists of [epoch, loss] in `svg`, with an x-axis from 0 to `maxEpoch`. */
export function renderLossChart(svg, trainingPoints, validationPoints, maxEpoch) {
  const losses = [...trainingPoints, ...validationPoints].map(([, loss]) => loss);
  if (!losses.length) {
    svg.ariaLabel = "The curve begins with the first step.";
    svg.replaceChildren(createLabel(svg.ariaLabel, "50%", "50%", "middle"));
    return;
  }
  const { width, height } = svg.getBoundingClientRect();
  const plotWidth = width - MARGIN.left - MARGIN.right;
  const plotBottom = height - MARGIN.bottom;
  const plotHeight = plotBottom - MARGIN.top;
  const yTicks = computeTicks(Math.min(...losses), Math.max(...losses), Y_TICK_INTERVALS);
  const xTicks = computeTicks(0, maxEpoch, width / X_TICK_SPACING).filter(tick => tick <= maxEpoch);
  const minLoss = yTicks[0];
  const maxLoss = yTicks.at(-1);
  const scaleX = epoch => MARGIN.left + plotWidth * epoch / maxEpoch;
  const scaleY = loss => plotBottom - plotHeight * (loss - minLoss) / (maxLoss - minLoss);

  function createYTick(loss) {
    const y = scaleY(loss);
    const gridline = createSvgElement("line", { x1: MARGIN.left, x2: width, y1: y, y2: y });
    const label = createLabel(loss, MARGIN.left + Y_LABEL_OFFSET.x, y + Y_LABEL_OFFSET.y, "end");
    return [gridline, label];
  }

  function createXTick(epoch) {
    const y = height - X_LABEL_BOTTOM_MARGIN;
    if (epoch === 0) return createLabel("epoch 0", scaleX(epoch), y, "start");
    return createLabel(epoch, scaleX(epoch), y, "middle");
  }

  function createPolyline(points, className) {
    const coordinates = points.map(([epoch, loss]) => `${scaleX(epoch)},${scaleY(loss)}`);
    return createSvgElement("polyline", { class: className, points: coordinates.join(" ") });
  }

  function createMarker([epoch, loss]) {
    const geometry = { cx: scaleX(epoch), cy: scaleY(loss), r: MARKER_RADIUS };
    return createSvgElement("circle", { class: "validation-series", ...geometry });
  }

  svg.ariaLabel = `Loss by epoch. The latest is ${losses.at(-1).toFixed(2)}.`;
  svg.replaceChildren(
    ...yTicks.flatMap(createYTick),
    ...xTicks.map(createXTick),
    createPolyline(trainingPoints, "training-series"),
    createPolyline(validationPoints, "validation-series"),
    ...validationPoints.map(createMarker),
  );
}

/** Return round numbers that cover `min` to `max` in about `intervalCount` steps. */
function computeTicks(min, max, intervalCount) {
  const minStep = (max - min || 1) / intervalCount;
  const magnitude = 10 ** Math.floor(Math.log10(minStep));
  const step = magnitude * TICK_STEP_MULTIPLIERS.find(factor => factor * magnitude >= minStep);
  const firstIndex = Math.floor(min / step);
  const lastIndex = Math.max(firstIndex + 1, Math.ceil(max / step - TICK_TOLERANCE));
  const ticks = [];
  for (let index = firstIndex; index <= lastIndex; index++) {
    ticks.push(Number((index * step).toPrecision(6))); // 0.3, not 0.30000000000000004
  }
  return ticks;
}

function createLabel(text, x, y, textAnchor) {
  const label = createSvgElement("text", { x, y, "text-anchor": textAnchor });
  label.textContent = text;
  return label;
}

function createSvgElement(tagName, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tagName);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}
