// All tracks run together on one audio clock, and switching only changes their gains.

const FADE_S = 0.006;
const LEAD_S = 0.03; // the audio thread may be this far ahead of what `currentTime` says

class Player {
  #context;
  #buffers;
  #gains;
  #sources = [];
  #startedAt = 0;
  #position = 0;

  static async load(flacs, sampleRate, level) {
    const context = new AudioContext({ sampleRate });
    const buffers = await Promise.all(flacs.map((flac) => context.decodeAudioData(bytesOf(flac))));
    return new Player(context, buffers, level);
  }

  constructor(context, buffers, level) {
    this.#context = context;
    this.#buffers = buffers;
    const output = new GainNode(context, { gain: level });
    output.connect(context.destination);
    this.#gains = buffers.map(() => new GainNode(context, { gain: 0 }));
    for (const gain of this.#gains) gain.connect(output);
    this.loop = [0, buffers[0].duration];
  }

  get playing() {
    return this.#sources.length > 0;
  }

  get position() {
    if (!this.playing) return this.#position;
    const [from, to] = this.loop;
    const elapsed = Math.max(this.#context.currentTime - this.#startedAt, 0);
    return from + ((this.#position - from + elapsed) % (to - from));
  }

  play() {
    if (this.playing) return;
    this.#context.resume();
    const [loopStart, loopEnd] = this.loop;
    this.#sources = this.#buffers.map((buffer, index) => {
      const source = new AudioBufferSourceNode(this.#context, { buffer, loop: true, loopStart, loopEnd });
      source.connect(this.#gains[index]);
      return source;
    });
    this.#position = this.#onSample(this.#position);
    this.#startedAt = this.#onSample(this.#context.currentTime + LEAD_S);
    for (const source of this.#sources) source.start(this.#startedAt, this.#position);
  }

  pause() {
    this.#position = this.position;
    for (const source of this.#sources.splice(0)) source.stop();
  }

  // Goes to `position` and repeats `loop`, which is all of the audio unless it is given.
  seek(position, loop = [0, this.#buffers[0].duration]) {
    const wasPlaying = this.playing;
    this.pause();
    this.#position = position;
    this.loop = loop.map((seconds) => this.#onSample(seconds));
    if (wasPlaying) this.play();
  }

  // Plays the track at `index`, less the one at `minus`. A cross-fade between a track and itself
  // cannot be heard, which would give X away; so a blind switch always dips to silence.
  select(index, { minus = null, blind = false } = {}) {
    const now = this.#context.currentTime;
    this.#gains.forEach(({ gain }, other) => {
      gain.cancelScheduledValues(now);
      if (blind) gain.setTargetAtTime(0, now, FADE_S / 3);
      gain.setTargetAtTime((other === index) - (other === minus), now + blind * LEAD_S, FADE_S / 3);
    });
  }

  // Between two samples the browser would interpolate, which dulls the treble.
  #onSample(seconds) {
    return Math.round(seconds * this.#context.sampleRate) / this.#context.sampleRate;
  }
}

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes.buffer;
}
