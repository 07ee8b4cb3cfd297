const $ = (selector) => document.querySelector(selector);
const report = JSON.parse($("#report").textContent);
const COLOURS = ["#1a56db", "#c2410c", "#15803d", "#a21caf", "#0e7490", "#a16207", "#be123c"];
const MEASURES = { segmental_snr: "Segmental SNR, dB", llr: "LLR", pesq: "PESQ", stoi: "STOI", si_sdr: "SI-SDR, dB" };
const RANGE_DB = 70;
const FIRST_VIEW_SECONDS = 30;
const LEAST_VIEW_SECONDS = 0.5;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  return `${Math.floor(rounded / 60)}:${(rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0")}`;
}

const decoded = new Map();
function bytes(number) {
  if (!decoded.has(number)) {
    const element = $(`#blob-${number}`);
    const text = atob(element.textContent);
    const array = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) array[i] = text.charCodeAt(i);
    decoded.set(number, array);
    element.remove();
  }
  return decoded.get(number);
}
const floats = (series) => new Float32Array(bytes(series.blob).buffer);

// Playing

const sounds = [report.original, ...report.methods.flatMap((method) => [method.cleaned, method.removed])];
if (report.reference) sounds.push(report.reference);
let current = null;
let stopAt = Infinity;

function choose(sound) {
  if (sound === current) return;
  if (!sound.player) {
    const src = URL.createObjectURL(new Blob([bytes(sound.audio)], { type: "audio/webm" }));
    sound.player = add(document.body, "audio", { src, onplay: follow, onpause: refresh, ontimeupdate: refresh });
  }
  const before = current?.player;
  current = sound;
  if (before) {
    sound.player.currentTime = before.currentTime;
    if (!before.paused) play();
    before.pause();
  }
  for (const other of sounds) other.button.ariaPressed = other === sound;
  draw();
}

function play() {
  // A quick switch or pause interrupts the start, which is no fault.
  current.player.play().catch((error) => {
    if (error.name !== "AbortError") $("#about").textContent = `This browser cannot play the sound: ${error.message}`;
  });
}

function toggle() {
  stopAt = Infinity;
  if (current.player.paused) play();
  else current.player.pause();
}

function seek(seconds, until = Infinity) {
  stopAt = until;
  current.player.currentTime = clamp(seconds, 0, report.seconds);
  refresh();
}

let animation = 0;
function follow() {
  cancelAnimationFrame(animation);
  refresh();
  if (!current.player.paused) animation = requestAnimationFrame(follow);
}

function refresh() {
  const now = Math.min(current.player.currentTime, report.seconds);
  if (now >= stopAt) {
    stopAt = Infinity;
    current.player.pause();
  }
  if (now < view.start || now > view.start + view.seconds + 1e-6) show(now - view.seconds / 10, view.seconds);
  $("#play").textContent = current.player.paused ? "Play" : "Pause";
  $("#clock").textContent = `${clock(now, 1)} / ${clock(report.seconds, 1)}`;
  Object.assign($("#seek"), { value: now, ariaValueText: clock(now) });
  $("#playhead").style.left = `calc(var(--gutter) + (100% - var(--gutter)) * ${(now - view.start) / view.seconds})`;
  markWord(now);
}

// Plots, all on the time axis of `view`

const view = { start: 0, seconds: Math.min(report.seconds, FIRST_VIEW_SECONDS) };
const plots = [];

function show(start, seconds) {
  Object.assign(view, { start: clamp(start, 0, report.seconds - seconds), seconds });
  draw();
}

function zoom(factor) {
  const seconds = Math.min(Math.max(view.seconds * factor, LEAST_VIEW_SECONDS), report.seconds);
  show(current.player.currentTime - seconds / 2, seconds);
  refresh();
}

function addPlot(title, note, height, paint) {
  const row = add($("#plots"), "div", { className: "plot" });
  const label = add(row, "div");
  const heading = add(label, "span", { textContent: title });
  add(label, "small", { textContent: note });
  const canvas = add(row, "canvas", { role: "img", ariaLabel: `${title} ${note}`.trim() || "Time axis" });
  canvas.style.height = `${height}px`;
  canvas.onclick = (event) => seek(view.start + (event.offsetX / canvas.clientWidth) * view.seconds);
  plots.push(() => {
    const width = Math.max(canvas.clientWidth, 1);
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "11px system-ui, sans-serif";
    paint(context, width, height, heading);
  });
}

