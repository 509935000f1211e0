// The spectrograms and the frame-wise curves, on one time axis.

const CURVE_COLOURS = ["#2f7fe0", "#d9730d", "#1f9d55", "#b455c9", "#d63a52", "#8a8f98"];
const CURVE_SPAN_DB = 100; // digital silence would otherwise flatten everything else
const SHORTEST_LOOP_S = 0.1;

class Plots {
  #data;
  #root = byId("plots");

  constructor(data, onSeek) {
    this.#data = data;
    byId("original").src = data.original.signal;
    byId("colours").src = data.colours;
    byId("lowest").textContent = data.range_db[0];
    byId("highest").textContent = `${data.range_db[1]} dBFS`;
    for (const plot of this.#root.querySelectorAll(".plot")) {
      plot.append(make("div", { className: "loop" }), make("div", { className: "playhead" }));
      if (plot.querySelector("img")) setTicks(plot, "bottom", 0, data.rate / 2000, 5);
      this.#followPointer(plot, onSeek);
    }
    setTicks(byId("times"), "left", data.start_s, data.start_s + data.seconds, 10, " s");
  }

  // Draws `track`, with the curves of the others at its bitrate behind its own.
  show(track) {
    byId("signal").src = track.signal;
    byId("error").src = track.error;
    for (const name of this.#root.querySelectorAll(".shown")) name.textContent = track.label;
    const group = this.#data.tracks.filter((other) => other.group === track.group);
    const colour = (other) => CURVE_COLOURS[group.indexOf(other) % CURVE_COLOURS.length];
    byId("legend").replaceChildren(
      ...group.map((other) => make("span", { style: `color: ${colour(other)}` }, other.codec)),
    );
    const backToFront = [...group.filter((other) => other !== track), track];
    for (const key of ["frame_snr_db", "frame_mse_db"]) {
      const curves = backToFront.map((other) => ({ values: other[key], colour: colour(other) }));
      this.#drawCurves(byId(key), curves);
    }
  }

  mark(position, [from, to]) {
    const share = (seconds) => `${(100 * seconds) / this.#data.seconds}%`;
    const whole = to - from >= this.#data.seconds - 0.001;
    this.#root.style.setProperty("--now", share(position));
    this.#root.style.setProperty("--from", share(from));
    this.#root.style.setProperty("--span", share(whole ? 0 : to - from));
  }

  #drawCurves(svg, curves) {
    const all = curves.flatMap(({ values }) => values).filter((value) => value !== null);
    const high = Math.max(...(all.length ? all : [0])) + 2;
    const low = Math.max(Math.min(...all, high - 8) - 2, high - CURVE_SPAN_DB);
    svg.setAttribute("viewBox", `0 ${-high} ${this.#data.seconds / this.#data.frame_s} ${high - low}`);
    svg.replaceChildren(
      ...curves.map(({ values, colour }, index) => {
        const steps = values.map((value, frame) =>
          value === null ? "" : `${(values[frame - 1] ?? null) === null ? "M" : "L"}${frame + 0.5} ${-value}`,
        );
        const path = document.createElementNS(svg.namespaceURI, "path");
        path.setAttribute("d", steps.join(""));
        const inFront = index === curves.length - 1;
        Object.assign(path.style, { stroke: colour, strokeWidth: inFront ? 2 : 1, opacity: inFront ? 1 : 0.65 });
        return path;
      }),
    );
    setTicks(svg.parentElement, "bottom", low, high, 5);
  }

  #followPointer(plot, onSeek) {
    const timeOf = (event) => {
      const { left, width } = plot.getBoundingClientRect();
      return Math.min(Math.max((event.clientX - left) / width, 0), 1) * this.#data.seconds;
    };
    plot.onpointerdown = (down) => {
      if (down.button !== 0) return;
      plot.setPointerCapture(down.pointerId);
      plot.onpointerup = (up) => {
        plot.onpointerup = null;
        const [from, to] = [timeOf(down), timeOf(up)].sort((a, b) => a - b);
        onSeek(from, to - from >= SHORTEST_LOOP_S ? [from, to] : undefined);
      };
    };
  }
}

// Labels an axis at round values, about `most` of them at most.
function setTicks(parent, side, low, high, most, unit = "") {
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50].find((size) => (high - low) / size <= most);
  for (const old of parent.querySelectorAll(".tick")) old.remove();
  for (let count = Math.ceil(low / step); count * step <= high; count++) {
    const style = `${side}: ${(100 * (count * step - low)) / (high - low)}%`;
    parent.append(make("span", { className: "tick", style }, `${+(count * step).toFixed(1)}${unit}`));
  }
}
