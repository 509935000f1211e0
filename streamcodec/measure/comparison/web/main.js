// The table of tracks, and the wiring between it, the player, the plots and the blind test.

const data = JSON.parse(byId("data").textContent);
for (const track of data.tracks) track.label = `${track.codec} at ${track.payload_kbps.toFixed(0)} kb/s`;
const tracks = [{ ...data.original, codec: "Original", label: "Original", matched: true }, ...data.tracks];
const columns = [
  ["payload_kbps", "kb/s", 1],
  ["zimtohrli", "Zimtohrli", 2],
  ["mid_side", "Mid/side", 2],
  ["visqol", "ViSQOL", 2],
  ["snr_db", "SNR dB", 1],
  ["mse_db", "MSE dB", 1],
].filter(([key]) => data.tracks.some((track) => track[key] !== null));

document.title = `${data.title}: streamcodec compare`;
byId("title").textContent = data.title;
byId("about").textContent =
  `${data.seconds.toFixed(1)} s from ${data.start_s} s on, ` +
  `${data.channels === 1 ? "mono" : "stereo"} at ${data.rate / 1000} kHz. ` +
  "In each group, the codecs are brought to the real bitrate of the first.";

const table = byId("tracks");
const headings = ["Track", ...columns.map(([, heading]) => heading)];
table.tHead.append(make("tr", {}, ...headings.map((heading) => make("th", { scope: "col" }, heading))));
const rows = tracks.map((track, index) => {
  if (index === 0 || track.group !== tracks[index - 1].group) table.append(make("tbody"));
  const label = make("label", {}, make("input", { type: "radio", name: "track" }), " ", track.codec);
  const note = make("span", { className: "unmatched", hidden: track.matched }, "cannot match the bitrate");
  const cells = columns.map(([key, , decimals]) => make("td", {}, track[key]?.toFixed(decimals) ?? ""));
  return table.lastChild.appendChild(make("tr", {}, make("th", { scope: "row" }, label, note), ...cells));
});

const flacs = tracks.map((track) => track.flac);
const player = await Player.load(flacs, data.rate, data.gain).catch((error) => {
  byId("clock").textContent = `This browser cannot play the audio: ${error.message}`;
  throw error;
});
const plots = new Plots(data, seek);
const labels = tracks.map((track) => track.label);
const blindTest = new BlindTest(labels, hearBlind, () => choose(chosen));
let chosen = 1;
let frameRequest = 0;

function choose(index) {
  chosen = index;
  rows.forEach((row, other) => row.classList.toggle("chosen", other === index));
  rows[index].querySelector("input").checked = true;
  player.select(index, { minus: byId("error-only").checked ? 0 : null });
  blindTest.markHeard(null);
  if (index > 0) plots.show(tracks[index]); // the original's spectrogram is always there
}

function hearBlind(index) {
  player.select(index, { blind: true });
  player.play();
  for (const row of rows) row.classList.remove("chosen");
  refresh();
}

function seek(position, loop) {
  player.seek(position, loop);
  byId("whole").hidden = !loop;
  refresh();
}

function togglePlay() {
  if (player.playing) player.pause();
  else player.play();
  refresh();
}

function refresh() {
  byId("play").textContent = player.playing ? "Pause" : "Play";
  byId("clock").textContent = `${(data.start_s + player.position).toFixed(1)} s`;
  plots.mark(player.position, player.loop);
  cancelAnimationFrame(frameRequest);
  if (player.playing) frameRequest = requestAnimationFrame(refresh);
}

rows.forEach((row, index) => (row.onclick = () => choose(index)));
byId("error-only").onchange = () => choose(chosen);
byId("whole").onclick = () => seek(player.position);
byId("play").onclick = togglePlay;
byId("play").disabled = false;
document.onkeydown = (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("select")) return;
  const step = { ArrowUp: tracks.length - 1, ArrowDown: 1 }[key];
  if (step) choose((chosen + step) % tracks.length);
  else if (key === " " && !target.matches("button, [type=checkbox]")) togglePlay();
  else if (["a", "b", "x"].includes(key)) blindTest.hear(key);
  else return;
  event.preventDefault();
};
choose(chosen);
refresh();