const draw = () => plots.forEach((plot) => plot());

// The first of a series' `count` values that pixel x covers, and the one after its last.
function covered(series, count, x, width) {
  const index = (edge) => Math.round((view.start + (edge / width) * view.seconds - series.start) / series.step);
  const first = clamp(index(x), 0, count - 1);
  return [first, clamp(index(x + 1), first + 1, count)];
}

const SHADES = [[8, 6, 30], [80, 18, 123], [182, 54, 121], [251, 136, 97], [252, 253, 191]];
const palette = Array.from({ length: 256 }, (_, level) => {
  const place = clamp(1 + (level - report.loudest) / RANGE_DB, 0, 0.9999) * (SHADES.length - 1);
  const [low, high] = SHADES.slice(Math.floor(place));
  return [...low.map((value, i) => value + (high[i] - value) * (place % 1)), 255];
});

function addSpectrogram(shown) {
  addPlot(shown().label, "spectrogram", 104, (context, width, height, heading) => {
    const { rows, highestHz } = report;
    const series = shown().spectrogram;
    const levels = bytes(series.blob);
    const image = new ImageData(width, rows);
    for (let x = 0; x < width; x++) {
      const [first, end] = covered(series, levels.length / rows, x, width);
      for (let row = 0; row < rows; row++) {
        let total = 0;
        for (let column = first; column < end; column++) total += levels[column * rows + row];
        image.data.set(palette[Math.round(total / (end - first))], 4 * ((rows - 1 - row) * width + x));
      }
    }
    const unscaled = new OffscreenCanvas(width, rows);
    unscaled.getContext("2d").putImageData(image, 0, 0);
    context.drawImage(unscaled, 0, 0, width, height);
    context.fillStyle = "#fff";
    for (const hz of [500, 2000, 6000, 14000].filter((hz) => hz < 0.8 * highestHz)) {
      context.fillText(`${hz / 1000} kHz`, 4, 4 + height * (1 - Math.log1p(hz / 700) / Math.log1p(highestHz / 700)));
    }
    heading.textContent = shown().label;
    heading.style.fontWeight = shown() === current ? "bold" : "";
  });
}

function addCurves(title, note, curves, low, high) {
  // Without a given top, all but the tallest hundredth fits.
  const nearlyTallest = (values) => values.slice().sort()[Math.floor(0.99 * values.length)];
  high ??= Number((1.2 * Math.max(1e-3, ...curves.map(([series]) => nearlyTallest(floats(series))))).toPrecision(2));
  addPlot(title, note, 64, (context, width, height) => {
    const y = (value) => 1 + (height - 2) * (1 - clamp((value - low) / (high - low), 0, 1));
    context.fillStyle = "#f1f3f7";
    context.fillRect(0, 0, width, height);
    context.fillStyle = "#c9cfda";
    context.fillRect(0, y(0), width, 1);
    for (const [series, colour] of curves) {
      const values = floats(series);
      context.beginPath();
      let drawn = -1;
      for (let x = 0; x < width; x++) {
        const [first, end] = covered(series, values.length, x, width);
        if (first === drawn) continue;
        context.lineTo(x, y(values.subarray(first, end).reduce((sum, value) => sum + value) / (end - first)));
        drawn = first;
      }
      context.strokeStyle = colour;
      context.stroke();
    }
    context.fillStyle = "#1c2330";
    context.fillText(high, 4, 11);
    context.fillText(low, 4, height - 3);
  });
}

function paintAxis(context, width) {
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800].find((s) => (s / view.seconds) * width > 60);
  context.fillStyle = "#566073";
  for (let tick = Math.ceil(view.start / step); tick * step < view.start + view.seconds; tick++) {
    const x = ((tick * step - view.start) / view.seconds) * width;
    context.fillRect(x, 0, 1, 16);
    context.fillText(clock(tick * step, step < 1 ? 1 : 0), x + 4, 13);
  }
}

// The transcript

const words = [];
let marked = null;
let focused = 0;

function addTranscript() {
  $("#transcript").hidden = false;
  for (const line of report.lines.filter((line) => line.length)) {
    const paragraph = add($("#words"), "p");
    add(paragraph, "small", { textContent: clock(line[0][1]) });
    for (const [text, start, end, confidence] of line) {
      const title = `${Math.round(100 * confidence)}% sure`;
      const className = confidence < 0.5 ? "word doubtful" : "word";
      const element = add(paragraph, "span", { textContent: text, title, className, role: "button", dir: "auto" });
      const number = words.push({ element, start, end }) - 1;
      element.tabIndex = number ? -1 : 0;
      element.style.background = `rgb(249 115 22 / ${0.75 * (1 - confidence)})`;
      element.onclick = () => playWord(number);
      paragraph.append(" ");
    }
  }
  if (!words.length) $("#words").textContent = "No speech was found.";
}

// Only one word is a tab stop, so that Tab can get past an hour of them.
function focusWord(number) {
  words[focused].element.tabIndex = -1;
  focused = clamp(number, 0, words.length - 1);
  words[focused].element.tabIndex = 0;
  words[focused].element.focus();
}

function playWord(number) {
  focusWord(number);
  seek(words[number].start - 0.05, words[number].end + 0.1);
  play();
}

function markWord(now) {
  const element = words.find((word) => word.start <= now && now < word.end)?.element ?? null;
  if (element === marked) return;
  marked?.classList.remove("now");
  marked = element;
  if (!element) return;
  element.classList.add("now");
  const box = $("#words");
  const below = element.offsetTop - box.scrollTop;
  if (below < 0 || below > box.clientHeight - element.offsetHeight) box.scrollTop = element.offsetTop - 30;
}

function addScores() {
  $("#scores").hidden = false;
  const names = Object.keys(report.scores.original);
  const heading = $("table").insertRow();
  for (const text of ["Sound", ...names.map((name) => MEASURES[name])]) add(heading, "th", { textContent: text });
  for (const [sound, scores] of Object.entries(report.scores)) {
    const row = $("table").insertRow();
    add(row, "th", { textContent: sound, scope: "row" });
    for (const name of names) add(row, "td", { textContent: scores[name]?.toFixed(name === "stoi" ? 3 : 2) ?? "-" });
  }
}

function onKey(event) {
  const onWord = event.target.matches(".word");
  const step = (sign) => (onWord ? focusWord(focused + sign) : seek(current.player.currentTime + (sign * view.seconds) / 10));
  const action = {
    " ": event.target.matches("button") ? null : toggle,
    Enter: onWord ? () => playWord(focused) : null,
    ArrowLeft: () => step(-1),
    ArrowRight: () => step(1),
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    "-": () => zoom(2),
    ...Object.fromEntries(sounds.map((sound, number) => [number + 1, () => choose(sound)])),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

// Putting it together

document.title = $("h1").textContent = report.title;
$("#about").textContent = `${report.rateHz / 1000} kHz, ${report.channels} channel${report.channels > 1 ? "s" : ""}`;
sounds.forEach((sound, number) => {
  sound.button = add($("#sounds"), "button", { onclick: () => choose(sound) });
  if (number < 9) add(sound.button, "kbd", { textContent: `${number + 1} ` });
  sound.button.append(sound.label);
});
addPlot("", "", 16, paintAxis);
addSpectrogram(() => report.original);
for (const method of report.methods) addSpectrogram(() => (current === method.removed ? method.removed : method.cleaned));
if (report.reference) addSpectrogram(() => report.reference);
const byMethod = (name) => report.methods.map((method, number) => [method[name], COLOURS[number]]);
const coloured = [[report.original, "#8b94a5"], ...byMethod("cleaned")];
if (report.reference) coloured.push([report.reference, "#1c2330"]);
addCurves("SNR, dB", "kept over removed", byMethod("snr"), -40, 40);
addCurves("Uncertainty, dB", "of the clean energy", byMethod("uncertainty"), 0);
addCurves("STM", "spectral change", coloured.map(([sound, colour]) => [sound.transition, colour]), 0);
for (const [sound, colour] of coloured) add($("#legend"), "span", { textContent: sound.name }).style.borderColor = colour;
if (report.lines) addTranscript();
if (report.reference) addScores();
Object.assign($("#seek"), { max: report.seconds, oninput: (event) => seek(event.target.valueAsNumber) });
$("#play").onclick = toggle;
$("#zoom-in").onclick = () => zoom(0.5);
$("#zoom-out").onclick = () => zoom(2);
// A clicked button must not keep the focus, or Space would press it again instead of playing.
$("#controls").onmousedown = (event) => (event.target.closest("button") ? event.preventDefault() : undefined);
document.onkeydown = onKey;
window.onresize = draw;
choose(report.methods[0].cleaned);
refresh();
